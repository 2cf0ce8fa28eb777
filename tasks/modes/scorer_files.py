"""Identifying a task's scorer files, and replacing them in a frozen task."""

import re
import shutil
from pathlib import Path

from inforsi.tasks.format import layout
from inforsi.tasks.format.reading import to_json_bytes
from inforsi.tasks.format.task import Task
from inforsi.tasks.modes import get_mode

_LOG_FILE = re.compile(r".*\.log|nohup\.out|slurm-.*\.out")
_SCORER_KEYS = {"judge_seconds", "validator_arguments"}
_NON_SCORER_FILES = {
    layout.CONFIG,
    layout.DESCRIPTION,
    layout.REQUIREMENTS,
    layout.DRIVER,
    layout.DOCKERFILE,
    "ideas.json",
}


def is_scorer_file(path: str, task: Task) -> bool:
    """Return whether the task-relative `path` is part of the scorer. Log files are not."""
    directory, separator, _ = path.partition("/")
    if separator:
        return directory in (layout.HELD_OUT, *get_mode(task).run_scorer_directories)
    return path not in _NON_SCORER_FILES and not _LOG_FILE.fullmatch(path)


def is_shared_with_runs(path: str) -> bool:
    """Return whether both the scorer and the stored runs depend on `path`."""
    shared_files = (layout.REQUIREMENTS, layout.DOCKERFILE, layout.DRIVER, layout.CONFIG)
    return path.partition("/")[0] in (layout.DATA, layout.SUPPORT, *shared_files)


def find_scorer_changes(changed_paths: list[str], frozen: Task, source: Task) -> list[str]:
    """Return those of `changed_paths` that change the scorer."""
    paths = [path for path in changed_paths if is_scorer_file(path, frozen)]
    if any(getattr(frozen.config, key) != getattr(source.config, key) for key in _SCORER_KEYS):
        paths.append(layout.CONFIG)
    return paths


def copy_scorer_files(paths: list[str], source: Task, destination: Task) -> Task:
    """Make `paths` in `destination` match `source`, each atomically, and return the result.

    Of task.json, only the scorer's keys are copied.
    """
    temporary_path = destination.directory / ".scorer-file"
    for path in paths:
        target: Path = destination.directory / path
        if path == layout.CONFIG:
            config = destination.config.model_copy(
                update=source.config.model_dump(include=_SCORER_KEYS)
            )
            temporary_path.write_bytes(to_json_bytes(config.model_dump(mode="json", by_alias=True)))
        elif (source.directory / path).is_file():
            shutil.copy2(source.directory / path, temporary_path)
        else:
            target.unlink(missing_ok=True)
            continue
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary_path.replace(target)
    return Task.open(destination.directory)
