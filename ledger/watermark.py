"""Detect a ledger that has lost committed records.

DuckDB opens a database whose write-ahead log (WAL) is missing or truncated as an earlier state,
without an error. The watermark file holds the highest committed `seq`. It is written after each
commit, so a kill can leave it below the ledger but never above.
"""

import os
from contextlib import suppress
from pathlib import Path

# Not named ledger.*, so that restoring an older ledger by that pattern leaves it in place.
WATERMARK_FILE = "committed.seq"


def write_watermark(descriptor: int, seq: int) -> None:
    """Overwrite in place at a fixed width. No fsync is needed: a stale value is only lower."""
    # The commit has succeeded, so a full disk must not fail the append.
    with suppress(OSError):
        os.pwrite(descriptor, b"%20d\n" % seq, 0)


def read_watermark(directory: Path) -> int:
    """Return the stored `seq`, or 0. Call before reading the ledger, so that it is not newer."""
    with suppress(FileNotFoundError, ValueError):
        return int((directory / WATERMARK_FILE).read_bytes())
    return 0
