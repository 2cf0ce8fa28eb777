"""Reading the files of a task, with errors that name the file and the cause."""

import json
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from inforsi.tasks.format.contract import ExecutableContent, SymlinkContent, TaskError

IGNORED_NAMES = frozenset({"__pycache__", ".git", ".DS_Store", ".ipynb_checkpoints", "Thumbs.db"})
MAX_PROGRAM_BYTES = 32 * 2**20


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TaskError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None


def read_json(path: Path) -> Any:
    def reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        json_object: dict[str, Any] = {}
        for key, value in pairs:
            if key in json_object:
                raise TaskError(f"{path} contains the key {key!r} twice.")
            json_object[key] = value
        return json_object

    try:
        return json.loads(path.read_bytes(), object_pairs_hook=reject_duplicate_keys)
    except UnicodeDecodeError as error:
        raise TaskError(f"{path} is not UTF-8 text ({error.reason}). Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise TaskError(f"{path} is not valid JSON: {error}") from None


def iter_files(directory: Path) -> Iterator[Path]:
    """Yield the files and symlinks under `directory`, without following symlinks."""
    for path in sorted(directory.iterdir()) if directory.is_dir() else ():
        if path.name in IGNORED_NAMES:
            continue
        if path.is_dir() and not path.is_symlink():
            yield from iter_files(path)
        else:
            yield path


def read_tree(directory: Path, *, keep_symlinks: bool = False) -> dict[str, bytes]:
    """Read all files. With `keep_symlinks`, a symlink is read as `SymlinkContent`."""
    paths = list(iter_files(directory))
    if (
        sum(path.stat(follow_symlinks=not keep_symlinks).st_size for path in paths)
        > MAX_PROGRAM_BYTES
    ):
        raise TaskError(
            f"{directory} contains more than {MAX_PROGRAM_BYTES // 2**20} MB. "
            "Large files belong in the task's data directory."
        )
    return {
        path.relative_to(directory).as_posix(): (
            read_symlink(path) if keep_symlinks and path.is_symlink() else read_content(path)
        )
        for path in paths
    }


def read_symlink(path: Path) -> SymlinkContent:
    # Path.readlink would normalize the target, so that it differs from the one in git.
    return SymlinkContent(os.readlink(os.fsencode(path)))  # noqa: PTH115


def read_content(path: Path) -> bytes:
    """Return the file's bytes, as `ExecutableContent` if its owner may execute it."""
    content = path.read_bytes()
    return ExecutableContent(content) if is_executable(path) else content


def is_executable(path: Path) -> bool:
    return bool(path.stat().st_mode & stat.S_IXUSR)


def to_json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


def format_validation_error(error: ValidationError) -> str:
    def format_detail(detail: Any) -> str:
        location = ".".join(map(str, detail["loc"]))
        if detail["type"] == "extra_forbidden":
            return f"unknown key {location!r}"
        message = detail["msg"].removeprefix("Value error, ")
        return f"{location}: {message}" if location else str(message)

    return "; ".join(map(format_detail, error.errors()))
