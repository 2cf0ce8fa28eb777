"""Faults in a study directory. The study resumes, or stops with the cause and a remediation."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

from inforsi.eval.recovery.study_process import StudyProcess, open_study_process, run_docker
from inforsi.ledger import LedgerWriter, records
from inforsi.pipeline.versions.repository import Repository
from tests.recovery.support import (
    SMALL_STUDY_OVERRIDES,
    assert_run_fails,
    assert_run_succeeds,
    invoke_cli,
    list_record_keys,
    parametrize_sandboxes,
)

pytestmark = pytest.mark.bubblewrap


def read_directory_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_ledger_files(study):
    return {path: path.read_bytes() for path in study.directory.glob("ledger.*")}


def test_second_writer_error_names_lock_owner(study):
    with LedgerWriter(study.directory):
        before = read_directory_files(study.directory)
        assert (
            f"process {os.getpid()} on" in (output := assert_run_fails(study)) and "name=" in output
        )
        assert invoke_cli("status", study.directory)[0] == 0
        assert read_directory_files(study.directory) == before
    assert_run_succeeds(study)


def test_full_disk_stops_study_without_corruption(tmp_path):
    tmpfs_arguments = ["--dev-bind", "/", "/", "--size", str(160 * 2**20), "--tmpfs", tmp_path]
    result = subprocess.run(
        ["bwrap", *tmpfs_arguments, sys.executable, "-m", "tests.recovery.full_disk"],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr


def test_startup_removes_temporary_files_and_preserves_user_files():
    with open_study_process("sandbox=local", "until=baseline", baseline_seconds=0) as study:
        for name in (".draft-left", "tmp"):
            (study.directory / name).mkdir(parents=True)
        assert "holds files and no ledger" in assert_run_fails(study)
        (study.directory / "tmp").rmdir()
        assert_run_succeeds(study)
        assert not list(study.directory.glob(".*"))


def create_relocated_study(study):
    root = study.directory.parent / "新 place"
    root.mkdir()
    return StudyProcess(root, study.name, study.meter, study.overrides[2:])


@parametrize_sandboxes
def test_moved_study_recovers_pending_run(sandbox):
    with open_study_process(sandbox, *SMALL_STUDY_OVERRIDES, baseline_seconds=1) as study:
        study.kill_after_records(records.RunStarted, 1)
        moved = create_relocated_study(study)
        study.directory.rename(moved.directory)
        shutil.rmtree(study.task)
        assert_run_succeeds(moved)
        assert list_record_keys(moved, records.RunStarted) == ["base-1", "r1a-1"]
        assert moved.list_leftovers() == [] and not study.directory.exists()


@parametrize_sandboxes
def test_copied_study_does_not_take_over_original_run(sandbox):
    with open_study_process(sandbox, "until=baseline", baseline_seconds=2) as study:
        study.kill_after_records(records.RunStarted, 1)
        copy = create_relocated_study(study)
        shutil.copytree(study.directory, copy.directory)
        for instance in (copy, study):
            assert_run_succeeds(instance)
            assert instance.read_history().get_required(records.RunResult, "base").score == 1
            assert instance.read_history().started[records.Purpose.BASELINE] == 1
        assert list_record_keys(study, records.RunStarted) == ["base-1"]
        assert study.list_leftovers() == copy.list_leftovers() == []


@pytest.mark.docker
def test_missing_image_stops_run_and_study_stays_readable():
    with open_study_process("sandbox=docker", *SMALL_STUDY_OVERRIDES) as study:
        dockerfile = f"ARG BASE_IMAGE\nFROM $BASE_IMAGE\nLABEL only={study.name}\n"
        (study.task / "Dockerfile").write_text(dockerfile)
        assert_run_succeeds(study, "until=baseline")
        frozen = study.read_history().frozen
        run_docker("rmi", "--no-prune", f"inforsi:{frozen.id}")
        assert (
            frozen.environment["image"] in (output := assert_run_fails(study))
            and "docker load" in output
        )
        assert not study.meter.requests and invoke_cli("status", study.directory)[0] == 0


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE format SET version = version + 1",
        "INSERT INTO records VALUES (999, 'invented_later', 'key', NULL, '{}')",
        """UPDATE records SET body = json_merge_patch(body, '{"added_later": 1}')""",
    ],
)
def test_newer_ledger_format_is_rejected_and_unmodified(study, statement):
    with duckdb.connect(study.directory / "ledger.duckdb") as connection:
        connection.execute("PRAGMA disable_checkpoint_on_shutdown")
        connection.execute(statement)
    before = read_ledger_files(study)
    assert "upgrade inforsi" in assert_run_fails(study).lower()
    assert "upgrade inforsi" in invoke_cli("status", study.directory)[1].lower()
    assert read_ledger_files(study) == before


def test_corrupt_ledger_is_rejected_and_unmodified(study):
    path = study.directory / "ledger.duckdb"
    original = path.read_bytes()
    for corrupted in (
        b"",
        b"text" * 9999,
        original[:20_000],
        original[:13_000].ljust(len(original), b"z"),
    ):
        path.write_bytes(corrupted)
        assert "restore the directory from a copy" in assert_run_fails(study)
        assert invoke_cli("status", study.directory)[0] == 1
        assert read_ledger_files(study) == {path: corrupted}
    path.unlink()
    assert "holds files and no ledger" in assert_run_fails(study)
    path.write_bytes(original)
    assert_run_succeeds(study)


@pytest.mark.parametrize("pattern", ["repo.git", "repo.git/objects/*", "task", "prompts"])
def test_missing_study_component_is_reported_and_restorable(study, tmp_path, pattern):
    shutil.copytree(study.directory, tmp_path / "backup")
    for directory in list(study.directory.glob(pattern)):
        shutil.rmtree(directory)
    assert str(study.directory / pattern.partition("/")[0]) in assert_run_fails(study)
    assert not study.meter.requests
    name = pattern.partition("/")[0]
    shutil.copytree(tmp_path / "backup" / name, study.directory / name, dirs_exist_ok=True)
    assert_run_succeeds(study)


def test_stale_git_lock_files_do_not_block_repeated_commit(tmp_path):
    def write_commit():
        repository = Repository(tmp_path)
        program = repository.write_program({"lib/a.py": b"code"})
        commit_id = repository.create_commit(program, None, "message")
        repository.update_ref("refs/tags/r1a", commit_id)
        return dict(repository.load_program(commit_id))

    git_directory = Repository.create(tmp_path, ".tmp-").path
    write_commit()
    for path in [*git_directory.glob("objects/??/*"), git_directory / "refs/tags/r1a"]:
        path.rename(f"{path}.lock")
    assert write_commit() == {"lib/a.py": b"code"}
    assert (git_directory / "refs/tags/r1a").is_file()
