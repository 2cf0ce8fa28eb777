"""Derive a run's job from its registration alone, so that a later process can reattach to it."""

from inforsi.ledger.records import Purpose, RunRegistered, Selection
from inforsi.pipeline.evaluation.context import EvaluationContext
from inforsi.pipeline.evaluation.metrics import build_metrics_spec
from inforsi.pipeline.sandbox import Job
from inforsi.pipeline.state import lineage
from inforsi.tasks.modes import get_mode


def build_job(context: EvaluationContext, run: RunRegistered) -> Job:
    history, files = context.history, context.versions.get_files(run.version)
    if run.purpose is Purpose.DIAGNOSTIC:
        experiments = history.get_in_round(Selection, run.round)[0].output.experiments
        artifact = lineage.get_round_baseline(history, run.round).artifact
        assert artifact
        command = get_mode(context.task).build_diagnosis_command(
            files,
            run.seed,
            build_metrics_spec(history, run.round, None),
            [experiment.id for experiment in experiments],
            context.versions.repository.read_blob(artifact),
        )
    else:
        spec = build_metrics_spec(history, run.round, run.protocol) if run.protocol else []
        command = get_mode(context.task).build_run_command(files, run.seed, spec)
    return Job(run.container, context.directory / "runs" / run.key, command)
