"""Run a task's scorer on one artifact, in a separate sandbox."""

import re
from dataclasses import replace
from pathlib import Path
from threading import Event

from inforsi.pipeline.evaluation import auxiliary_jobs
from inforsi.pipeline.sandbox.contract import Job, Sandbox
from inforsi.tasks import ScorerFailure, Task, Verdict
from inforsi.tasks.modes import get_mode

# No answer can cause these exceptions, unless the scorer evaluates it as code.
_PROGRAMMING_ERROR = re.compile(
    r"(Name|Import|ModuleNotFound|Syntax|Indentation|Tab)Error: |AttributeError: module '"
)
TRACEBACK_FRAME = re.compile(r'^  File "(?P<file>.*)", line (?P<line>\d+)', re.MULTILINE)


def run_scorer(
    task: Task, sandbox: Sandbox, artifact: bytes, job_name: str, directory: Path, stop: Event
) -> Verdict:
    """Return the verdict. The scorer's output and tracebacks go only into its user-only fields."""
    job = Job(job_name, directory, get_mode(task).build_validation_command(artifact))
    exit_description = auxiliary_jobs.describe_exit(
        job, auxiliary_jobs.run_clean_job(sandbox, job, stop)
    )
    log = auxiliary_jobs.read_log_excerpt(job)
    if exit_description is None:
        verdict = get_mode(task).read_verdict(job.outputs)
    else:
        failure = ScorerFailure(log or exit_description, is_scorer_bug=False)
        verdict = Verdict(False, None, f"The scorer failed. {exit_description}", failure=failure)
    if verdict.failure is None:
        return verdict
    log = verdict.failure.log
    failure = ScorerFailure(log, verdict.failure.is_scorer_bug or _has_programming_error(log))
    return replace(verdict, private={**verdict.private, "validator-log": log}, failure=failure)


def _has_programming_error(log: str) -> bool:
    """Require that of every traceback, as an exception's message may quote the candidate's."""
    frames = list(TRACEBACK_FRAME.finditer(log))
    if not frames or frames[-1]["file"].startswith("<"):
        return False
    exception_lines = (re.search(r"\n(\S.*)", log[frame.end() :]) for frame in frames)
    return all(line and _PROGRAMMING_ERROR.match(line[1]) for line in exception_lines)
