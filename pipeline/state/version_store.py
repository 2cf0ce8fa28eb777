"""Code versions by name: the ledger's records joined with the git repository."""

from collections.abc import Mapping
from dataclasses import dataclass

from inforsi.ledger import History
from inforsi.ledger.records import CodeVersion
from inforsi.pipeline.core import ids
from inforsi.pipeline.versions.patch_series import PatchSeries
from inforsi.pipeline.versions.program import Program
from inforsi.pipeline.versions.repository import MAIN_BRANCH, Repository
from inforsi.tasks import Files, Task
from inforsi.tasks.format.contract import find_changed_paths


@dataclass(frozen=True)
class VersionStore:
    """The `commit_…` methods write to git, and return a record for the caller to append."""

    history: History
    repository: Repository
    task: Task

    def get_version(self, name: str) -> CodeVersion:
        return self.history.get_required(CodeVersion, name)

    def get_program(self, name: str) -> Program:
        return self.repository.load_program(self.get_version(name).commit)

    def get_files(self, name: str) -> Files:
        """Return the files of a version that members and jobs may read."""
        return self.task.drop_credentials(self.get_program(name))

    def get_series(self, name: str) -> PatchSeries:
        """Return a candidate's parts, as patches on its parent."""
        version = self.get_version(name)
        assert version.parent
        snapshots = {
            part: self.repository.load_program(commit) for part, commit in version.parts.items()
        }
        return PatchSeries(self.repository, self.get_program(version.parent), snapshots)

    def get_cell_programs(self, name: str) -> dict[str, Program]:
        cells = self.get_version(name).cells
        return {factor: self.repository.load_program(commit) for factor, commit in cells.items()}

    def commit_baseline(self, files: Files) -> CodeVersion:
        program = self.repository.write_program(files)
        commit = self.repository.create_commit(program, None, "The baseline\n")
        self.repository.update_ref(MAIN_BRANCH, commit)
        return self._tag_version(ids.BASELINE, 0, commit, program, None)

    def commit_candidate(
        self,
        name: str,
        round: int,
        parent: str,
        series: PatchSeries,
        cells: Mapping[str, Program],
        message: str,
    ) -> CodeVersion:
        """Commit each patch of `series` on `parent`, and each cell on the last of them."""
        commit, parts = self.get_version(parent).commit, {}
        for part, program in series.snapshots.items():
            commit = self.repository.create_commit(program, commit, f"{name} {part}: {message}\n")
            parts[part] = commit
        cell_commits = {
            factor: self.repository.create_commit(program, commit, f"{name} without {factor}\n")
            for factor, program in cells.items()
        }
        version = self._tag_version(name, round, commit, series.tip, parent)
        return version.model_copy(update={"parts": parts, "cells": cell_commits})

    def commit_cell(self, name: str, round: int, parent: str, factor: str) -> CodeVersion:
        """Make a version of the cell that was submitted with the candidate `parent`."""
        commit = self.get_version(parent).cells[factor]
        program = self.repository.load_program(commit)
        version = self._tag_version(name, round, commit, program, parent)
        return version.model_copy(update={"omitted_factor": factor})

    def _tag_version(
        self, name: str, round: int, commit: str, program: Program, parent: str | None
    ) -> CodeVersion:
        self.repository.update_ref(f"refs/tags/{name}", commit)
        parent_files: Files = self.get_program(parent) if parent else {}
        size = self.get_version(parent).size if parent else 0
        for path in find_changed_paths(parent_files, program):
            size += _count_code_bytes(program.get(path, b"")) - _count_code_bytes(
                parent_files.get(path, b"")
            )
        return CodeVersion(
            key=name,
            round=round,
            commit=commit,
            parent=parent,
            fingerprint=program.tree_id,
            size=size,
        )


def _count_code_bytes(content: bytes) -> int:
    """Return the size that `preferSimpler` compares, without indentation and comment lines."""
    lines = (line.strip() for line in content.splitlines())
    return sum(len(line) for line in lines if not line.startswith(b"#"))
