"""Jobs as local processes.

A job's state is stored in its directory, so it moves with the study. The supervisor's stdout is the
report file, which is locked before the supervisor starts: it inherits the lock with the descriptor,
and the lock is released when it exits. No process id is stored, so none can be stale, and a copy of
the directory cannot control the original's job.
"""

import fcntl
import shutil
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from threading import Thread

from inforsi.pipeline.sandbox import bubblewrap, interpreter
from inforsi.pipeline.sandbox.contract import Job, JobStartError
from inforsi.pipeline.sandbox.layout import SUPERVISOR_ARGUMENTS, build_layout
from inforsi.pipeline.sandbox.supervised import SupervisedSandbox, poll_until
from inforsi.pipeline.sandbox.supervisor import CANCEL_MARKER, FORBID_MARKER
from inforsi.pipeline.sandbox.supervisor.staging import create_symlinks
from inforsi.tasks.format.writing import write_files


class LocalSandbox(SupervisedSandbox):
    def __init__(self, *, confined: bool) -> None:
        self._confined = confined

    def remove(self, job: Job) -> None:
        state_directory = _get_state_directory(job)
        self._create_marker(job, CANCEL_MARKER)
        poll_until(lambda: None if self._is_alive(job) else True, f"{job.name} to end")
        # Unlink the report first, so that a partially removed job is absent.
        (state_directory / "report").unlink(missing_ok=True)
        shutil.rmtree(state_directory, ignore_errors=True)

    def _launch_supervisor(self, job: Job) -> None:
        state_directory = _get_state_directory(job)
        shutil.rmtree(state_directory, ignore_errors=True)
        try:
            (state_directory / "home").mkdir(parents=True)
            prefix = _stage_confined(job) if self._confined else _stage_unconfined(job)
            with (
                (state_directory / "report").open("xb") as report,
                (state_directory / "errors").open("wb") as errors,
            ):
                fcntl.flock(report, fcntl.LOCK_EX)
                process = subprocess.Popen(
                    [*prefix, sys.executable, *SUPERVISOR_ARGUMENTS],
                    cwd=state_directory / "home",
                    env=interpreter.get_job_environment(),
                    stdin=subprocess.DEVNULL,
                    stdout=report,
                    stderr=errors,
                    start_new_session=True,
                )
        except OSError as error:
            raise JobStartError(f"The sandbox could not start {job.name}: {error}") from error
        Thread(target=process.wait, daemon=True).start()

    def _is_alive(self, job: Job) -> bool | None:
        try:
            with (_get_state_directory(job) / "report").open("rb") as report:
                fcntl.flock(report, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except FileNotFoundError:
            return None
        except BlockingIOError:
            return True
        return False

    def _prevent_start(self, job: Job) -> None:
        self._create_marker(job, FORBID_MARKER)

    def _create_marker(self, job: Job, name: str) -> None:
        if self._is_alive(job):
            (_get_state_directory(job) / "home" / name).touch()

    def _read_report(self, job: Job) -> bytes:
        return _read_if_exists(_get_state_directory(job) / "report")

    def _wait_for_report(self, job: Job) -> bytes:
        with (
            suppress(FileNotFoundError),
            (_get_state_directory(job) / "report").open("rb") as report,
        ):
            fcntl.flock(report, fcntl.LOCK_SH)
            return report.read()
        return b""

    def _read_stderr_text(self, job: Job) -> str:
        return (
            _read_if_exists(_get_state_directory(job) / "errors").decode(errors="replace").strip()
        )


def _get_state_directory(job: Job) -> Path:
    return job.directory.absolute() / ".sandbox"


def _read_if_exists(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _get_read_only_mode(path: Path) -> int:
    return 0o555 if path.stat().st_mode & stat.S_IXUSR else 0o444


def _stage_confined(job: Job) -> list[str]:
    layout = build_layout(job.command)
    supervisor_directory = _get_state_directory(job) / "home"
    read_only_directory = _get_state_directory(job) / "sealed"
    write_files(supervisor_directory, layout.supervisor_files)
    write_files(read_only_directory, layout.read_only_files)
    for name in job.command.mounts:
        (read_only_directory / name).mkdir(parents=True, exist_ok=True)
    create_symlinks(read_only_directory, layout.read_only_symlinks)
    # Under root the job runs as another user, to whom a strict umask would deny access.
    for path in (
        supervisor_directory,
        *supervisor_directory.rglob("*"),
        *read_only_directory.rglob("*"),
    ):
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() else _get_read_only_mode(path))
    symlinks = {
        name: target
        for name, target in layout.read_only_symlinks.items()
        if name in layout.read_only_names
    }
    binds = [
        (name, read_only_directory / name)
        for name in sorted(layout.read_only_names - symlinks.keys())
    ]
    return bubblewrap.build_job_command(
        supervisor_directory, [*binds, *sorted(job.command.mounts.items())], symlinks
    )


def _stage_unconfined(job: Job) -> list[str]:
    work_directory = _get_state_directory(job) / "work"
    temp_directory = _get_state_directory(job) / "tmp"
    work_directory.mkdir()
    temp_directory.mkdir()
    # The working directory is relative to the supervisor's, so that it stays valid after a move.
    layout = build_layout(
        job.command, work_directory="../work", writable_directories=("../work", str(temp_directory))
    )
    write_files(_get_state_directory(job) / "home", layout.supervisor_files)
    write_files(work_directory, layout.read_only_files)
    for name in layout.read_only_files:
        (work_directory / name).chmod(_get_read_only_mode(work_directory / name))
    for name, directory in job.command.mounts.items():
        (work_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (work_directory / name).symlink_to(directory.absolute())
    create_symlinks(work_directory, layout.read_only_symlinks)
    return []
