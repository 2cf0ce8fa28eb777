"""Stage a job's files, run it, and print the report."""

from __future__ import annotations

import ctypes
import json
import os
import resource
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from inforsi.pipeline.sandbox.supervisor import (
    CANCEL_MARKER,
    FILES_DIRECTORY,
    FORBID_MARKER,
    GRACE_SECONDS,
    MAX_DISK_BYTES,
    MAX_PROCESS_COUNT,
    MB,
    NOBODY_ID,
    SPEC_FILE,
    START_LINE,
)
from inforsi.pipeline.sandbox.supervisor.collect import LogPipe, read_outputs
from inforsi.pipeline.sandbox.supervisor.monitor import ResourceMonitor, Violation
from inforsi.pipeline.sandbox.supervisor.staging import copy_files, create_symlinks

PR_SET_DUMPABLE = 4
CONFINED = os.getpid() == 1


def main() -> None:
    spec = json.loads(Path(SPEC_FILE).read_bytes())
    if CONFINED:
        protect_supervisor()
    work_directory = Path(spec["work"])
    copy_files(Path(FILES_DIRECTORY), work_directory)
    create_symlinks(work_directory, spec["symlinks"])
    if not wait_for_inputs(work_directory, spec["sealed"]):
        return
    report = sys.stdout.buffer
    report.write(START_LINE)
    report.flush()
    result = run_job(spec)
    result["outputs"], result["refused"] = read_outputs(work_directory, spec["outputs"])
    report.write(json.dumps(result).encode() + b"\n")
    report.flush()
    os._exit(0)  # skip interpreter finalization: the controller is waiting


def protect_supervisor() -> None:
    if os.getuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY_ID)
        os.setuid(NOBODY_ID)
    if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0):
        raise OSError("prctl(PR_SET_DUMPABLE) failed, so the supervisor's memory is unprotected")
    # PID 1 receives only the signals that it handles.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def wait_for_inputs(work_directory: Path, expected_sizes: dict[str, int]) -> bool:
    """Wait for the read-only files, and return whether the job may start.

    A container receives these files only after it has started.
    """
    deadline = time.monotonic() + GRACE_SECONDS
    while not Path(FORBID_MARKER).exists() and time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if all(
                (work_directory / name).lstat().st_size == size
                for name, size in expected_sizes.items()
            ):
                return True
        time.sleep(0.002)
    return False


def run_job(spec: dict[str, Any]) -> dict[str, Any]:
    stdout_log, stderr_log = LogPipe(), LogPipe()
    sigchld_fd = create_sigchld_pipe()
    start_time = time.monotonic()
    pid = os.fork()
    if pid == 0:
        exec_job(spec, stdout_log, stderr_log)
    monitor = ResourceMonitor(spec, pid, CONFINED)

    exit_code = None
    try:
        exit_code, violation, elapsed = wait_for_exit(
            pid, start_time, monitor, (stdout_log, stderr_log), sigchld_fd
        )
    finally:
        kill_code = kill_processes(pid, running=exit_code is None)
    stdout_log.read_chunk()
    stderr_log.read_chunk()
    monitor.merge_rusage()
    violation = violation or monitor.check_limits(elapsed, stdout_log.size + stderr_log.size)
    if violation:
        stderr_log.append_chunk(f"\n[sandbox] {violation[1]}\n".encode())
    return {
        "cause": violation[0] if violation else "exited",
        "code": kill_code if exit_code is None else exit_code,
        "wall_seconds": elapsed,
        "cpu_seconds": monitor.cpu_seconds,
        "peak_memory_bytes": monitor.peak_bytes,
        "stdout": stdout_log.to_base64(),
        "stderr": stderr_log.to_base64(),
    }


def wait_for_exit(
    pid: int,
    start_time: float,
    monitor: ResourceMonitor,
    logs: tuple[LogPipe, LogPipe],
    sigchld_fd: int,
) -> tuple[int | None, Violation | None, float]:
    """Wait until the job exits or must be killed. Return (exit code, violation, elapsed time)."""
    readers = {log.reader: log for log in logs}
    while True:
        timeout = max(0.0, start_time + monitor.next_poll_time - time.monotonic())
        for ready in select.select([*readers, sigchld_fd], [], [], timeout)[0]:
            if ready in readers:
                readers[ready].read_chunk()
            else:
                os.read(sigchld_fd, 4096)
        exit_code, violation = reap_children(pid, os.WNOHANG), None
        elapsed = time.monotonic() - start_time
        if exit_code is None and elapsed >= monitor.next_poll_time:
            violation = check_cancellation() or monitor.poll_usage(
                elapsed, sum(log.size for log in logs)
            )
        if exit_code is not None or violation:
            return exit_code, violation, elapsed


def kill_processes(pid: int, running: bool) -> int | None:
    if running:
        os.kill(pid, signal.SIGKILL)  # it may not have created its process group yet
    with suppress(ProcessLookupError, PermissionError):  # macOS: EPERM for a dead group
        os.kill(-1 if CONFINED else -pid, signal.SIGKILL)
    return reap_children(pid, 0)


def check_cancellation() -> Violation | None:
    return (
        ("lost", "The job was removed before it ended.") if Path(CANCEL_MARKER).exists() else None
    )


def create_sigchld_pipe() -> int:
    """Return a descriptor that becomes readable when a child process exits."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    return reader


def reap_children(pid: int, flags: int) -> int | None:
    """Reap exited children, including orphans. Return the exit code of `pid` if it was reaped."""
    exit_code = None
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, flags))[0]:
            if child[0] == pid:
                exit_code = os.waitstatus_to_exitcode(child[1])
    return exit_code


def exec_job(spec: dict[str, Any], stdout_log: LogPipe, stderr_log: LogPipe) -> NoReturn:
    try:
        os.dup2(stdout_log.writer, 1)
        os.dup2(stderr_log.writer, 2)
        os.setsid()
        os.chdir(spec["work"])
        os.environ.pop("PWD", None)
        lower_rlimit(resource.RLIMIT_CORE, 0)
        lower_rlimit(resource.RLIMIT_FSIZE, MAX_DISK_BYTES + MB)
        # Terminates an unconfined job whose supervisor was killed.
        lower_rlimit(resource.RLIMIT_CPU, int(spec["seconds"] * spec["cpus"]) + GRACE_SECONDS)
        if CONFINED:
            # ResourceMonitor enforces the process limit. This caps a fork bomb between polls, and
            # is higher because the kernel may also count other jobs of the same user.
            lower_rlimit(resource.RLIMIT_NPROC, 16 * MAX_PROCESS_COUNT)
        os.execve(sys.executable, [sys.executable, *spec["argv"]], {**os.environ, **spec["env"]})
    except (OSError, ValueError) as error:
        os.write(2, f"[sandbox] The job could not be executed: {error}\n".encode())
    finally:
        os._exit(127)


def lower_rlimit(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    if hard == resource.RLIM_INFINITY or value < hard:
        resource.setrlimit(limit, (value, value))


if __name__ == "__main__":
    main()
