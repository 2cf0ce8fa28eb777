"""A change to a program as a series of labelled patches, each of which becomes one commit."""

from dataclasses import dataclass, field, replace
from typing import Self

from inforsi.pipeline.versions.program import Program
from inforsi.pipeline.versions.repository import Repository


@dataclass(frozen=True)
class PatchSeries:
    repository: Repository
    base: Program
    snapshots: dict[str, Program] = field(default_factory=dict)
    """The program after each patch, by label, in order."""

    @property
    def tip(self) -> Program:
        return next(reversed(self.snapshots.values()), self.base)

    def add_patch(self, label: str, program: Program) -> Self:
        """Make `program` the tip, and attribute the change to `label`.

        If that patch exists, the change is squashed into it. A change that conflicts with a later
        patch on the way there is squashed into that later patch instead.
        """
        if label not in self.snapshots:
            return replace(self, snapshots={**self.snapshots, label: program})
        labels, snapshots = list(self.snapshots), dict(self.snapshots)
        snapshots[labels[-1]] = program
        for index in range(len(labels) - 1, labels.index(label), -1):
            earlier, later = labels[index - 1], labels[index]
            merged = self.repository.merge_programs(
                self.snapshots[later], self.snapshots[earlier], snapshots[later]
            )
            if merged is None:
                break
            snapshots[earlier] = merged
        return replace(self, snapshots=snapshots)

    def revert_patch(self, label: str, program: Program) -> Program | None:
        """Return `program` with the patch `label` reverted, or None on a conflict."""
        programs = [self.base, *self.snapshots.values()]
        before = programs[list(self.snapshots).index(label)]
        return self.repository.merge_programs(self.snapshots[label], program, before)

    def drop_patch(self, label: str, result: Program) -> list[tuple[list[str], Program]]:
        """Return the labels and program of each commit of a history without `label`.

        A patch that cannot stand without `label` shares the commit of the next one. If the reverts
        do not end at `result`, a last commit does, and has `label` among its labels.
        """
        labels = list(self.snapshots)
        commits: list[tuple[list[str], Program]] = []
        pending: list[str] = []
        for index, other in enumerate(labels):
            if other == label:
                continue
            program: Program | None = self.snapshots[other]
            if index > labels.index(label):
                program = self._revert_keeping_files(label, self.snapshots[other], result)
            pending.append(other)
            if program is not None:
                commits.append((pending, program))
                pending = []
        if pending or not commits or commits[-1][1].tree_id != result.tree_id:
            commits.append(([*pending, label], result))
        return commits

    def _revert_keeping_files(
        self, label: str, program: Program, result: Program
    ) -> Program | None:
        """Revert `label`, but keep the files that it added and that `result` still needs."""
        if (reverted := self.revert_patch(label, program)) is None:
            return None
        kept_files = {
            path: program[path] for path in program if path in result and path not in reverted
        }
        return self.repository.write_program({**reverted, **kept_files}, reverted)
