"""Comparing a task's source directory with its frozen copy."""

import filecmp
import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from inforsi.tasks.format import layout
from inforsi.tasks.format.config import TaskConfig
from inforsi.tasks.format.contract import TaskError
from inforsi.tasks.format.freezing import get_rendered_paths, render_file
from inforsi.tasks.format.reading import is_executable, iter_files, read_symlink
from inforsi.tasks.format.selection import select_files
from inforsi.tasks.format.task import Task


def find_changed_task_files(source: Path, frozen_task: Task) -> list[str]:
    """Return the sorted relative paths that were added, removed or changed since freezing.

    Returns [] if `source` is gone. A file that is now unreadable or invalid counts as changed.
    """
    frozen_directory, changed_paths = frozen_task.directory, set()
    try:
        config = TaskConfig.from_directory(source)
        is_config_changed = _is_config_changed(config, frozen_task)
    except (TaskError, OSError):
        config, is_config_changed = frozen_task.config, True
    if is_config_changed:
        changed_paths.add(layout.CONFIG)
    try:
        selection = select_files(
            source,
            config,
            partial(_is_same_data, source, frozen_directory),
            # Version 0.1.0 froze every symlink as a copy of its target.
            keep_symlinks=frozen_task.freeze_record is not None,
        )
    except OSError:
        return []
    frozen_files = [path for path in frozen_directory.iterdir() if path.is_file()]
    for name in layout.DIRECTORIES:
        frozen_files += iter_files(frozen_directory / name)
    frozen_paths = {path.relative_to(frozen_directory).as_posix() for path in frozen_files}
    # Freezing writes an empty requirements.txt for a task that has none.
    source_paths = {*selection.files, *selection.symlinks, layout.REQUIREMENTS}
    removed_paths = frozen_paths - source_paths
    if frozen_task.freeze_record is None:
        # The copy predates file selection, so it holds files that are now omitted.
        removed_paths = {path for path in removed_paths if not os.path.lexists(source / path)}
    changed_paths |= {*selection.errors, *removed_paths, *(source_paths - frozen_paths)}
    for path in (source_paths & frozen_paths) - {layout.CONFIG}:
        frozen_path = frozen_directory / path
        frozen_target = read_symlink(frozen_path) if frozen_path.is_symlink() else None
        if selection.symlinks.get(path) != frozen_target or (
            frozen_target is None and _is_file_changed(source, path, frozen_task)
        ):
            changed_paths.add(path)
    return sorted(changed_paths)


def _is_config_changed(config: TaskConfig, frozen_task: Task) -> bool:
    """Compare the default settings separately, as the frozen config has the study's overrides."""
    frozen_config, record = frozen_task.config, frozen_task.freeze_record
    update: dict[str, object] = {"settings": frozen_config.settings}
    return config.model_copy(update=update) != frozen_config or (
        record is not None and record.default_settings != config.settings
    )


def _is_file_changed(source: Path, relative_path: str, frozen_task: Task) -> bool:
    source_file, frozen_file = source / relative_path, frozen_task.directory / relative_path
    try:
        has_modes = frozen_task.freeze_record is not None and source_file.exists()
        if has_modes and is_executable(source_file) != is_executable(frozen_file):
            return True
        if relative_path in get_rendered_paths(frozen_task.config):
            content = render_file(source, relative_path, frozen_task.config, {})
            return content != frozen_file.read_bytes()
        if _is_same_data(source, frozen_task.directory, relative_path):
            return False
        source_stat = source_file.stat()
        # filecmp caches results by size and mtime, which an edit may leave the same.
        filecmp.clear_cache()
        if not filecmp.cmp(source_file, frozen_file, shallow=False):
            return True
    except (TaskError, OSError):
        return True
    # After `touch`, this lets the next comparison skip reading the file again.
    with suppress(OSError):
        os.utime(frozen_file, ns=(source_stat.st_atime_ns, source_stat.st_mtime_ns))
    return False


def _is_same_data(source: Path, frozen_directory: Path, relative_path: str) -> bool:
    """Return whether a file in data/ or heldout/ has the size and mtime of its frozen copy."""
    if relative_path.partition("/")[0] not in (layout.DATA, layout.HELD_OUT):
        return False
    try:
        current, frozen = (source / relative_path).stat(), (frozen_directory / relative_path).stat()
    except OSError:
        return False
    return (current.st_size, current.st_mtime_ns) == (frozen.st_size, frozen.st_mtime_ns)
