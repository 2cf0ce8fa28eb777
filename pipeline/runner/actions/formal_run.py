"""Execute a formal run: register, start, charge, score, record and remove it, in that order.

A run that an earlier process left pending resumes from its last recorded state.
"""

from inforsi.ledger.records import (
    CodeVersion,
    Outcome,
    Purpose,
    RunRefunded,
    RunRegistered,
    RunStarted,
    RunUnknown,
)
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.errors import Interrupted, Stopped
from inforsi.pipeline.evaluation.jobs import build_job
from inforsi.pipeline.evaluation.run_results import build_run_result
from inforsi.pipeline.runner.disk_space import check_free_disk_space
from inforsi.pipeline.runner.study import Study
from inforsi.pipeline.sandbox import (
    Exit,
    Job,
    JobStartError,
    SandboxUnreachableError,
    Status,
    reserve_cores,
)
from inforsi.pipeline.state import lineage
from inforsi.pipeline.workflow.conditions import describe_baseline_failure, get_skip_reason
from inforsi.pipeline.workflow.steps import Run

LOST_EXIT = Exit("lost", None, None, None, None)


def execute_run(study: Study, step: Run) -> None:
    """Make one attempt at `step`. After a refund, the step remains incomplete."""
    history = study.history
    pending = [run for run in history.get_attempts(step.name) if history.is_pending(run)]
    try:
        with reserve_cores(study.directory.parent, study.task.config.limits.cpus, study.stop):
            if run := (_reattach_run(study, pending[0]) if pending else _start_run(study, step)):
                _finish_run(study, run)
    except SandboxUnreachableError as error:
        for run in filter(history.is_pending, history.get_attempts(step.name)):
            study.ledger.append(RunUnknown(round=run.round, run=run.key, reason=str(error)))
        raise


def _start_run(study: Study, step: Run) -> RunRegistered | None:
    with study.registration_lock:
        if study.stop.is_set():
            raise Interrupted
        if get_skip_reason(study.history, study.config, step):
            return None
        check_free_disk_space(study.directory)
        run = _register_run(study, step)
        job = build_job(study.evaluation, run)
        try:
            study.sandbox.start(job)
        except JobStartError as error:
            _refund_run(study, run, job, str(error))
            raise
        study.ledger.append(RunStarted(key=run.key, round=run.round))
    return run


def _register_run(study: Study, step: Run) -> RunRegistered:
    history = study.history
    if step.protocol and step.factor_off and not history.get(CodeVersion, step.version):
        candidate = lineage.get_candidate_result(history, step.protocol)
        assert candidate
        study.ledger.append(
            study.versions.commit_cell(step.version, step.round, candidate.key, step.factor_off)
        )
    run_id = ids.make_run_id(step.name, len(history.get_attempts(step.name)) + 1)
    run = RunRegistered(
        key=run_id,
        round=step.round,
        run_key=step.name,
        purpose=step.purpose,
        version=step.version,
        protocol=step.protocol,
        factor_off=step.factor_off,
        seed=history.frozen.seed if step.seed is None else step.seed,
        container=study.evaluation.get_job_name(run_id),
    )
    study.ledger.append(run)
    return run


def _reattach_run(study: Study, run: RunRegistered) -> RunRegistered | None:
    if study.history.get(RunStarted, run.key):
        return run
    job = build_job(study.evaluation, run)
    if study.sandbox.get_status(job) in (Status.ABSENT, Status.CREATED):
        _refund_run(study, run, job, "the process was interrupted before the run started")
        return None
    study.ledger.append(RunStarted(key=run.key, round=run.round))
    return run


def _finish_run(study: Study, run: RunRegistered) -> None:
    history, job = study.history, build_job(study.evaluation, run)
    is_absent = study.sandbox.get_status(job) is Status.ABSENT
    exit = LOST_EXIT if is_absent else study.sandbox.wait(job, study.stop)
    # A full disk would truncate the scorer's report. The job keeps its outputs until a rerun.
    check_free_disk_space(study.directory)
    start_count = sum(
        bool(history.get(RunStarted, attempt.key)) for attempt in history.get_attempts(run.run_key)
    )
    # Refund a lost job, as after a reboot, but only once, in case the candidate caused the loss.
    if exit.cause == "lost" and start_count == 1:
        _refund_run(study, run, job, "its sandbox was ended from outside")
        return
    result = build_run_result(study.evaluation, run, job, exit)
    if run.purpose is Purpose.BASELINE and result.outcome is not Outcome.VALID:
        _refund_run(study, run, job, f"the baseline failed. {result.reason}", baseline_failed=True)
        raise Stopped(
            f"{describe_baseline_failure(result)}\nFix the task, try it with "
            "`inforsi task check`, and rerun the same command. The failed run is not charged."
        )
    study.ledger.append(result)
    study.sandbox.remove(job)


def _refund_run(
    study: Study, run: RunRegistered, job: Job, reason: str, *, baseline_failed: bool = False
) -> None:
    study.ledger.append(
        RunRefunded(key=run.key, round=run.round, reason=reason, baseline_failed=baseline_failed)
    )
    study.sandbox.remove(job)
