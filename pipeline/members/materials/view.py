"""Visibility rules. Materials, queries and the catalogue team all read the study through a View.

Researchers' work is visible once its stage has closed, and a round's code and runs once its
adoption is decided. Before that, an experimenter sees only the run that it is to repair. The
fresh-seed runs, a validator's private metrics and other members' notes are never visible.
"""

from dataclasses import dataclass
from functools import cached_property

from inforsi.ledger import History
from inforsi.ledger.records import (
    Adoption,
    AllocatedRuns,
    Amendment,
    Assignment,
    CallStarted,
    CodeVersion,
    End,
    Note,
    Phase,
    Protocol,
    Purpose,
    RunAllocation,
    RunRegistered,
    RunResult,
    Selected,
    Selection,
    StageClosed,
    StageOpened,
)
from inforsi.ledger.submissions import Analysis, Discussion, Proposals, Review
from inforsi.pipeline.core import ids
from inforsi.pipeline.state import board, lineage
from inforsi.pipeline.state.protocol_results import ProtocolResult, get_protocol_result
from inforsi.pipeline.workflow.steps import MemberStep


@dataclass(frozen=True)
class Round:
    """The published part of one round."""

    number: int
    baseline: RunResult
    proposals: dict[str, Proposals]
    items: list[board.Item]
    reviews: dict[str, dict[str, Review]]
    selected: Selected | None
    adoption: Adoption | None
    allocation: AllocatedRuns | None
    protocol_results: list[ProtocolResult]
    diagnosis: RunResult | None
    no_diagnosis_because: str | None
    analyses: dict[str, Analysis]


class View:
    def __init__(self, history: History, step: MemberStep) -> None:
        self._history = history
        self.step = step

    @cached_property
    def entries(self) -> list[board.Entry]:
        return board.get_entries(self._history)

    @cached_property
    def valid_entries(self) -> list[board.Entry]:
        return board.get_valid_entries(self._history)

    @cached_property
    def discussions(self) -> dict[str, dict[str, Discussion]]:
        stages = (stage.key for stage in self._history.get_in_round(StageClosed, 0))
        discussions_by_stage = {
            stage: board.get_published(self._history, stage, Discussion) for stage in stages
        }
        return {
            stage: discussions for stage, discussions in discussions_by_stage.items() if discussions
        }

    def get_entry_assignments(self, round: int) -> dict[str, str]:
        return board.get_entry_assignments(self._history, round)

    @property
    def baseline(self) -> RunResult:
        return lineage.get_round_baseline(self._history, self.step.round)

    def get_round(self, number: int) -> Round:
        history = self._history
        items = board.get_items(history, number)
        selection = history.get_decision(Selection, number)
        adoption = history.get_decision(Adoption, number)
        allocation = history.get_in_round(RunAllocation, number)[0].output if adoption else None
        diagnosis_key = ids.make_diagnosis_key(number)
        return Round(
            number=number,
            baseline=lineage.get_round_baseline(history, number),
            proposals=board.get_proposals(history, number),
            items=items,
            reviews={item.id: board.get_reviews(history, number, item.id) for item in items},
            selected=selection.output if selection else None,
            adoption=adoption,
            allocation=allocation,
            protocol_results=[
                get_protocol_result(history, protocol)
                for protocol in lineage.get_protocols(history, number)
                if adoption
            ],
            diagnosis=history.get(RunResult, diagnosis_key) if adoption else None,
            no_diagnosis_because=(
                allocation.no_diagnosis_because or history.get_skip_reason(diagnosis_key)
                if allocation
                else None
            ),
            analyses=board.get_analyses(history, number),
        )

    def get_revision(self, round: int) -> tuple[int, ...]:
        """Return a cache key that changes whenever more of `round` is published."""
        history, record_types = self._history, (StageClosed, Assignment, Selection, Adoption)
        # A study's end may add cells to any round.
        return len(history.get_all(End)), *(
            len(history.get_in_round(record_type, round)) for record_type in record_types
        )

    def get_adopted_rounds(self) -> list[int]:
        return [
            adoption.round
            for adoption in self._history.get_all(Adoption)
            if adoption.output.run_key
        ]

    @property
    def items_to_review(self) -> list[board.Item]:
        items = board.get_items(self._history, self.step.round)
        return [item for item in items if item.author != self.step.member]

    @property
    def protocol(self) -> Protocol | None:
        id = self.step.protocol
        return lineage.get_protocol(self._history, id) if id else None

    @property
    def failed_run(self) -> RunResult | None:
        protocol_id = self.step.protocol if self.step.phase is Phase.REPAIR else None
        return self._history.get(RunResult, protocol_id) if protocol_id else None

    def _is_visible(self, run: RunRegistered) -> bool:
        if run.purpose is Purpose.CONFIRM and not run.factor_off:
            return False
        is_repair_target = self.failed_run and self.failed_run.key == run.run_key
        return bool(
            run.round == 0 or self._history.get_decision(Adoption, run.round) or is_repair_target
        )

    def get_run(self, id: str) -> RunResult | None:
        """Return the visible result for `id`, which is a run id or a version name."""
        attempts = self._history.get_attempts(id)
        run = attempts[-1] if attempts else self._history.get(RunRegistered, id)
        return self._history.get_result(run) if run and self._is_visible(run) else None

    def get_version(self, id: str) -> CodeVersion | None:
        return self._history.get(CodeVersion, run.key) if (run := self.get_run(id)) else None

    def get_versions(self, round: int) -> list[str]:
        return sorted(
            version.key
            for version in self._history.get_in_round(CodeVersion, round)
            if self.get_run(version.key)
        )

    @property
    def notes(self) -> list[Note]:
        # Experimenters run concurrently, so their notes are visible only from the next round.
        step = self.step
        return [
            note
            for note in self._history.get_all(Note)
            if note.member == step.member
            and note.duty != step.name
            and (step.stage or note.round < step.round)
        ]

    @property
    def advice(self) -> list[str]:
        """The user's advice as of the stage's opening, so that all its members get the same."""
        history, step = self._history, self.step
        calls = history.get_for_step(CallStarted, step.name)
        start_record = (
            history.get(StageOpened, step.stage) if step.stage else next(iter(calls), None)
        )
        changes = [
            amendment.changes
            for amendment in history.get_all(Amendment)
            if not start_record or amendment.seq < start_record.seq
        ]
        advice: list[str] = []
        for config in (history.frozen.config, *changes):
            if "advice" in config:
                advice = [*advice, str(config["advice"])] if config["advice"] else []
        return advice
