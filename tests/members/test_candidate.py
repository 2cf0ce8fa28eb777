"""Cells that a plain revert would get wrong."""

import pytest

from inforsi.pipeline.members.candidate import Candidate
from inforsi.pipeline.members.errors import ToolCallError
from inforsi.pipeline.members.materials.text import format_listing
from inforsi.pipeline.members.workspace import Workspace
from inforsi.pipeline.versions.patch_series import PatchSeries
from inforsi.pipeline.versions.repository import Repository
from inforsi.tasks import SymlinkContent

FACTORS = ("p1", "p2")
TOOLBOX = {"toolbox.py": b"VALUE = 2\n"}


@pytest.fixture
def candidate(tmp_path):
    repository = Repository.create(tmp_path, ".tmp-")
    base = repository.write_program({"main.py": b"a = 1\n\nb = 1\nc = 1\n"})

    def create_workspace(program):
        return Workspace({**TOOLBOX, **program}, (), "solution.json")

    return Candidate(PatchSeries(repository, base), {}, FACTORS, FACTORS, TOOLBOX, create_workspace)


def commit_edit(candidate, part, old, new):
    candidate.workspace.edit_file("main.py", old, new)
    return candidate.commit_part(part)


def test_cell_keeps_toolbox_that_another_factor_imports(candidate):
    commit_edit(candidate, "p1", "a = 1", "from toolbox import VALUE as a")
    commit_edit(candidate, "p2", "c = 1", "from toolbox import VALUE as c")
    assert all("toolbox.py" in cell for cell in candidate.finish()[1].values())


def test_correction_beside_another_factor_requires_both_cells(candidate):
    commit_edit(candidate, "p1", "a = 1", "a = 2")
    commit_edit(candidate, "p2", "c = 1", "c = 2")
    assert "with `checkout`: p1, p2" in commit_edit(candidate, "p1", "b = 1", "b = 2")
    with pytest.raises(ToolCallError, match="later commit: p1, p2"):
        candidate.finish()


def test_name_that_git_reserves_is_refused(candidate):
    with pytest.raises(ToolCallError, match="short relative path"):
        candidate.workspace.write_text(".git./x", "")


def test_listing_shows_symlink_as_link():
    listing = format_listing({"a.py": SymlinkContent(b"b.py")}, "a.py", 100, {})
    assert listing == "Not shown here: a.py (symbolic link to b.py)"


def test_history_without_first_importer_keeps_toolbox(candidate):
    commit_edit(candidate, "p1", "a = 1", "from toolbox import VALUE as a")
    commit_edit(candidate, "p2", "c = 1", "from toolbox import VALUE as c")
    series, cells = candidate.finish()
    ((labels, program),) = series.drop_patch("p1", cells["p1"])
    assert (labels, program.tree_id) == (["p2"], cells["p1"].tree_id)
