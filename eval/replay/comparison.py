"""Detection of divergence between a replay and its recording."""

import json
from collections.abc import Iterable

from inforsi import records
from inforsi.eval.replay.recording import Json, Recording

# Whether a call to one of these tools is refused does not affect the study's state.
_READ_ONLY_TOOLS = ("query", "read_code", "read_file", "light_check", "smoke_run")


def extract_decision_fields(record: records.Record) -> Json | None:
    """Return the fields that a replay must reproduce. Scores matter only through decisions."""
    match record:
        case records.Assignment():
            return record.output.model_dump()
        case records.Selection(output=selection):
            return {
                "protocols": [protocol.proposal_id for protocol in selection.protocols],
                "experiments": [experiment.id for experiment in selection.experiments],
            }
        case records.RunAllocation(output=allocation):
            return {"protocol": allocation.protocol, "factors": list(allocation.factors)}
        case records.Adoption():
            return {"adopted": record.output.run_key}
        case records.FinalRunPlan():
            return {"best": record.output.best}
        case records.RunResult():
            return {"outcome": record.outcome.value}
    return None


class ReplayComparison:
    """Receives a replay's records and collects their differences from the recording."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._turns = recording.get_turns_by_duty()
        self.unreached = dict.fromkeys([*self._turns, *recording.expected])
        self.divergences: list[str] = []
        self.score_changes: list[str] = []

    def compare_records(self, new_records: Iterable[records.Record]) -> None:
        for record in new_records:
            if isinstance(record, records.ToolAnswer):
                self._compare_tool_answer(record)
            elif isinstance(record, records.CallStarted):
                self.unreached.pop(record.duty, None)
            elif fields := extract_decision_fields(record):
                self._compare_step(record, fields)

    def _compare_tool_answer(self, answer: records.ToolAnswer) -> None:
        tool_call = self._turns[answer.duty][answer.turn].calls[answer.index]
        if tool_call.refused != answer.refused and tool_call.tool not in _READ_ONLY_TOOLS:
            outcome = f"was refused: {answer.text}" if answer.refused else "was accepted this time."
            self.divergences.append(
                f"{answer.duty}, turn {answer.turn + 1}: {tool_call.tool} {outcome}"
            )

    def _compare_step(self, record: records.Record, fields: Json) -> None:
        self.unreached.pop(record.key, None)
        for name, expected in self._recording.expected.get(record.key, {}).items():
            if (actual := fields.get(name)) != expected:
                self.divergences.append(
                    f"{record.key}: {name} is {json.dumps(actual)}, not {json.dumps(expected)}."
                )
        recorded_score = self._recording.scores.get(record.key)
        if isinstance(record, records.RunResult) and recorded_score not in (None, record.score):
            self.score_changes.append(
                f"{record.key} scored {record.score}, but the recording has {recorded_score}."
            )
