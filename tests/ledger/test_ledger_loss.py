"""A ledger that has lost records is refused, and an intact or read-only one is not."""

import shutil
from threading import Event

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import inforsi
from inforsi.eval.recovery.study_process import open_study_process
from inforsi.ledger import Ledger, LedgerError, LedgerWriter, records
from inforsi.pipeline.runner import main_loop
from tests.ledger.support import WAL, read_files, run_read_only
from tests.recovery.support import (
    SMALL_STUDY_OVERRIDES,
    assert_run_fails,
    assert_run_succeeds,
    invoke_cli,
)


@pytest.fixture(scope="module")
def killed_ledger(tmp_path_factory):
    """The files of a writer that was killed after 5 appends."""
    root = tmp_path_factory.mktemp("killed")
    with LedgerWriter(root / "live") as ledger:
        for index in range(5):
            ledger.append(records.Notice(text=f"notice {index}"))
        return shutil.copytree(root / "live", root / "killed")


@settings(max_examples=10, deadline=None, derandomize=True)
@given(data=st.data(), is_truncated=st.booleans())
def test_damaged_wal_is_refused_unchanged(killed_ledger, tmp_path_factory, data, is_truncated):
    directory = shutil.copytree(killed_ledger, tmp_path_factory.mktemp("damaged") / "study")
    content = (directory / WAL).read_bytes()
    lost_size = data.draw(st.integers(1, len(content)))
    (directory / WAL).write_bytes(
        content[:-lost_size] + (b"" if is_truncated else b"z" * lost_size)
    )
    files = read_files(directory)
    for open_ledger in (LedgerWriter, Ledger.open):
        with pytest.raises(LedgerError, match="another name="):
            open_ledger(directory)
    assert read_files(directory) == files


@pytest.mark.parametrize("watermark", [b"4\n", b"", bytes(21)])
def test_stale_watermark_is_not_a_loss(killed_ledger, tmp_path, watermark):
    directory = shutil.copytree(killed_ledger, tmp_path / "study")
    (directory / "committed.seq").write_bytes(watermark)
    with LedgerWriter(directory) as ledger:
        assert len(ledger.history.records) == 5
    assert int((directory / "committed.seq").read_text()) == 5


@pytest.fixture(scope="module")
def killed_study():
    with open_study_process("sandbox=local", *SMALL_STUDY_OVERRIDES, baseline_seconds=0) as study:
        study.kill_after_records(records.CodeVersion, 2)
        yield study


@pytest.mark.bubblewrap
def test_missing_wal_fails_every_command(killed_study, tmp_path):
    directory = shutil.copytree(killed_study.directory, tmp_path / killed_study.name)
    (directory / WAL).rename(tmp_path / WAL)
    files, request_count = read_files(directory), len(killed_study.meter.requests)
    for arguments in (
        ("run", *killed_study.overrides, f"root={tmp_path}"),
        ("status", directory),
        ("report", directory),
        ("export", directory, tmp_path / "export"),
        ("sql", directory, "SELECT 1"),
    ):
        exit_code, output = invoke_cli(*arguments)
        assert exit_code == 1 and f"{WAL}, is missing" in output and "committed.seq shows" in output
    assert read_files(directory) == files
    assert len(killed_study.meter.requests) == request_count
    (tmp_path / WAL).rename(directory / WAL)
    assert_run_succeeds(killed_study, f"root={tmp_path}", "until=round_zero")


def test_abandoned_step_leaves_no_records_in_the_wal(tmp_path, monkeypatch):
    stop, is_released = Event(), Event()

    def block_forever(study, step):
        study.ledger.append(records.Notice(text="before the stop"))
        stop.set()
        is_released.wait()
        study.ledger.append(records.Notice(text="after the stop"))

    monkeypatch.setattr(main_loop, "execute_step", block_forever)
    try:
        result = inforsi.run_study(tmp_path, inforsi.configure("study=packing26"), stop)
        assert result.state == "interrupted" and not (tmp_path / WAL).exists()
    finally:
        is_released.set()
    with Ledger.open(tmp_path) as ledger:
        assert [record.kind for record in ledger.history.records] == ["notice", "stop"]


@pytest.mark.bubblewrap
def test_finished_or_failed_study_has_no_wal():
    with open_study_process("sandbox=local", *SMALL_STUDY_OVERRIDES, baseline_seconds=0) as study:
        assert_run_fails(study, "max_tokens=1")
        assert not (study.directory / WAL).exists()
        assert_run_succeeds(study, "max_tokens=null")
        assert not (study.directory / WAL).exists()


@pytest.mark.bubblewrap
def test_read_only_study_rejects_writes_and_allows_reads(killed_study, tmp_path):
    directory = killed_study.directory
    process = run_read_only(directory, "run", *killed_study.overrides)
    assert process.returncode == 1 and "Errno" not in process.stderr
    assert f"{directory}: its file system is read-only" in process.stderr
    assert (
        "is read-only. Write the report elsewhere"
        in run_read_only(directory, "report", directory).stderr
    )
    for arguments in (
        ("export", directory, tmp_path / "export"),
        ("report", directory, "--out", tmp_path / "report.html"),
    ):
        process = run_read_only(directory, *arguments)
        assert process.returncode == 0, process.stderr
