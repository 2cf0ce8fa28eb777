"""Freeze a study's task again after the user has fixed a failing baseline."""

from pathlib import Path

from inforsi.ledger.records import (
    RunRefunded,
    RunResult,
    TaskRevised,
)
from inforsi.pipeline.core import ids
from inforsi.pipeline.runner.actions.freeze import freeze_inputs
from inforsi.pipeline.runner.study import Study
from inforsi.tasks import find_changed_task_files


def get_source_directory(study: Study) -> Path | None:
    """Return the directory that the task was frozen from, unless it is bundled or deleted."""
    directory = Path(study.config.task).expanduser()
    return directory if directory.is_dir() and not study.history.frozen.task_is_bundled else None


def refreeze_after_baseline_failure(study: Study) -> None:
    """Freeze the task again if the baseline has failed, as no result depends on it yet."""
    history, source_directory = study.history, get_source_directory(study)
    has_failed = any(refund.baseline_failed for refund in history.get_all(RunRefunded))
    if (
        not (source_directory and has_failed)
        or history.get_last(RunResult)
        or history.get_pending_runs()
    ):
        return
    is_intact = (study.directory / ids.TASK_DIRECTORY).is_dir()
    paths = find_changed_task_files(source_directory, study.task) if is_intact else []
    inputs = freeze_inputs(study, history.frozen.id)
    study.reload_task()
    task_config, environment = inputs.task.config.model_dump(mode="json"), inputs.environment
    frozen_state = (
        history.frozen.task,
        history.frozen.environment,
        study.versions.get_files(ids.BASELINE),
    )
    if paths or (task_config, environment, inputs.program) != frozen_state:
        baseline = study.versions.commit_baseline(inputs.program)
        revision = TaskRevised(
            paths=paths, task=task_config, environment=environment, baseline=baseline
        )
        study.ledger.append(revision, *inputs.notices)
