"""An experimenter's candidate: one commit for each part of its protocol, and the cells."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy

from inforsi.pipeline.core import ids
from inforsi.pipeline.members.errors import ToolCallError
from inforsi.pipeline.members.workspace import Workspace
from inforsi.pipeline.versions.patch_series import PatchSeries
from inforsi.pipeline.versions.program import Program
from inforsi.tasks import Files


class Candidate:
    """`workspace` holds the candidate, or the cell that is checked out."""

    def __init__(
        self,
        series: PatchSeries,
        cells: Mapping[str, Program],
        required_parts: Sequence[str],
        cell_factors: Sequence[str],
        toolbox: Files,
        create_workspace: Callable[[Program], Workspace],
    ) -> None:
        self.series = series
        self._supplied_cells = dict(cells)
        self._irreversible_parts = frozenset(cells)
        """The parts whose cell is not a revert of their commit, and so must be supplied."""
        self._required_parts, self._cell_factors = required_parts, cell_factors
        self._toolbox = toolbox
        self._checked_out_factor: str | None = None
        self._create_workspace = create_workspace
        self.workspace = create_workspace(series.tip)

    def finish(self) -> tuple[PatchSeries, dict[str, Program]]:
        """Return the commits and the cells to submit.

        This object is not changed, as a returned submission is not replayed after a restart.
        """
        finished = copy(self)
        finished._supplied_cells = dict(self._supplied_cells)
        finished._save_workspace()
        return finished.series, finished._get_cells()

    def get_files(self) -> Files:
        """Return the workspace's files, without the toolbox if no file imports it."""
        return self._remove_unused_toolbox(self.workspace.files)

    def _remove_unused_toolbox(self, files: Files) -> Files:
        if not (toolbox := self._toolbox):
            return files
        program_files = {path: data for path, data in files.items() if toolbox.get(path) != data}
        modules = {re.escape(path.split("/")[0].removesuffix(".py")) for path in toolbox}
        pattern = re.compile(rf"(?m)^[ \t]*(from|import) .*\b({'|'.join(modules)})\b".encode())
        return files if any(map(pattern.search, program_files.values())) else program_files

    def commit_part(self, part: str) -> str:
        if self._checked_out_factor:
            raise ToolCallError(
                "A cell needs no commit. Call `checkout` with no cell to return to the candidate."
            )
        if part not in (allowed_parts := [*self._required_parts, ids.INSTRUMENTATION]):
            raise ToolCallError(
                f"{part} is not one of this protocol's parts: {', '.join(allowed_parts)}."
            )
        if ids.GROUNDWORK in self._find_missing_parts() and part != ids.GROUNDWORK:
            raise ToolCallError(f"Commit `{ids.GROUNDWORK}` first: the factors build on it.")
        old_tip, program = self.series.tip, self._write_workspace()
        if program.tree_id == old_tip.tree_id:
            raise ToolCallError(f"Nothing has changed since the last commit, so {part} is empty.")
        old_snapshots = self.series.snapshots
        self.series = self.series.add_patch(part, program)
        receiving_part = next(
            label
            for label, snapshot in self.series.snapshots.items()
            if snapshot is not old_snapshots.get(label)
        )
        if receiving_part != part:
            self._irreversible_parts |= {part, receiving_part}
        for factor in self._supplied_cells.keys() - {part}:
            cell = self._supplied_cells.pop(factor)
            if merged_cell := self.series.repository.merge_programs(old_tip, cell, program):
                self._supplied_cells[factor] = merged_cell
        missing_cells = self._irreversible_parts.intersection(self._cell_factors)
        if missing_cells := missing_cells - self._supplied_cells.keys():
            return (
                f"Committed {part}. This change touches another part's lines, so supply these "
                f"cells with `checkout`: {', '.join(sorted(missing_cells))}."
            )
        return f"Committed {part}."

    def checkout_cell(self, factor: str | None) -> str:
        """Put the cell without `factor` in the workspace, or the candidate if that is None."""
        if factor and factor not in self._cell_factors:
            names = ", ".join(self._cell_factors) or "none, as the baseline is a lone factor's cell"
            raise ToolCallError(f"{factor} has no cell. These factors have one: {names}.")
        if factor or self._checked_out_factor:
            self._save_workspace()
        self._checked_out_factor = factor
        if not factor:
            return "The workspace holds the candidate."
        cell = self._find_cell(factor)
        self.workspace = self._create_workspace(self.series.tip if cell is None else cell)
        if cell is None:
            return (
                f"Reverting {factor} conflicts, so the workspace holds the whole candidate. "
                f"Edit it into the cell without {factor}."
            )
        return f"The workspace holds the cell without {factor}. Edits now change only this cell."

    def _save_workspace(self) -> None:
        """Store the workspace's edits and return to the candidate, whose parts must be complete."""
        program, factor = self._write_workspace(), self._checked_out_factor
        is_changed, missing_parts = (
            program.tree_id != self.series.tip.tree_id,
            self._find_missing_parts(),
        )
        if factor:
            loaded = self._find_cell(factor) or self.series.tip
            if program.tree_id != loaded.tree_id:
                self._supplied_cells[factor] = program
                self._irreversible_parts |= {factor}
            self._checked_out_factor = None
            self.workspace = self._create_workspace(self.series.tip)
        elif is_changed and len(possible_parts := missing_parts or self._required_parts) == 1:
            self.commit_part(possible_parts[0])
        elif missing_parts:
            raise ToolCallError(
                f"These parts have no commit: {', '.join(missing_parts)}. Write each part's "
                "code and call `commit` for it, one part at a time."
            )
        elif is_changed:
            raise ToolCallError(
                "Call `commit` first, with the part that your last edits belong to."
            )

    def _get_cells(self) -> dict[str, Program]:
        """Return every cell. Raise if one must be supplied by the experimenter."""
        cells = {factor: self._find_cell(factor) for factor in self._cell_factors}
        if conflicts := [factor for factor, cell in cells.items() if cell is None]:
            raise ToolCallError(
                f"Reverting these conflicts with a later commit: {', '.join(conflicts)}. For each, "
                "call `checkout` with it as `cell` and edit the workspace into that cell. "
                "Then submit again."
            )
        for factor, cell in cells.items():
            if cell is not None and cell.tree_id == self.series.tip.tree_id:
                raise ToolCallError(f"The cell without {factor} is identical to the candidate.")
        return {factor: cell for factor, cell in cells.items() if cell is not None}

    def _find_cell(self, factor: str) -> Program | None:
        cell = self._supplied_cells.get(factor)
        if cell is None and factor not in self._irreversible_parts:
            cell = self.series.revert_patch(factor, self.series.tip)
        if cell is None or not self._toolbox:
            return cell
        # A revert removes the toolbox with the first part that imported it.
        files = self._remove_unused_toolbox({**self._toolbox, **cell})
        return self.series.repository.write_program(files, cell)

    def _find_missing_parts(self) -> list[str]:
        return [part for part in self._required_parts if part not in self.series.snapshots]

    def _write_workspace(self) -> Program:
        return self.series.repository.write_program(self.get_files(), self.series.tip)
