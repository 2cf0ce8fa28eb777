import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.ledger import Ledger, LedgerError, LedgerWriter, locks
from inforsi.ledger.records import Notice, Reply, Skip, Usage

STEP_FIELDS = {"duty": "d", "call": "d-1", "member": "m"}


@given(st.lists(st.text(), min_size=1, max_size=5))
def test_text_round_trips_through_the_ledger(tmp_path_factory, texts):
    directory = tmp_path_factory.getbasetemp() / "研究 a'b"
    with LedgerWriter(directory) as ledger:
        ledger.append(*(Notice(text=text) for text in texts))
        assert [notice.text for notice in ledger.fetch_records(Notice)[-len(texts) :]] == texts


def test_reader_gets_a_snapshot_of_a_running_writer(tmp_path):
    with LedgerWriter(tmp_path) as writer:
        writer.append(Notice(text="first"))
        with Ledger.open(tmp_path) as reader:
            writer.append(Notice(text="second"))
            assert reader.running
            assert [notice.text for notice in reader.history.get_all(Notice)] == ["first"]
    with Ledger.open(tmp_path) as reader:
        assert not reader.running
        assert len(reader.history.records) == 2


def test_closed_writer_leaves_no_wal(tmp_path):
    with LedgerWriter(tmp_path) as writer:
        writer.append(Notice(text="first"))
    assert not (tmp_path / "ledger.duckdb.wal").exists()


def test_duplicate_key_rolls_back_the_whole_append(tmp_path):
    with LedgerWriter(tmp_path) as ledger:
        ledger.append(Skip(key="step", reason="once"))
        with pytest.raises(LedgerError):
            ledger.append(Notice(text="beside it"), Skip(key="step", reason="twice"))
        assert ledger.fetch_records(Notice) == []
        assert ledger.history.get_skip_reason("step") == "once"
        assert ledger.has_any_record((Notice, "step"), (Skip, "step"))
        assert not ledger.has_any_record((Notice, "step"))


def test_concurrent_appends_get_consecutive_seqs(tmp_path):
    with LedgerWriter(tmp_path) as ledger, ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda index: ledger.append(Notice(text=str(index))), range(100)))
    with Ledger.open(tmp_path) as ledger:
        assert [record.seq for record in ledger.history.records] == list(range(1, 101))


def test_lazy_loaded_records_are_fetched_and_not_kept_in_history(tmp_path):
    with LedgerWriter(tmp_path) as ledger:
        ledger.append(Reply(turn=0, message={"content": "x"}, truncated=False, **STEP_FIELDS))
        assert not ledger.history.get_all(Reply)
        assert [reply.message for reply in ledger.fetch_records(Reply, "d")] == [{"content": "x"}]
        assert ledger.fetch_records(Reply, "another") == []


def test_unreported_usage_makes_the_total_unknown_and_still_counts_for_the_cap(tmp_path):
    def build_usage(tokens):
        counts = dict.fromkeys(("input_tokens", "cached_tokens", "output_tokens", "cost"), tokens)
        return Usage(model="m", characters=400, **counts, **STEP_FIELDS)

    with LedgerWriter(tmp_path) as ledger:
        ledger.append(build_usage(5), build_usage(None))
        total = ledger.history.usage
    assert (total.requests, total.input_tokens, total.cost) == (2, None, None)
    assert total.counted_tokens == 110


def test_second_writer_is_refused_with_the_first_writers_pid(tmp_path):
    with LedgerWriter(tmp_path), pytest.raises(LedgerError, match=f"process {os.getpid()} on "):
        LedgerWriter(tmp_path)
    LedgerWriter(tmp_path).close()


def test_reader_proceeds_if_a_read_only_descriptor_cannot_be_locked(tmp_path, monkeypatch):
    def fail_like_nfs(descriptor, **options):
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))

    with LedgerWriter(tmp_path) as writer:
        writer.append(Notice(text="first"))
    monkeypatch.setattr(locks, "lock_descriptor", fail_like_nfs)
    with Ledger.open(tmp_path) as reader:
        assert len(reader.history.records) == 1


def test_unlocked_reader_repeats_a_copy_that_a_checkpoint_overlaps(tmp_path, monkeypatch):
    copy_file = shutil.copyfile

    def copy_then_checkpoint(source, destination):
        monkeypatch.undo()
        copy_file(source, destination)
        writer.execute_query("CHECKPOINT")

    with LedgerWriter(tmp_path) as writer:
        writer.append(Notice(text="first"))
        (tmp_path / locks.FILES_LOCK).unlink()
        os.utime(tmp_path / "ledger.duckdb", (0, 0))
        monkeypatch.setattr(shutil, "copyfile", copy_then_checkpoint)
        with Ledger.open(tmp_path) as reader:
            assert len(reader.history.records) == 1
