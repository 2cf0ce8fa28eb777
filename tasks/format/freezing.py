"""Freezing: creating the self-contained copy of a task that a study reads."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from inforsi.tasks.format import layout
from inforsi.tasks.format.config import TaskConfig
from inforsi.tasks.format.contract import TaskError
from inforsi.tasks.format.reading import IGNORED_NAMES, is_executable, read_text, to_json_bytes
from inforsi.tasks.format.selection import FileSelection, select_files
from inforsi.tasks.format.task import FreezeRecord, Task
from inforsi.tasks.format.writing import write_files

_BUNDLED_DIRECTORY = Path(__file__).parents[1] / "bundled"
_BUNDLED_NAME = re.compile(r"(?P<name>packing)(?P<n>[0-9]{1,9})?|thomson")
_SETTING_LINE = re.compile(rb"^([^=#\n]+= *).*?( *# task setting: (\w+))", re.MULTILINE)


def get_bundled_names() -> tuple[str, ...]:
    """Return the names to suggest to the user. Any packing<N> is a bundled name too."""
    return ("packing26", "packing300", "thomson")


def is_bundled(source: str) -> bool:
    """Return whether `source` names a bundled task. Use ./name for a directory of that name."""
    return bool(_BUNDLED_NAME.fullmatch(source))


def freeze_task(source: str, settings: Mapping[str, Any], destination: Path) -> Task:
    """Copy the task to `destination`, replacing an earlier copy. On failure, leave it unchanged."""
    directory, config, placeholders = _resolve_source(source, settings)
    layout.check_task_directory(directory, config)
    selection = select_files(directory, config)
    _check_selection(directory, config, selection)
    if destination.exists() and any(destination.iterdir()) and not layout.is_frozen(destination):
        raise TaskError(f"{destination} already contains other files.")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=destination.parent, prefix=".task-") as temporary_directory:
        staging_directory = Path(temporary_directory, "task")
        _copy_files(directory, staging_directory, selection)
        for path in get_rendered_paths(config):
            (staging_directory / path).write_bytes(
                render_file(directory, path, config, placeholders)
            )
        record = FreezeRecord(selection.omitted, TaskConfig.from_directory(directory).settings)
        (staging_directory / layout.FREEZE_RECORD).write_bytes(to_json_bytes(asdict(record)))
        if destination.exists():
            destination.rename(Path(temporary_directory, "previous"))
        staging_directory.rename(destination)
    return Task.open(destination)


def read_source_description(source: str, settings: Mapping[str, Any]) -> str:
    """Return the text that `freeze_task` would write to description.md."""
    directory, config, placeholders = _resolve_source(source, settings)
    layout.check_task_directory(directory, config)
    return render_file(directory, layout.DESCRIPTION, config, placeholders).decode()


def _resolve_source(
    source: str, settings: Mapping[str, Any]
) -> tuple[Path, TaskConfig, dict[str, str]]:
    bundled_match = _BUNDLED_NAME.fullmatch(source)
    if not bundled_match:
        directory = Path(source).expanduser()
        if not source or not directory.is_dir():
            raise TaskError(
                f"Task {source!r} is neither a directory nor a bundled task "
                f"({', '.join(get_bundled_names())}, packing<N>)."
            )
        return directory, TaskConfig.from_directory(directory).override_settings(settings), {}
    name = bundled_match["name"] or source
    size_setting = {"n": int(bundled_match["n"])} if bundled_match["n"] else {}
    config = TaskConfig.from_directory(_BUNDLED_DIRECTORY / name).override_settings(
        {**size_setting, **settings}
    )
    # Only bundled tasks may run code on the host, to derive their config from their settings.
    module = import_module(f"inforsi.tasks.bundled.{name}.configure")
    config, placeholders = module.configure_task(config)
    return _BUNDLED_DIRECTORY / name, config, placeholders


def _check_selection(directory: Path, config: TaskConfig, selection: FileSelection) -> None:
    for path, cause in selection.errors.items():
        raise TaskError(f"{directory / path} {cause}.")
    for path in config.include_files:
        if path not in {*selection.files, *selection.directories, *selection.symlinks}:
            raise TaskError(
                f"includeFiles in {directory / layout.CONFIG} names {path!r}. Expected the path, "
                "from the task's directory, of an existing top-level file, or of a file or a "
                f"non-credential directory in {'/, '.join(layout.DIRECTORIES)}/."
            )
    scripts = (layout.SCORER, layout.VALIDATOR, layout.DRIVER, layout.DOCKERFILE)
    for path in (*get_rendered_paths(config), *scripts):
        if reason := selection.omitted.get(path):
            raise TaskError(
                f"The task needs {directory / path}, but it would be left out (reason: {reason}). "
                f"Remove the cause, or add {path!r} to includeFiles in task.json."
            )


def _copy_files(directory: Path, destination: Path, selection: FileSelection) -> None:
    destination.mkdir()
    for path in selection.directories:
        (destination / path).mkdir()
    for path in selection.files:
        # Read before the copy, so that a concurrent edit leaves the source with a newer mtime.
        source_stat = (directory / path).stat()
        shutil.copyfile(directory / path, destination / path)
        if is_executable(directory / path):
            (destination / path).chmod(0o755)
        os.utime(destination / path, ns=(source_stat.st_atime_ns, source_stat.st_mtime_ns))
    write_files(destination, selection.symlinks)
    shutil.copytree(
        layout.HARNESS_SOURCE_DIRECTORY,
        destination / layout.RUNTIME,
        ignore=shutil.ignore_patterns(*IGNORED_NAMES),
        copy_function=shutil.copyfile,
    )
    (destination / layout.RUNTIME).chmod(0o755)


def get_rendered_paths(config: TaskConfig) -> tuple[str, ...]:
    """Return the paths whose frozen content comes from `render_file`."""
    entry_path = f"{layout.BASELINE}/{config.entry}"
    return layout.CONFIG, layout.DESCRIPTION, layout.REQUIREMENTS, entry_path


def render_file(
    directory: Path, path: str, config: TaskConfig, placeholders: Mapping[str, str]
) -> bytes:
    def render_setting_line(line: re.Match[bytes]) -> bytes:
        key = line[3].decode()
        if key not in config.settings:
            raise TaskError(f"{config.entry} marks a line with the unknown task setting {key!r}.")
        return line[1] + ascii(config.settings[key]).encode() + line[2]

    source_file = directory / path
    match path:
        case layout.CONFIG:
            return to_json_bytes(config.model_dump(mode="json", by_alias=True))
        case layout.DESCRIPTION:
            return layout.fill_placeholders(
                read_text(source_file), {**config.settings, **placeholders}
            ).encode()
        case layout.REQUIREMENTS:
            return read_text(source_file).encode() if source_file.exists() else b""
    return _SETTING_LINE.sub(render_setting_line, source_file.read_bytes())
