"""The data that the audit reads from one study's round zero."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import inforsi
from inforsi import Entry, Ledger, records
from inforsi.eval.replay.recording import parse_replay_label
from inforsi.eval.round_zero.ideas import IdeaList, load_current_ideas, read_ideas


@dataclass(frozen=True)
class AuditInput:
    directory: Path
    id: str
    is_control: bool
    is_replay: bool
    task_summary: str
    """The start of the task's description, which is all that a judge needs."""
    ideas: IdeaList | None
    entries: list[Entry]
    assignment: dict[str, str]

    @classmethod
    def from_ledger(cls, ledger: Ledger) -> Self:
        history, task_directory = ledger.history, ledger.directory / "task"
        if not (assignment := history.get_last(records.Assignment)):
            raise inforsi.Stopped(
                f"The study in {ledger.directory} has not finished round zero. "
                "Run it with until=round_zero first."
            )
        config, ideas = inforsi.get_stored_config(history), read_ideas(task_directory)
        if not ideas and history.frozen.task_is_bundled:
            ideas = load_current_ideas(config)
        label = parse_replay_label(config.model.name)
        return cls(
            directory=ledger.directory,
            id=history.frozen.id,
            is_control=not config.uses_models or label == "catalogue",
            is_replay=bool(label),
            task_summary=inforsi.read_task_summary(task_directory),
            ideas=ideas,
            entries=inforsi.get_entries(history),
            assignment=assignment.output.entries,
        )

    @property
    def drafted_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.stage == f"r0-{records.Phase.DRAFT}"]

    @property
    def valid_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.withdrawn_in]

    @property
    def assigned_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.id in self.assignment.values()]
