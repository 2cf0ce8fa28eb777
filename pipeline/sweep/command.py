"""`doit -m …` and `doit sweep=NAME`: launch the unfinished studies, then compare all studies."""

import pickle
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event

from inforsi.ledger import Ledger
from inforsi.ledger.records import Frozen
from inforsi.pipeline.core.terminal_text import escape_control_characters
from inforsi.pipeline.core.user_errors import USER_ERRORS
from inforsi.pipeline.runner.exit_status import INTERRUPTED_STATUS
from inforsi.pipeline.runner.launch import print_name_conflicts, stop_on_signals
from inforsi.pipeline.state.ending import get_end_record
from inforsi.pipeline.state.resumed_config import resolve_resumed_config
from inforsi.pipeline.sweep import slurm
from inforsi.pipeline.sweep.axes import SweepRequest, parse_sweep_request
from inforsi.pipeline.sweep.comparison import DONE_STATES, StudyOutcome, compare_studies
from inforsi.pipeline.sweep.directory import POLL_INTERVAL_SECONDS, SweepDirectory
from inforsi.pipeline.sweep.job import Job, build_module_command
from inforsi.pipeline.sweep.page import write_page
from inforsi.pipeline.sweep.plan import PlannedStudy, get_sweep_directory, plan_studies
from inforsi.pipeline.sweep.table import print_comparison
from inforsi.pipeline.workflow.schedule import get_next_batch

_INTERRUPTED_OUTCOME = ("interrupted", "Stopped by the user. Run the same command to resume.")


def run_sweep(arguments: Sequence[str]) -> int:
    """Return the exit status, which is 0 if every study finished or reached `until`."""
    request = parse_sweep_request(arguments)
    studies = plan_studies(request)
    if request.launcher == slurm.LAUNCHER_NAME:
        slurm.require_commands()
    print_name_conflicts(study.config for study in studies)
    directory = SweepDirectory(get_sweep_directory(studies).absolute())
    with stop_on_signals() as stop:
        outcomes = _run_unfinished_studies(studies, request, directory, stop)
        comparison = compare_studies(studies, outcomes)
        page = write_page(comparison, directory.path)
    print_comparison(comparison, page)
    if all(state in DONE_STATES for state, _ in outcomes.values()):
        return 0
    return INTERRUPTED_STATUS if stop.is_set() else 1


def _run_unfinished_studies(
    studies: Sequence[PlannedStudy], request: SweepRequest, directory: SweepDirectory, stop: Event
) -> dict[str, StudyOutcome]:
    with ExitStack() as exit_stack, directory.hold_lease() as token:
        # The workers of a killed command may still be writing to their ledgers.
        while directory.has_workers() and not stop.wait(POLL_INTERVAL_SECONDS):
            pass
        outcomes = {
            study.name: outcome for study in studies if (outcome := _read_final_outcome(study))
        }
        pending = [study for study in studies if study.name not in outcomes]
        _print_line(f"Sweep of {len(studies)} studies, {len(pending)} to run: {directory.path}")
        if not pending:
            return outcomes
        for study in pending:
            directory.prepare_study_files(study.name)
        logs = _LogFollower(directory, pending)
        configs = {study.name: pickle.dumps(study.config) for study in pending}
        job = Job(directory, token, Path.cwd(), configs)
        multirun = exit_stack.enter_context(_start_multirun(job, request, logs))
        while multirun.poll() is None and not stop.wait(POLL_INTERVAL_SECONDS):
            logs.print_new_lines()
    default = _INTERRUPTED_OUTCOME if stop.is_set() else _read_launcher_failure(directory)
    return outcomes | {name: directory.read_outcome(name) or default for name in configs}


def _read_launcher_failure(directory: SweepDirectory) -> StudyOutcome:
    path = directory.launcher_log_path
    last_line = path.read_text(encoding="utf-8", errors="replace").rstrip().rpartition("\n")[2]
    return "stopped", f"The launcher did not complete its job. {path} ends: {last_line}"


def _read_final_outcome(study: PlannedStudy) -> StudyOutcome | None:
    """Return None if `study` has work left, and therefore needs a job."""
    if not Ledger.exists(study.directory):
        return None
    try:
        with Ledger.open(study.directory) as ledger:
            history = ledger.history
        if not history.get_last(Frozen):
            return None
        resumed = resolve_resumed_config(history, study.config)
    except USER_ERRORS as error:
        return "stopped", str(error)
    if resumed.amendments or get_next_batch(history, resumed.config):
        return None
    end = get_end_record(history)
    return ("finished", end.reason) if end else ("reached_until", "")


class _LogFollower:
    """Prints the lines that studies append to their log files, on any node."""

    def __init__(self, directory: SweepDirectory, studies: Sequence[PlannedStudy]) -> None:
        self.paths = {study.name: directory.get_log_path(study.name) for study in studies}
        self.offsets = {name: path.stat().st_size for name, path in self.paths.items()}
        self.width = max(map(len, self.paths))

    def print_new_lines(self) -> None:
        for name, path in self.paths.items():
            if path.stat().st_size <= self.offsets[name]:
                continue
            with path.open("rb") as log:
                log.seek(self.offsets[name])
                for line in (line for line in log if line.endswith(b"\n")):
                    self.offsets[name] += len(line)
                    _print_line(f"{name:{self.width}} | {line.decode(errors='replace').rstrip()}")


@contextmanager
def _start_multirun(
    job: Job, request: SweepRequest, logs: _LogFollower
) -> Iterator[subprocess.Popen[bytes]]:
    """Exit this context after releasing the lease: it then waits for all workers to exit."""
    with job.directory.launcher_log_path.open("wb") as log:
        process = subprocess.Popen(
            build_module_command("multirun"),
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            cwd=job.directory.path,
            start_new_session=True,
        )
    with process:
        assert process.stdin
        pickle.dump((job, request.launcher, request.launcher_settings), process.stdin)
        process.stdin.close()
        yield process
    while job.directory.has_workers():
        logs.print_new_lines()
        time.sleep(POLL_INTERVAL_SECONDS)
    logs.print_new_lines()


def _print_line(line: str) -> None:
    # A closed pipe, as with `head`, must not stop the studies.
    with suppress(BrokenPipeError):
        print(escape_control_characters(line), file=sys.stderr, flush=True)
