"""File locks on a study's ledger. The kernel releases them when their process dies.

The locks are taken on descriptors, as `filelock.FileLock` creates its file and opens it for
writing, which a reader must not do.
"""

import errno
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import lock_descriptor

from inforsi.ledger.errors import LedgerError

# DuckDB's own lock is not enough: it is released when the writer opens and closes the file again.
WRITER_LOCK = "writer.lock"
FILES_LOCK = "files.lock"
_POLL_SECONDS = 0.002


@contextmanager
def lock_ledger_files(directory: Path, *, changing: bool) -> Iterator[None]:
    """Hold the lock that the writer takes for each change, and readers while they copy the files.

    Only `changing` creates the lock file. A caller that finds none proceeds without the lock.
    """
    if changing:
        with _open_descriptor(directory / FILES_LOCK, os.O_RDWR | os.O_CREAT) as descriptor:
            lock_descriptor(descriptor, poll_interval=_POLL_SECONDS)
            yield
    else:
        with _lock_existing_file(directory / FILES_LOCK, blocking=True):
            yield


@contextmanager
def acquire_writer_lock(directory: Path) -> Iterator[None]:
    """Hold the lock of the study's only writer. Raise, naming its owner, if it is held."""
    with (directory / WRITER_LOCK).open("a+", encoding="utf-8") as file:
        # `has_writer` holds the writer lock for a moment, which must not be mistaken for a writer.
        with lock_ledger_files(directory, changing=False):
            if not lock_descriptor(file.fileno(), blocking=False):
                file.seek(0)
                raise LedgerError(
                    f"{directory} is being run by {file.read() or 'another process'}. Watch it "
                    "with `inforsi status`, stop that process, or give this study another name=."
                )
            file.truncate(0)
            file.write(f"process {os.getpid()} on {socket.gethostname()}")
            file.flush()
        yield


def has_writer(directory: Path) -> bool:
    """Call under `lock_ledger_files`."""
    with _lock_existing_file(directory / WRITER_LOCK, blocking=False) as is_available:
        return not is_available


@contextmanager
def _lock_existing_file(path: Path, *, blocking: bool) -> Iterator[bool]:
    """Lock `path` if it exists, without write access. Yield False if another owner holds it."""
    if not path.exists():
        yield True
        return
    # NFS locks a file only if it is open for writing, and otherwise fails with EBADF.
    with _open_descriptor(
        path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY
    ) as descriptor:
        try:
            is_available = lock_descriptor(
                descriptor, blocking=blocking, poll_interval=_POLL_SECONDS
            )
        except OSError as error:
            if error.errno != errno.EBADF:
                raise
            is_available = True
        yield is_available


@contextmanager
def _open_descriptor(path: Path, flags: int) -> Iterator[int]:
    """Closing the descriptor releases its lock."""
    descriptor = os.open(path, flags, 0o666)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
