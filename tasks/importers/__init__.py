"""Converts a problem pack, an OpenEvolve example or a ShinkaEvolve example to a task."""

from pathlib import Path

from inforsi.tasks.format.contract import TaskError
from inforsi.tasks.format.writing import write_new_directory
from inforsi.tasks.importers import openevolve, pack, shinka
from inforsi.tasks.importers.conversion import SourceTask, build_task_files


def import_task(
    source: Path, destination: Path, config_path: Path | None = None, in_process: bool = False
) -> list[str]:
    """Write the task without executing any of `source`'s code, and return notes for the user."""
    source_task = _read_source_task(source, config_path)
    files = build_task_files(source_task, in_process)
    write_new_directory(destination, files)
    return source_task.notes


def _read_source_task(source: Path, config_path: Path | None) -> SourceTask:
    if source.is_file():
        if source.suffix.lower() in (".py", ".yaml", ".yml"):
            raise TaskError(f"{source} is one file of an example. Specify its directory.")
        return pack.read_source_task(source)
    if not source.is_dir():
        raise TaskError(f"{source} does not exist.")
    if (source / openevolve.EVALUATOR).is_file():
        return openevolve.read_source_task(source, config_path)
    if (source / shinka.EVALUATOR).is_file():
        return shinka.read_source_task(source, config_path)
    raise TaskError(
        f"{source} has neither OpenEvolve's {openevolve.EVALUATOR} nor ShinkaEvolve's "
        f"{shinka.EVALUATOR}, and is not a problem pack (a JSON file)."
    )
