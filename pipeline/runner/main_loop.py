"""The main loop: derive the next batch of steps from the ledger, run it with doit, and repeat."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event
from typing import Literal

from inforsi.ledger import History, Ledger, LedgerError, LedgerWriter
from inforsi.ledger.locks import FILES_LOCK, WRITER_LOCK
from inforsi.ledger.records import Frozen, Stop
from inforsi.ledger.store import LEDGER_FILE, TEMP_PREFIX, WAL_FILE
from inforsi.ledger.watermark import WATERMARK_FILE
from inforsi.pipeline.core.cancellation import run_cancellable
from inforsi.pipeline.core.errors import Interrupted, Stopped
from inforsi.pipeline.core.settings import Config
from inforsi.pipeline.core.user_errors import USER_ERRORS
from inforsi.pipeline.reporting.monitor import Observer, StudyMonitor
from inforsi.pipeline.reporting.report import keep_report_current
from inforsi.pipeline.runner import recovery
from inforsi.pipeline.runner.actions.dispatch import execute_step
from inforsi.pipeline.runner.backends import Backends
from inforsi.pipeline.runner.study import Study
from inforsi.pipeline.runner.targets import build_target, run_targets
from inforsi.pipeline.state.ending import get_end_record
from inforsi.pipeline.versions.git import check_git_version
from inforsi.pipeline.versions.repository import REPOSITORY_NAME
from inforsi.pipeline.workflow.schedule import get_next_batch
from inforsi.pipeline.workflow.steps import Step

GRACE_SECONDS = 0.75


@dataclass(frozen=True)
class Result:
    state: Literal["finished", "reached_until", "stopped", "interrupted"]
    reason: str


def run_study(
    directory: str | Path,
    config: Config | None,
    stop: Event,
    observers: Sequence[Observer] = (),
    backends: Backends | None = None,
) -> Result:
    """Start or resume the study in `directory`. If `config` is None, use the frozen config.

    Raise only if the study cannot be opened as requested, or if the stop reason cannot be written
    to the ledger. Every other stop is reported in the result.
    """
    directory = Path(directory).resolve()
    if not Ledger.exists(directory):
        _check_startable(directory, config)
    check_git_version()
    _check_writable(directory)
    backends = backends or Backends()
    with backends.ledger_factory(directory) as ledger, ExitStack() as exit_stack:
        study = Study(ledger, recovery.resolve_config(ledger, config), stop, backends)
        monitor = StudyMonitor(ledger, study.config, stop, lambda: study.sandbox)
        recovery.close_interrupted_calls(ledger)
        for observer in (keep_report_current, *observers):
            exit_stack.enter_context(observer(monitor))
        result = _run_until_stopped(study)
        if result.state != "finished":
            _record_stop(ledger, result)
        ledger.running = False
        return result


def _check_startable(directory: Path, config: Config | None) -> None:
    if config is None:
        raise Stopped(f"{directory} holds no study yet, so a config is needed.")
    recovery.check_models(config)
    # Ignore the files that a process leaves if it is killed while creating the ledger.
    internal_prefixes = (WRITER_LOCK, FILES_LOCK, TEMP_PREFIX)
    if directory.is_dir() and any(
        not path.name.startswith(internal_prefixes) for path in directory.iterdir()
    ):
        raise Stopped(f"{directory} holds files and no ledger. Choose another name= or root=.")


def _check_writable(directory: Path) -> None:
    nearest_directory = next(path for path in (directory, *directory.parents) if path.exists())
    ledger_files = (LEDGER_FILE, WAL_FILE, WATERMARK_FILE, WRITER_LOCK, FILES_LOCK)
    names = (*ledger_files, REPOSITORY_NAME, "calls", "runs")
    for path in (nearest_directory, *(directory / name for name in names)):
        if path.exists() and not os.access(path, os.W_OK):
            is_read_only_mount = os.statvfs(path).f_flag & os.ST_RDONLY
            cause = "its file system" if is_read_only_mount else "it"
            raise Stopped(
                f"The study cannot write to {path}: {cause} is read-only for this user. Make it "
                "writable, or give a writable root= (copy an existing study there to resume). "
                "`inforsi status`, `sql`, `export` and `report --out` need no write access."
            )


def _record_stop(ledger: LedgerWriter, result: Result) -> None:
    last_records = ledger.history.records[-1:]
    if (
        last_records
        and isinstance(last_records[0], Stop)
        and last_records[0].reason == result.reason
    ):
        return
    try:
        ledger.append(Stop(reason=result.reason, by_user=result.state == "interrupted"))
    except LedgerError as error:
        # For example, the disk is full. Without this the status stays "running" and the reason is
        # never shown.
        raise Stopped(result.reason) from error


def _run_until_stopped(study: Study) -> Result:
    errors: list[Exception] = []
    try:
        # A step that ignores `stop`, for example on an unresponsive Docker daemon, is abandoned.
        # That is as safe as a kill, since it cannot append once the ledger is closed.
        run_cancellable(partial(_run_batches, study, errors), study.stop, grace=GRACE_SECONDS)
    except Interrupted as error:
        errors.append(error)
        # An abandoned step may still close its own call, and the ledger rejects a duplicate key.
        with suppress(LedgerError):
            recovery.close_interrupted_calls(study.ledger)
    except USER_ERRORS as error:
        errors.append(error)
    except KeyboardInterrupt:
        study.stop.set()
        raise
    return _build_result(study.history, study.config, errors)


def _run_batches(study: Study, errors: list[Exception]) -> None:
    history, config = study.history, study.config
    if get_next_batch(history, config):
        recovery.check_models(config)
        if history.get_last(Frozen):
            recovery.recover_study(study)
    elif recovery.may_have_orphaned_job(history):
        recovery.recover_study(study)

    def try_step(step: Step) -> bool:
        try:
            execute_step(study, step)
        except (Interrupted, *USER_ERRORS) as error:
            errors.append(error)
            return False
        return True

    while not errors and (
        batch := recovery.prioritize_pending_runs(history, get_next_batch(history, config))
    ):
        targets = (build_target(step, study.ledger, partial(try_step, step)) for step in batch)
        run_targets(targets, config.concurrency)


def _build_result(history: History, config: Config, errors: Sequence[Exception]) -> Result:
    if any(isinstance(error, Interrupted) for error in errors):
        return Result("interrupted", "Stopped by the user. Run the same command to go on.")
    if errors:
        return Result("stopped", "\n".join(dict.fromkeys(map(_format_error, errors))))
    if end := get_end_record(history):
        return Result("finished", end.reason)
    return Result("reached_until", f"Reached until={config.until}. Rerun without it to resume.")


def _format_error(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error}\nFix the I/O error and rerun the same command; records are preserved."
    return str(error)
