"""Build the `RunResult` of a finished job."""

from pathlib import Path
from typing import Any, Literal

from inforsi.ledger.records import (
    Outcome,
    Purpose,
    RunRegistered,
    RunResult,
    Scored,
    ScorerError,
    Selection,
)
from inforsi.pipeline.evaluation import auxiliary_jobs
from inforsi.pipeline.evaluation.answer_structure import find_structure_difference
from inforsi.pipeline.evaluation.context import EvaluationContext
from inforsi.pipeline.evaluation.metrics import METRICS_FILE, ReportedMetrics
from inforsi.pipeline.evaluation.scoring import run_scorer
from inforsi.pipeline.evaluation.stored_answer import contains_answer
from inforsi.pipeline.sandbox import Exit, Job
from inforsi.pipeline.state import lineage
from inforsi.tasks import Task, Verdict
from inforsi.tasks.modes import get_mode

_UNFINISHED_FIELDS: dict[str, dict[str, Any]] = {
    "crashed": {"outcome": Outcome.CRASHED, "reason": "It crashed."},
    "timeout": {
        "outcome": Outcome.TIMEOUT,
        "reason": "It was killed at the end of its share of the time.",
    },
    "not_reached": {"outcome": Outcome.NOT_REACHED, "reason": "The run ended before its turn."},
}


def build_run_result(
    context: EvaluationContext, run: RunRegistered, job: Job, exit: Exit
) -> RunResult:
    failure = auxiliary_jobs.describe_exit(job, exit)
    fields: dict[str, Any]
    if run.purpose is Purpose.DIAGNOSTIC:
        experiments = _score_experiments(context, run, job, exit)
        fields = {"outcome": Outcome.MEASURED, "reason": failure, "experiments": experiments}
    elif failure:
        outcome = Outcome.TIMEOUT if exit.cause == "timeout" else Outcome.CRASHED
        fields = {"outcome": outcome, "reason": failure}
    else:
        fields = _score_output(
            context, job, exit, job.outputs / context.task.config.artifact, "judge"
        )
        if run.protocol:
            fields |= _read_reported_fields(context, run, job)
            fields |= check_protocol(context, run, fields)
    return RunResult(
        key=run.run_key,
        round=run.round,
        run=run.key,
        wall_seconds=exit.wall_seconds,
        cpu_seconds=exit.cpu_seconds,
        peak_memory_bytes=exit.peak_memory_bytes,
        log=auxiliary_jobs.read_log_excerpt(job),
        **fields,
    )


def _score_output(
    context: EvaluationContext, job: Job, exit: Exit, path: Path, label: str
) -> dict[str, Any]:
    if not path.is_file():
        reason = " ".join(exit.output_errors) or f"It left no {path.name}."
        return {"outcome": Outcome.INVALID, "reason": reason}
    return score_artifact(
        context, context.task, path.read_bytes(), f"{job.name}-{label}", job.directory / label
    )


def score_artifact(
    context: EvaluationContext, task: Task, artifact: bytes, job_name: str, directory: Path
) -> dict[str, Any]:
    verdict = run_scorer(task, context.sandbox, artifact, job_name, directory, context.stop)
    legal_artifact = verdict.repaired.encode() if verdict.repaired else artifact
    fields = {
        "outcome": Outcome.VALID if verdict.valid else Outcome.INVALID,
        "score": verdict.score if verdict.valid else None,
        "reason": verdict.reason,
        "details": verdict.details,
        "private": verdict.private,
        "scorer_error": None,
        "artifact": context.versions.repository.write_blob(artifact),
        "legal_artifact": context.versions.repository.write_blob(legal_artifact)
        if verdict.valid
        else None,
    }
    return fields | _attribute_failure(context, verdict, artifact)


def _attribute_failure(
    context: EvaluationContext, verdict: Verdict, artifact: bytes
) -> dict[str, Any]:
    """Attribute a scorer's error to the answer if its structure is not that of an accepted one."""
    if (failure := verdict.failure) is None:
        return {}
    baseline, difference = lineage.get_best_run(context.history), None
    if baseline and baseline.artifact and not failure.is_scorer_bug:
        difference = find_structure_difference(
            artifact, context.versions.repository.read_blob(baseline.artifact)
        )
    cause: Literal["scorer", "answer", "unknown"] = (
        "scorer" if failure.is_scorer_bug else "answer" if difference else "unknown"
    )
    reason = verdict.reason
    if (
        difference
        and context.task.config.public_artifact
        and get_mode(context.task).artifact_is_answer
    ):
        reason = f"{reason} The answer's structure differs from the baseline's: {difference}."
    return {"scorer_error": ScorerError(log=failure.log, cause=cause), "reason": reason}


def _read_reported_fields(
    context: EvaluationContext, run: RunRegistered, job: Job
) -> dict[str, Any]:
    protocol = lineage.get_protocol(context.history, run.protocol or "")
    reported = ReportedMetrics.read(job.outputs / METRICS_FILE)
    factor_off = context.history.get_attempts(run.version)[-1].factor_off
    return {
        "metrics": reported.get_measurements(protocol.proposal.metrics),
        "answer_path": reported.get_answer_path(protocol, factor_off),
        "safeguard_triggers": reported.get_safeguard_triggers(protocol),
    }


def check_protocol(
    context: EvaluationContext, run: RunRegistered, fields: dict[str, Any]
) -> dict[str, Any]:
    """Return the outcome and reason that replace those of a valid run that cannot be adopted."""
    if fields["outcome"] is not Outcome.VALID:
        return {}
    artifact = context.versions.repository.read_blob(fields["artifact"])
    if contains_answer(context.versions.get_files(run.version), artifact, context.task.baseline):
        reason = "The code or its data files hold the answer's numbers."
        return {"outcome": Outcome.STORED_ANSWER, "reason": reason}
    for metric in lineage.get_protocol(context.history, run.protocol or "").proposal.metrics:
        cause = fields["metrics"][metric.id].missing_because
        if metric.missing == "invalidateRun" and cause:
            reason = f"The essential metric {metric.id} is missing: {cause}."
            return {"outcome": Outcome.VOIDED, "reason": reason}
    return {}


def _score_experiments(
    context: EvaluationContext, run: RunRegistered, job: Job, exit: Exit
) -> dict[str, Scored]:
    planned = context.history.get_in_round(Selection, run.round)[0].output.experiments
    outputs = get_mode(context.task).read_experiments(
        job.outputs, [experiment.id for experiment in planned]
    )
    results = {}
    for number, (experiment, output) in enumerate(zip(planned, outputs, strict=True), 1):
        unfinished = _UNFINISHED_FIELDS.get(output.state)
        fields = unfinished or _score_output(context, job, exit, output.artifact, f"judge{number}")
        measurements = ReportedMetrics.read(output.metrics).get_measurements(
            experiment.diagnostic.metrics
        )
        results[output.id] = Scored(metrics=measurements, wall_seconds=output.seconds, **fields)
    return results
