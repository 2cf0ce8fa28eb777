"""The implementations of a study's ledger, sandbox and model providers."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from inforsi.ledger import History, LedgerWriter
from inforsi.pipeline.core.settings import Config, ModelSettings
from inforsi.pipeline.providers import Provider, open_provider
from inforsi.pipeline.runner.migration import migrate_study
from inforsi.pipeline.sandbox import Sandbox, open_sandbox


def is_code_trusted(config: Config, task_is_bundled: bool) -> bool:
    """Return whether the study runs only code that ships with inforsi."""
    return task_is_bundled and not config.uses_models and not config.start_from


def open_ledger_writer(directory: Path) -> LedgerWriter:
    return LedgerWriter(directory, migrate_study)


def open_frozen_sandbox(history: History, config: Config) -> Sandbox:
    trusted = is_code_trusted(config, history.frozen.task_is_bundled)
    return open_sandbox(config.sandbox, history.frozen.environment, trusted=trusted)


@dataclass(frozen=True)
class Backends:
    """The factories that `run_study` uses. No lower layer constructs these objects."""

    ledger_factory: Callable[[Path], LedgerWriter] = open_ledger_writer
    sandbox_factory: Callable[[History, Config], Sandbox] = open_frozen_sandbox
    provider_factory: Callable[[ModelSettings], Provider] = open_provider
