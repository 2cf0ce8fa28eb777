"""What an observer of a running study receives."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from inforsi.ledger import History, LedgerWriter
from inforsi.pipeline.core.settings import Config
from inforsi.pipeline.sandbox import Sandbox


@dataclass(frozen=True)
class StudyMonitor:
    ledger: LedgerWriter
    config: Config
    stop: Event
    get_sandbox: Callable[[], Sandbox]
    """Available once the study is frozen."""

    @property
    def directory(self) -> Path:
        return self.ledger.directory

    @property
    def history(self) -> History:
        return self.ledger.history


Observer = Callable[[StudyMonitor], AbstractContextManager[object]]
"""Entered before the first step and exited after the last record. It must not append."""
