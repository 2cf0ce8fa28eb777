"""The view model of the report, SQL views and export. Gains and verdicts come from `state`."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest

from inforsi.ledger import Ledger, records
from inforsi.ledger.history import UsageTotal
from inforsi.ledger.records import Purpose, RunRegistered, RunResult
from inforsi.ledger.submissions import Claim, Discussion
from inforsi.pipeline.core import ids
from inforsi.pipeline.reporting.privacy import PrivacyPolicy, redact_stop_reason
from inforsi.pipeline.reporting.progress.activity import find_pending_best
from inforsi.pipeline.reporting.progress.lines import format_incident
from inforsi.pipeline.reporting.status import get_study_state, require_started
from inforsi.pipeline.state import board, budget, lineage
from inforsi.pipeline.state.protocol_results import (
    ProtocolResult,
    get_confirmation,
    get_protocol_results,
)
from inforsi.pipeline.state.resumed_config import get_stored_config
from inforsi.tasks import TaskConfig

MAX_MAIN_CHANGES = 4


@dataclass(frozen=True)
class Run:
    registration: RunRegistered
    result: RunResult | None

    @property
    def id(self) -> str:
        return self.registration.key

    @property
    def score(self) -> float | None:
        return lineage.get_score(self.result)


@dataclass(frozen=True)
class Finding:
    round: int
    statement: str
    authors: list[str]
    runs: list[str]


@dataclass(frozen=True)
class Round:
    number: int
    protocols: list[ProtocolResult]
    selected: records.Selected | None
    allotted: records.AllocatedRuns | None
    adopted: records.Adopted | None
    unselected: list[board.Item]
    remarks: dict[str, str]
    diagnosis: Run | None
    findings: list[Finding]


class StudySummary:
    def __init__(self, ledger: Ledger, *, full: bool = False) -> None:
        """Omit data that may be unsafe to share, unless `full` is true."""
        require_started(ledger)
        self.history = history = ledger.history
        self.full = full
        self.state, reason = get_study_state(ledger)
        self.reason = reason and self._redact_reason(reason)
        self.config, self.objective = get_stored_config(history), lineage.get_objective(history)
        self.task = TaskConfig.model_validate(history.frozen.task, by_name=True)
        self.privacy = PrivacyPolicy(ledger.directory / ids.TASK_DIRECTORY, self.task, full)
        self.baseline = history.get(RunResult, ids.BASELINE)
        self.best = lineage.get_best_run(history)
        self.confirmation = get_confirmation(history)
        self.protocol_results = get_protocol_results(history)
        self.adopted = [result for result in self.protocol_results if result.adopted]
        self.pending_best = find_pending_best(history)
        self.runs_used = budget.count_used_runs(history)
        self.runs = [
            Run(registration, history.get_result(registration))
            for registration in history.get_all(RunRegistered)
            if not history.get(records.RunRefunded, registration.key)
        ]
        self.closing_runs = [
            run for run in self.runs if run.registration.purpose is Purpose.CONFIRM
        ]

    @property
    def gain(self) -> float | None:
        """The gain of the best program over the task's baseline."""
        baseline, best = lineage.get_score(self.baseline), lineage.get_score(self.best)
        if baseline is None or best is None:
            return None
        return self.objective.compute_gain(best, baseline)

    @property
    def main_changes(self) -> list[ProtocolResult]:
        """The last adopted change and those with the largest gains, ordered by round."""
        earlier = self.adopted[:-1]
        largest = nlargest(MAX_MAIN_CHANGES - 1, earlier, lambda result: result.adopted_gain or 0)
        return sorted([*largest, *self.adopted[-1:]], key=lambda result: result.round)

    @property
    def headline(self) -> str:
        best, record = lineage.get_score(self.best), self.task.record
        if best is None or self.gain is None:
            return "The baseline has no valid score" if self.baseline else "No score yet"
        if not self.adopted:
            if self.pending_best:
                return "A first gain, in a round that is not over"
            if len(self.runs) == 1 and self.state != "finished":
                return "Only the baseline has run so far"
            finished = self.state == "finished"
            return "No run beat the baseline" if finished else "No run has beaten the baseline yet"
        if self.gain <= self.objective.min_gain:
            return "Shorter code, with the same score"
        if (
            len(self.adopted) == 1
            and self.confirmation
            and self.confirmation.verdict != "confirmed"
        ):
            return "A gain that fresh seeds do not confirm"
        if record is None or self.objective.is_better(record, best):
            return f"Improved on the baseline by {self.gain:.4g}"
        if self.objective.is_better(best, record):
            # task.record may be outdated, so exceeding it does not establish a new record.
            return "Passed the record that the task lists"
        return "Matched the best known score"

    @property
    def models(self) -> list[str]:
        model_names = (self.config.get_model_settings(member).name for member in self.config.team)
        return list(dict.fromkeys(filter(None, model_names)))

    @cached_property
    def rounds(self) -> list[Round]:
        last_stage, results_by_round = self.history.get_last(records.StageOpened), defaultdict(list)
        for protocol_result in self.protocol_results:
            results_by_round[protocol_result.round].append(protocol_result)
        last_round = last_stage.round if last_stage else 0
        return [
            self._build_round(number, results_by_round[number])
            for number in range(1, last_round + 1)
        ]

    def _build_round(self, number: int, protocols: list[ProtocolResult]) -> Round:
        history = self.history
        selection = history.get_decision(records.Selection, number)
        allotment = history.get_decision(records.RunAllocation, number)
        adoption = history.get_decision(records.Adoption, number)
        return Round(
            number=number,
            protocols=protocols,
            selected=selection.output if selection else None,
            allotted=allotment.output if allotment else None,
            adopted=adoption.output if adoption else None,
            unselected=[
                item
                for item in board.get_items(history, number)
                if not selection or item.id in selection.output.passed_over
            ],
            remarks={
                author: submission.remark
                for author, submission in board.get_proposals(history, number).items()
                if submission.remark
            },
            diagnosis=self.get_run(ids.make_diagnosis_key(number)),
            findings=self._collect_findings(number),
        )

    def _collect_findings(self, round: int) -> list[Finding]:
        """Return the findings of `round`, merging those with identical statements."""
        findings_by_statement: dict[str, Finding] = {}
        for author, analysis in board.get_analyses(self.history, round).items():
            for submitted_finding in analysis.findings:
                finding = findings_by_statement.setdefault(
                    submitted_finding.statement, Finding(round, submitted_finding.statement, [], [])
                )
                finding.authors.append(author)
                cited_run_ids = (
                    run.id if (run := self.get_run(id)) else id for id in submitted_finding.runs
                )
                finding.runs[:] = dict.fromkeys([*finding.runs, *cited_run_ids])
        return list(findings_by_statement.values())

    @property
    def findings(self) -> list[Finding]:
        """All findings: those that cite the best run first, then by descending round."""
        best_run_id = self.best.run if self.best else None
        findings = [finding for round in reversed(self.rounds) for finding in round.findings]
        return sorted(findings, key=lambda finding: best_run_id not in finding.runs)

    def get_run(self, id: str) -> Run | None:
        """Return the run with the run id or run key `id`, or None if absent or refunded."""
        attempts = self.history.get_attempts(id)
        registration = attempts[-1] if attempts else self.history.get(RunRegistered, id)
        if not registration or self.history.get(records.RunRefunded, registration.key):
            return None
        return Run(registration, self.history.get_result(registration))

    def get_protocol_runs(self, protocol_result: ProtocolResult) -> list[Run]:
        protocol_id = protocol_result.protocol.id
        run_keys = (
            protocol_id,
            ids.make_repair_key(protocol_id),
            *(ids.make_cell_key(protocol_id, effect.id) for effect in protocol_result.effects),
        )
        return list(filter(None, map(self.get_run, run_keys)))

    def get_protocol_status(self, protocol_result: ProtocolResult) -> str:
        """Return the protocol's status label, which is the SQL column `standing`."""
        if protocol_result.adopted:
            return "adopted"
        if protocol_result.gain is not None:
            if protocol_result.gain <= self.objective.min_gain:
                return "no gain"
            adoption = self.history.get_decision(records.Adoption, protocol_result.round)
            return "not adopted" if adoption else "undecided"
        if protocol_result.result:
            return protocol_result.result.outcome.value
        return "not run" if protocol_result.no_result_because else "unfinished"

    @cached_property
    def entries(self) -> dict[str, board.Entry]:
        return {entry.id: entry for entry in board.get_entries(self.history)}

    @cached_property
    def claims(self) -> dict[str, Claim]:
        return board.get_published(self.history, ids.make_stage_id(0, records.Phase.CLAIM), Claim)

    @property
    def discussions(self) -> list[dict[str, Discussion]]:
        closed_stages = self.history.get_in_round(records.StageClosed, 0)
        discussions = (
            board.get_published(self.history, stage.key, Discussion) for stage in closed_stages
        )
        return list(filter(None, discussions))

    @property
    def usage_by_member(self) -> dict[str, UsageTotal]:
        totals = {member: UsageTotal() for member in self.config.team}
        for usage in self.history.get_all(records.Usage):
            totals[usage.member].add(usage)
        return totals

    def iterate_incidents(self) -> Iterator[tuple[float, str]]:
        """Yield the timestamp and message of each incident, in ledger order."""
        kinds = (records.Notice, records.Amendment, records.Stop, records.RunRefunded)
        matches = [
            record for kind in (*kinds, records.CallEnded) for record in self.history.get_all(kind)
        ]
        for record in sorted(matches, key=lambda record: record.seq):
            if text := format_incident(record):
                is_stop = isinstance(record, records.Stop)
                yield record.at, self._redact_reason(text) if is_stop else text

    def _redact_reason(self, reason: str) -> str:
        return reason if self.full else redact_stop_reason(reason)
