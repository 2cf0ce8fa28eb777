"""The step types. A step is done when the ledger has its record, or a skip under its name.

`doit list` shows each class's docstring as the description of its targets.
"""

from dataclasses import dataclass
from typing import ClassVar

from inforsi.ledger import History, records
from inforsi.ledger.records import Phase, Purpose, Record


@dataclass(frozen=True, kw_only=True)
class Step:
    completion_record: ClassVar[type[Record]]

    name: str
    round: int
    dependencies: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return self.name

    @property
    def completion_keys(self) -> tuple[tuple[type[Record], str], ...]:
        return (self.completion_record, self.key), (records.Skip, self.name)

    def is_done(self, history: History) -> bool:
        return any(history.get(kind, key) for kind, key in self.completion_keys)


class Freeze(Step):
    """Freeze the config, task, prompts and environment"""

    completion_record = records.Frozen

    @property
    def key(self) -> str:
        return "study"


@dataclass(frozen=True, kw_only=True)
class SkipStage(Step):
    """Record why a stage does not take place"""

    completion_record = records.Skip
    reason: str


@dataclass(frozen=True, kw_only=True)
class Halt(Step):
    """Stop until the user resolves the cause"""

    completion_record = records.Skip
    reason: str


@dataclass(frozen=True, kw_only=True)
class StageStep(Step):
    stage: str

    @property
    def key(self) -> str:
        return self.stage


@dataclass(frozen=True, kw_only=True)
class OpenStage(StageStep):
    """Open the stage"""

    completion_record = records.StageOpened
    phase: Phase
    members: tuple[str, ...]


class CloseStage(StageStep):
    """Close the stage, which publishes its submissions"""

    completion_record = records.StageClosed


@dataclass(frozen=True, kw_only=True)
class MemberStep(Step):
    """Call a member until its submission is accepted"""

    completion_record = records.Submission
    member: str
    phase: Phase
    stage: str | None = None
    run_key: str | None = None
    """The key of the run that will execute the experimenter's code."""
    protocol: str | None = None


@dataclass(frozen=True, kw_only=True)
class Run(Step):
    """Register, run and score a program"""

    completion_record = records.RunResult
    purpose: Purpose
    version: str
    protocol: str | None = None
    factor_off: str | None = None
    seed: int | None = None
    """None selects the study's seed."""

    @property
    def completion_keys(self) -> tuple[tuple[type[Record], str], ...]:
        # A final run replaces a cell that was skipped under the same name, so ignore that skip.
        return (
            ((self.completion_record, self.key),)
            if self.purpose is Purpose.CONFIRM
            else super().completion_keys
        )


class Assign(Step):
    """Assign an entry to each researcher"""

    completion_record = records.Assignment


class Select(Step):
    """Freeze the best-reviewed proposals as protocols"""

    completion_record = records.Selection


class AllocateRuns(Step):
    """Decide which cells and diagnostics are run"""

    completion_record = records.RunAllocation


class Adopt(Step):
    """Decide the next baseline"""

    completion_record = records.Adoption


@dataclass(frozen=True, kw_only=True)
class PlanFinalRuns(Step):
    """Decide the closing runs"""

    completion_record = records.FinalRunPlan
    reason: str


class Conclude(Step):
    """End the study"""

    completion_record = records.End
