"""Apply the user's fix of a failing scorer to a frozen study, and rescore its runs."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from inforsi.ledger import History
from inforsi.ledger.records import (
    Adoption,
    Rescoring,
    RunAllocation,
    RunResult,
    ScorerErrorAccepted,
    Stop,
    TaskRevised,
)
from inforsi.ledger.store import TEMP_PREFIX
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.formatting import truncate_middle
from inforsi.pipeline.evaluation.rescoring import rescore_result
from inforsi.pipeline.runner.study import Study
from inforsi.pipeline.runner.task_revision import get_source_directory
from inforsi.pipeline.state import lineage
from inforsi.pipeline.workflow import scorer_errors
from inforsi.tasks import Task, TaskError, find_changed_task_files, freeze_task
from inforsi.tasks.format.layout import CONFIG, DATA
from inforsi.tasks.modes import get_mode
from inforsi.tasks.modes.scorer_files import (
    copy_scorer_files,
    find_scorer_changes,
    is_scorer_file,
    is_shared_with_runs,
)


def resolve_scorer_errors(study: Study) -> None:
    """If the scorer has raised errors, apply the user's changes to it and score all answers again.

    With no change, record that the user has accepted the errors that stopped the study.
    """
    history = study.history
    results = history.get_all(RunResult)
    if not any(any(scorer_errors.iterate_scorer_errors(result)) for result in results):
        return
    round = results[-1].round
    blocking = scorer_errors.find_blocking_errors(
        history, round, candidates_finished=not history.get_decision(RunAllocation, round)
    )
    source_directory = get_source_directory(study)
    changed = find_changed_task_files(source_directory, study.task) if source_directory else []
    scorer_paths = [path for path in changed if path == CONFIG or is_scorer_file(path, study.task)]
    try:
        if _apply_scorer_fix(study, scorer_paths, retry_unchanged=bool(blocking)):
            return
    except TaskError:
        # The source directory is invalid, which matters only if the study needs the fix.
        if blocking:
            raise
    if blocking and (unapplied := list(filter(is_shared_with_runs, changed))):
        raise Stopped(
            f"The study stopped on a scorer error, and cannot apply the change to "
            f"{truncate_middle(', '.join(unapplied), 300)}, on which its stored runs depend. "
            "Undo that change and fix the scorer's own files, or start a study with another name=."
        )
    stop_reasons = [stop.reason for stop in history.get_all(Stop)]
    locations = {
        scorer_errors.get_error_location(error)
        for result, error in blocking
        if error.cause != "scorer"
        and any(scorer_errors.format_stop_reason(result, error) in text for text in stop_reasons)
    }
    if locations:
        study.ledger.append(ScorerErrorAccepted(round=round, locations=sorted(locations)))


def _apply_scorer_fix(study: Study, changed: list[str], *, retry_unchanged: bool) -> bool:
    """Return whether new scores were recorded.

    `retry_unchanged` covers a cause outside the task, such as a timeout on a busy machine.
    """
    history = study.history
    is_interrupted = _is_rescoring_pending(history)
    if not (changed or is_interrupted or retry_unchanged):
        return False
    with TemporaryDirectory(prefix=TEMP_PREFIX, dir=study.directory) as temporary_directory:
        source = staged = study.task
        if changed:
            source_copy = Path(temporary_directory, "source")
            source = freeze_task(study.config.task, study.config.task_settings, source_copy)
        if paths := find_scorer_changes(changed, study.task, source):
            staged = _copy_task(study.task, Path(temporary_directory, "staged"))
            staged = copy_scorer_files(paths, source, staged)
        elif not (is_interrupted or retry_unchanged):
            return False
        directories = get_mode(staged).run_scorer_directories
        rerun = bool(directories) and (
            is_interrupted or any(path.partition("/")[0] in directories for path in paths)
        )
        results = {
            result.key: rescore_result(study.evaluation, staged, result, rerun=rerun)
            for result in history.get_all(RunResult)
        }
        if not (
            paths
            or is_interrupted
            or _count_errors(results.values()) < _count_errors(history.get_all(RunResult))
        ):
            return False
        _check_adoptions(history, results)
        if paths:
            task_config = staged.config.model_dump(mode="json")
            environment = history.frozen.environment
            study.ledger.append(TaskRevised(paths=paths, task=task_config, environment=environment))
            copy_scorer_files(paths, source, study.task)
            study.reload_task()
    changed_results = [
        result
        for result in results.values()
        if result != history.get_required(RunResult, result.key)
    ]
    study.ledger.append(Rescoring(results=changed_results))
    return True


def _is_rescoring_pending(history: History) -> bool:
    """Return whether a process was killed between replacing the scorer and recording its scores."""
    revision, rescoring = history.get_last(TaskRevised), history.get_last(Rescoring)
    return bool(
        revision and not revision.baseline and revision.seq > (rescoring.seq if rescoring else 0)
    )


def _count_errors(results: Iterable[RunResult]) -> int:
    return sum(1 for result in results for _ in scorer_errors.iterate_scorer_errors(result))


def _copy_task(task: Task, destination: Path) -> Task:
    """Copy a frozen task. Its data directory, which may be large, is linked instead."""
    shutil.copytree(
        task.directory,
        destination,
        ignore=lambda directory, _: [DATA] if Path(directory) == task.directory else [],
    )
    if (task.directory / DATA).is_dir():
        (destination / DATA).symlink_to(task.directory / DATA)
    return Task.open(destination)


def _check_adoptions(history: History, results: dict[str, RunResult]) -> None:
    """Raise if the new `results` invalidate a baseline or reverse a gain that was adopted."""
    objective, previous = lineage.get_objective(history), None
    adopted = (adoption.output.run_key for adoption in history.get_all(Adoption))
    for run_key in (ids.BASELINE, *filter(None, adopted)):
        result, score = results[run_key], lineage.get_score(results[run_key])
        if score is None or (previous is not None and objective.compute_gain(score, previous) < 0):
            outcome = "has no score" if score is None else "is worse than the run that it replaced"
            cause = result.scorer_error.log if result.scorer_error else result.reason or ""
            raise Stopped(
                f"With the changed scorer, run {result.run} {outcome}, and later work depends on "
                f"it. The change was not applied.\n{cause}\nCorrect the scorer and rerun, or start "
                "a study with another name=, optionally with start_from= an export of this one."
            )
        previous = score
