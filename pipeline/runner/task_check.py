"""Use a task outside a study: score one artifact, or check, run and score a program."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, Literal

from inforsi.pipeline.evaluation import auxiliary_jobs
from inforsi.pipeline.evaluation.scoring import run_scorer
from inforsi.pipeline.sandbox import (
    Job,
    Sandbox,
    load_default_settings,
    open_sandbox,
    prepare_environment,
)
from inforsi.tasks import Files, Task, Verdict, freeze_task, is_bundled
from inforsi.tasks.modes import get_mode

SEED = 1


@dataclass(frozen=True)
class CheckResult:
    verdict: Verdict
    seconds: float | None = None
    log: str = ""


@dataclass(frozen=True)
class TaskChecker:
    task: Task
    sandbox: Sandbox
    directory: Path
    stop: Event

    def score_artifact(self, artifact: bytes) -> Verdict:
        return run_scorer(
            self.task, self.sandbox, artifact, *self.create_job_location("judge"), self.stop
        )

    def check_program(self, program: Files) -> CheckResult:
        """Check, run and score `program` as a study would."""
        task, sandbox, stop = self.task, self.sandbox, self.stop
        if reason := auxiliary_jobs.run_light_check(
            task, sandbox, program, False, *self.create_job_location("check"), stop
        ):
            return CheckResult(Verdict(False, None, f"The light check failed. {reason}"))
        job = Job(
            *self.create_job_location("run"), get_mode(task).build_run_command(program, SEED, [])
        )
        exit = auxiliary_jobs.run_clean_job(sandbox, job, stop)
        artifact = job.outputs / task.config.artifact
        failure = auxiliary_jobs.describe_exit(job, exit)
        if failure is None and not artifact.is_file():
            failure = " ".join(exit.output_errors) or f"It left no {artifact.name}."
        if failure:
            verdict = Verdict(False, None, f"The run failed. {failure}")
        else:
            verdict = self.score_artifact(artifact.read_bytes())
        return CheckResult(verdict, exit.wall_seconds, auxiliary_jobs.read_log_excerpt(job))

    def create_job_location(self, purpose: str) -> tuple[str, Path]:
        """Return a unique job name and the job's directory."""
        return f"inforsi-{purpose}-{secrets.token_hex(6)}", self.directory / purpose


@contextmanager
def open_task_checker(
    source: str,
    settings: Mapping[str, Any],
    kind: Literal["local", "docker"],
    **sandbox_overrides: str | None,
) -> Iterator[TaskChecker]:
    overrides = {key: value for key, value in sandbox_overrides.items() if value is not None}
    stop, sandbox_settings = Event(), load_default_settings(kind).model_copy(update=overrides)
    with TemporaryDirectory(prefix="inforsi-") as temporary_directory:
        task = freeze_task(source, settings, Path(temporary_directory, "task"))
        environment = prepare_environment(sandbox_settings, task, "tryout", stop)
        sandbox = open_sandbox(sandbox_settings, environment, trusted=is_bundled(source))
        yield TaskChecker(task, sandbox, Path(temporary_directory), stop)


def get_verdict_fields(verdict: Verdict) -> dict[str, Any]:
    """Return the verdict's fields for the user, including the private ones."""
    standard_fields = {"valid": verdict.valid, "score": verdict.score, "reason": verdict.reason}
    private = {"private": verdict.private} if verdict.private else {}
    return {**standard_fields, **verdict.details, **standard_fields, **private}
