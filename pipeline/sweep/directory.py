"""The files that coordinate a sweep's processes, on one machine or several.

The locks use flock, so the kernel releases them when their process exits, even on SIGKILL.
"""

import fcntl
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.reporting.atomic_write import write_atomically

POLL_INTERVAL_SECONDS = 0.1
MAX_LOCK_ATTEMPTS = 10


def _try_lock(file: IO[str], operation: int) -> bool:
    try:
        fcntl.flock(file, operation | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@dataclass(frozen=True)
class SweepDirectory:
    path: Path

    @property
    def launcher_log_path(self) -> Path:
        return self.path / "launcher.log"

    def get_log_path(self, study_name: str) -> Path:
        return self.path / "logs" / f"{study_name}.log"

    def _get_outcome_path(self, study_name: str) -> Path:
        return self.path / ".endings" / f"{study_name}.json"

    def prepare_study_files(self, study_name: str) -> None:
        for path in (self.get_log_path(study_name), self._get_outcome_path(study_name)):
            path.parent.mkdir(exist_ok=True)
        self.get_log_path(study_name).touch()
        self._get_outcome_path(study_name).unlink(missing_ok=True)

    def write_outcome(self, study_name: str, state: str, reason: str) -> None:
        """Write to a separate file, as a study that failed to open has no ledger."""
        path = self._get_outcome_path(study_name)
        write_atomically(path, [json.dumps([state, reason])], "worker")

    def read_outcome(self, study_name: str) -> tuple[str, str] | None:
        if not (path := self._get_outcome_path(study_name)).exists():
            return None
        state, reason = json.loads(path.read_bytes())
        return state, reason

    @contextmanager
    def hold_lease(self) -> Iterator[str]:
        """Yield the token that authorizes workers to run until the context exits."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / ".lease").open("a") as file:
            # Retry, as is_leased holds the lock briefly.
            for _ in range(MAX_LOCK_ATTEMPTS):
                if _try_lock(file, fcntl.LOCK_EX):
                    break
                time.sleep(POLL_INTERVAL_SECONDS)
            else:
                raise Stopped(f"This sweep is already running. Its logs are in {self.path}.")
            token = secrets.token_hex(6)
            file.truncate(0)
            file.write(token)
            file.flush()
            yield token

    def is_leased(self, token: str) -> bool:
        try:
            with (self.path / ".lease").open() as file:
                return not _try_lock(file, fcntl.LOCK_SH) and file.read() == token
        except OSError:
            # A worker that cannot read the lease must stop, as its requests cost money.
            return False

    @contextmanager
    def register_worker(self) -> Iterator[None]:
        with (self.path / ".working").open("a+") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    def has_workers(self) -> bool:
        with (self.path / ".working").open("a") as file:
            return not _try_lock(file, fcntl.LOCK_EX)
