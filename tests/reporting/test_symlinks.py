"""A program's symbolic links, from the task through a study and its export."""

import pytest

from inforsi.pipeline.reporting.export.manifest import read_exported_program
from inforsi.tasks import SymlinkContent, freeze_task
from tests.study.cli import CandidateTeam, run_cli, run_study_cli, write_task


@pytest.mark.bubblewrap
def test_symlink_survives_study_export_and_start_from(tmp_path):
    task = write_task(tmp_path / "task", {"baseline/values.py": "A = 2.0\n"})
    (task / "baseline/alias.py").symlink_to("values.py")
    team = CandidateTeam(candidates=[{"initial.py": "import alias\nsolve = lambda: alias.A\n"}])
    study = run_study_cli(task, team)
    assert study.get_status()["best"] == 2
    assert run_cli("export", study.directory, tmp_path / "export").returncode == 0
    link = read_exported_program(str(tmp_path / "export"))["alias.py"]
    assert (type(link), link) == (SymlinkContent, b"values.py")


def test_protected_symlink_is_frozen_as_a_copy(tmp_path):
    files = {"baseline/values.py": "A = 2.0\n"}
    source = write_task(tmp_path / "source", files, protectedFiles=["alias.py"])
    (source / "baseline/alias.py").symlink_to("values.py")
    assert freeze_task(str(source), {}, tmp_path / "task").baseline["alias.py"] == b"A = 2.0\n"
