"""The files that a sandbox stages for a job, and their paths."""

import json
import os
import posixpath
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

from inforsi.pipeline.sandbox import supervisor
from inforsi.pipeline.sandbox.contract import JobStartError
from inforsi.tasks import Command, Files, SymlinkContent, get_deterministic_environment

# Paths inside a confined job, the same in both sandboxes.
SUPERVISOR_DIRECTORY = "/sandbox/supervisor"
WORK_DIRECTORY = "/sandbox/work"
WRITABLE_DIRECTORIES = (WORK_DIRECTORY, "/tmp", "/dev/shm")
# Larger than the disk limit, so that the supervisor can observe the limit being exceeded.
FILE_SYSTEM_BYTES = supervisor.MAX_DISK_BYTES + supervisor.MB

SUPERVISOR_ARGUMENTS = ("-B", "-E", "-S", "-m", supervisor.__name__)


@dataclass(frozen=True)
class Layout:
    supervisor_files: Files
    """The supervisor's directory: its code, the job spec, and the job's writable files."""
    read_only_files: Files
    """The regular files under `read_only_names`, relative to the working directory."""
    read_only_symlinks: dict[str, str]
    """The target of each symlink under `read_only_names`. The supervisor creates the others."""
    read_only_names: frozenset[str]
    """Read-only top-level entries of the working directory. A directory that contains a read-only
    path is entirely read-only, or the job could rename and replace it."""


def build_layout(
    command: Command,
    work_directory: str = WORK_DIRECTORY,
    writable_directories: Sequence[str] = WRITABLE_DIRECTORIES,
) -> Layout:
    _validate_command(command)
    read_only_names = frozenset(
        _get_top_level_name(path) for path in (*command.read_only, *command.mounts)
    )
    files = _merge_files(command)
    read_only_paths = {path for path in files if _get_top_level_name(path) in read_only_names}
    read_only_files, read_only_symlinks = _split_symlinks(files, read_only_paths)
    writable_files, writable_symlinks = _split_symlinks(files, files.keys() - read_only_paths)
    _validate_read_only_symlinks(read_only_symlinks)
    spec = {
        "argv": command.argv[1:],
        "env": _build_environment(command, temp_directory=writable_directories[1]),
        "outputs": command.outputs,
        "sealed": {path: len(files[path]) for path in sorted(read_only_paths)},
        "symlinks": writable_symlinks,
        "work": work_directory,
        "writable": writable_directories,
        **command.limits.model_dump(),
    }
    supervisor_files = {
        **_read_supervisor_code(),
        supervisor.SPEC_FILE: json.dumps(spec).encode(),
        **{f"{supervisor.FILES_DIRECTORY}/{path}": files[path] for path in writable_files},
    }
    return Layout(supervisor_files, read_only_files, read_only_symlinks, read_only_names)


def _merge_files(command: Command) -> Files:
    """Return `files` and `read_only`, without the paths that the task's own paths shadow."""
    files = {
        path: content
        for path, content in {**command.files, **command.read_only}.items()
        if not any(f"{path}/".startswith(f"{mount}/") for mount in command.mounts)
    }
    symlink_paths = {path for path in files if isinstance(files[path], SymlinkContent)}
    # A directory takes precedence over a symlink at its path, so no write goes through a symlink.
    for path in symlink_paths & _get_ancestors([*files, *command.mounts]):
        del files[path]
    return files


def _get_ancestors(paths: Iterable[str]) -> set[str]:
    return {str(parent) for path in paths for parent in PurePosixPath(path).parents}


def _split_symlinks(files: Files, paths: Iterable[str]) -> tuple[Files, dict[str, str]]:
    """Return the regular files among `paths`, and the target of each symlink among them."""
    regular_files, symlinks = {}, {}
    for path in sorted(paths):
        if isinstance(files[path], SymlinkContent):
            symlinks[path] = os.fsdecode(files[path])
        else:
            regular_files[path] = files[path]
    return regular_files, symlinks


def _get_top_level_name(path: str) -> str:
    return path.partition("/")[0]


def _validate_command(command: Command) -> None:
    if command.argv[:1] != ("python",):
        raise ValueError(f"command.argv must start with 'python', not {command.argv[:1]}")
    for path in (*command.files, *command.read_only, *command.mounts, *command.outputs):
        if {"", ".", ".."} & set(path.split("/")) or "\0" in path:
            raise ValueError(
                f"{path!r} is not a normalized relative path inside the working directory"
            )
    for directory in command.mounts.values():
        if not directory.is_dir():
            raise JobStartError(
                f"The task's data directory {directory} is missing. Restore it and rerun."
            )


def _validate_read_only_symlinks(symlinks: dict[str, str]) -> None:
    """Reject in every sandbox the symlinks that Docker rejects in an uploaded archive."""
    for path, target in symlinks.items():
        resolved = posixpath.normpath(f"{WORK_DIRECTORY}/{posixpath.dirname(path)}/{target}")
        if not PurePosixPath(resolved).is_relative_to(WORK_DIRECTORY):
            raise JobStartError(
                f"The read-only symlink {path} points to {target}, outside the working directory. "
                "Remove it, or replace it with a copy of its target."
            )


def _build_environment(command: Command, temp_directory: str) -> dict[str, str]:
    return {
        "HOME": temp_directory,
        "TMPDIR": temp_directory,
        # Unbuffered, so that no output is lost when the job is killed at a limit.
        "PYTHONUNBUFFERED": "1",
        "PYTHONDONTWRITEBYTECODE": "1",
        **get_deterministic_environment(command.limits),
        **command.env,
    }


@cache
def _read_supervisor_code() -> Files:
    directory = Path(supervisor.__file__).parent
    package = supervisor.__name__.replace(".", "/")
    return {f"{package}/{path.name}": path.read_bytes() for path in directory.glob("*.py")}
