"""Launch a study from the command line, for both `doit` and `inforsi run`."""

import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from inforsi.ledger import History, Ledger
from inforsi.ledger.records import Frozen
from inforsi.pipeline.config.directories import list_name_conflicts
from inforsi.pipeline.core.settings import Config
from inforsi.pipeline.core.terminal_text import escape_control_characters
from inforsi.pipeline.reporting.monitor import StudyMonitor
from inforsi.pipeline.reporting.progress import show_progress
from inforsi.pipeline.reporting.status import Json, status
from inforsi.pipeline.reporting.status_text import format_status
from inforsi.pipeline.runner.exit_status import INTERRUPTED_STATUS
from inforsi.pipeline.runner.main_loop import run_study
from inforsi.pipeline.runner.targets import Target, build_target
from inforsi.pipeline.state.resumed_config import resolve_resumed_config
from inforsi.pipeline.workflow.schedule import get_known_steps

EXIT_STATUS = {"finished": 0, "reached_until": 0, "stopped": 1, "interrupted": INTERRUPTED_STATUS}


def get_study_directory(config: Config) -> Path:
    return Path(config.root).expanduser() / config.name


@contextmanager
def stop_on_signals() -> Iterator[Event]:
    """Yield an event that SIGINT and SIGTERM set, so that steps can record their interruption."""
    stop = Event()
    previous_handlers = {
        signal_number: signal.signal(signal_number, lambda *_: stop.set())
        for signal_number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stop
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


def print_name_conflicts(configs: Iterable[Config]) -> None:
    for notice in list_name_conflicts(config.task for config in configs):
        print(escape_control_characters(notice), file=sys.stderr)


def launch_study(config: Config) -> int:
    """Run or resume the study, and return the exit status."""
    print_name_conflicts([config])
    directory = get_study_directory(config)
    statuses: list[Json] = []

    @contextmanager
    def capture_status(monitor: StudyMonitor) -> Iterator[None]:
        yield
        if monitor.history.get_last(Frozen):
            statuses.append(status(monitor.ledger))

    with stop_on_signals() as stop:
        result = run_study(directory, config, stop, [capture_status, show_progress])
    exit_status = EXIT_STATUS[result.state]
    message = format_status(statuses[0], directory) if statuses else f"Error: {result.reason}"
    print(f"\n{escape_control_characters(message)}", file=sys.stderr if exit_status else sys.stdout)
    return exit_status


def list_targets(config: Config) -> list[Target]:
    """Return the study's targets for `doit list` and `doit info`, without writing to disk."""
    if not Ledger.exists(directory := get_study_directory(config)):
        return [build_target(step, None, None) for step in get_known_steps(History(), config)]
    # Left open for doit's up-to-date checks, until the process ends.
    ledger = Ledger.open(directory)
    if ledger.history.get_last(Frozen):
        config = resolve_resumed_config(ledger.history, config).config
    return [build_target(step, ledger, None) for step in get_known_steps(ledger.history, config)]
