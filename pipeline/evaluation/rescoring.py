"""Score a stored run again after the task's scorer has changed."""

from dataclasses import replace
from typing import Any

from inforsi.ledger.records import (
    RunRegistered,
    RunResult,
    Scored,
)
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.evaluation import auxiliary_jobs
from inforsi.pipeline.evaluation.context import EvaluationContext
from inforsi.pipeline.evaluation.jobs import build_job
from inforsi.pipeline.evaluation.run_results import check_protocol, score_artifact
from inforsi.pipeline.sandbox import reserve_cores
from inforsi.pipeline.state import lineage
from inforsi.tasks import Task


def rescore_result(
    context: EvaluationContext, task: Task, result: RunResult, *, rerun: bool
) -> RunResult:
    """Return `result` with its stored answers scored by `task`.

    `rerun` first runs the program again, uncharged, as an imported evaluator scores in the run.
    """
    run = lineage.get_registration(context.history, result)
    if rerun and result.artifact:
        result = _repeat_run(context, task, run, result)

    def rescore_fields(scored: Scored) -> dict[str, Any]:
        if not scored.artifact:
            return dict(scored)
        artifact, directory = (
            context.versions.repository.read_blob(scored.artifact),
            context.directory / "rescoring",
        )
        job_name = context.get_job_name("rescoring")
        return dict(scored) | score_artifact(context, task, artifact, job_name, directory)

    fields = rescore_fields(result)
    if run.protocol and result.artifact:
        fields |= check_protocol(context, run, fields)
    experiments = {
        id: Scored(**rescore_fields(scored)) for id, scored in result.experiments.items()
    }
    return RunResult(**fields | {"experiments": experiments})


def _repeat_run(
    context: EvaluationContext, task: Task, run: RunRegistered, result: RunResult
) -> RunResult:
    job = replace(
        build_job(replace(context, task=task), run),
        name=context.get_job_name("rescoring"),
        directory=context.directory / "rescoring",
    )
    with reserve_cores(context.directory.parent, task.config.limits.cpus, context.stop):
        failure = auxiliary_jobs.describe_exit(
            job, auxiliary_jobs.run_clean_job(context.sandbox, job, context.stop)
        )
    if failure or not (path := job.outputs / task.config.artifact).is_file():
        raise Stopped(
            f"Run {run.key} failed with the changed evaluator, so the change was not applied. "
            f"{failure or ''}\n{auxiliary_jobs.read_log_excerpt(job)}\n"
            "Correct the evaluator and rerun."
        )
    return result.model_copy(
        update={"artifact": context.versions.repository.write_blob(path.read_bytes())}
    )
