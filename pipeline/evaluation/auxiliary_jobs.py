"""Short jobs that are never charged: the light check, the smoke run and the picture."""

import os
import shutil
import signal
from pathlib import Path
from threading import Event

from inforsi.pipeline.core.errors import Interrupted
from inforsi.pipeline.sandbox.contract import Exit, Job, Sandbox
from inforsi.tasks import Files, Task
from inforsi.tasks.modes import get_mode
from inforsi.tasks.modes.artifact import MetricsSpec

HEAD_BYTES = 1000
TAIL_BYTES = 3000


def run_clean_job(sandbox: Sandbox, job: Job, stop: Event) -> Exit:
    """Run `job` after removing any earlier attempt, and keep only its outputs and logs.

    A lost job is retried once. A second loss is returned as the job's failure, since a program that
    signals itself would otherwise stop every later attempt too.
    """
    exit = _run_once(sandbox, job, stop)
    if exit.cause == "lost" and not stop.is_set():
        exit = _run_once(sandbox, job, stop)
    # A scheduler or a shutdown signals the job and this process together.
    if exit.cause == "lost" and stop.is_set():
        raise Interrupted
    return exit


def _run_once(sandbox: Sandbox, job: Job, stop: Event) -> Exit:
    sandbox.remove(job)
    if job.directory.exists():
        shutil.rmtree(job.directory)
    job.directory.mkdir(parents=True)
    try:
        sandbox.start(job)
        return sandbox.wait(job, stop)
    finally:
        sandbox.remove(job)


def run_light_check(
    task: Task,
    sandbox: Sandbox,
    program: Files,
    diagnostic: bool,
    job_name: str,
    directory: Path,
    stop: Event,
) -> str | None:
    """Return the reason why `program` fails the check, or None if it passes."""
    job = Job(job_name, directory, get_mode(task).build_check_command(program, diagnostic))
    failure = describe_exit(job, run_clean_job(sandbox, job, stop))
    if failure is None:
        return None
    return (
        _read_excerpt(job.stdout) or f"The check itself failed. {failure}\n{read_log_excerpt(job)}"
    )


def run_smoke_test(
    task: Task,
    sandbox: Sandbox,
    program: Files,
    seed: int,
    metrics_spec: MetricsSpec,
    job_name: str,
    directory: Path,
    stop: Event,
) -> str:
    """Return the smoke run's outcome and log for the experimenter. The answer is not scored."""
    job = Job(job_name, directory, get_mode(task).build_smoke_command(program, seed, metrics_spec))
    exit = run_clean_job(sandbox, job, stop)
    outcome = describe_exit(job, exit) or "The program ran to its end. Its answer was not scored."
    if exit.cause == "timeout":
        outcome += (
            f" That is the smoke run's limit; a formal run has {task.config.limits.seconds:g}."
        )
    return f"{outcome}\n{read_log_excerpt(job)}".rstrip()


def draw_picture(
    task: Task, sandbox: Sandbox, artifact: bytes, job_name: str, directory: Path, stop: Event
) -> str | None:
    """Return the task's SVG of `artifact`, or None if it has no picture command or that fails."""
    command = get_mode(task).build_picture_command(artifact)
    if command is None:
        return None
    job = Job(job_name, directory, command)
    if describe_exit(job, run_clean_job(sandbox, job, stop)):
        return None
    picture = job.outputs / command.outputs[0]
    return picture.read_text(encoding="utf-8", errors="replace") if picture.is_file() else None


def describe_exit(job: Job, exit: Exit) -> str | None:
    """Return a one-sentence failure reason, or None if the job succeeded."""
    limits = job.command.limits
    match exit.cause:
        case "timeout":
            return f"It was killed at the time limit of {limits.seconds:g} seconds."
        case "memory":
            return f"It was killed at the memory limit of {limits.memory_mb} MB, or for forking."
        case "disk":
            return "It was killed for writing or printing more than the disk limit."
        case "lost" if exit.code is not None and -exit.code in (signal.SIGTERM, signal.SIGUSR2):
            name = signal.Signals(-exit.code).name
            return f"It was ended by the signal {name}, sent by its own code or from outside."
        case "lost":
            return "It was ended from outside, as by a restart of the machine."
    if exit.code == 0:
        return None
    # The exit code for signal N is -N, or 128 + N under an init process.
    for number in signal.Signals:
        if exit.code in (-number, 128 + number):
            return f"It was ended by the signal {number.name}."
    return f"It exited with status {exit.code}."


def read_log_excerpt(job: Job) -> str:
    logs = {"stdout": _read_excerpt(job.stdout), "stderr": _read_excerpt(job.stderr)}
    return "\n".join(f"--- {name} ---\n{text}" for name, text in logs.items() if text)


def _read_excerpt(path: Path) -> str:
    if not path.is_file():
        return ""
    omitted = path.stat().st_size - HEAD_BYTES - TAIL_BYTES
    with path.open("rb") as log:
        content = log.read(HEAD_BYTES)
        if omitted > 0:
            content += f"\n[{omitted} bytes omitted]\n".encode()
            log.seek(omitted, os.SEEK_CUR)
        content += log.read(TAIL_BYTES)
    return content.decode(errors="replace").strip()
