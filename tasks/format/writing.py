"""Writing files to a directory, such as a task for the user to edit."""

import os
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

from inforsi.tasks.format.contract import ExecutableContent, Files, SymlinkContent, TaskError
from inforsi.tasks.format.reading import read_tree


def write_template_task(destination: Path) -> list[str]:
    """Write a small working task, and return the names of its files."""
    files = read_tree(Path(__file__).parents[1] / "bundled" / "template")
    write_new_directory(destination, files)
    return list(files)


def write_new_directory(destination: Path, files: Files) -> None:
    """Write all of `files` or none. Raise if `destination` exists and is not empty."""
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise TaskError(f"{destination} is already in use. Specify a new or empty directory.")
    destination.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=destination) as temporary_directory:
        write_files(Path(temporary_directory), files)
        for path in list(Path(temporary_directory).iterdir()):
            path.rename(destination / path.name)


def write_files(directory: Path, files: Files) -> None:
    """Write `files` under `directory`, replacing existing files and never following a symlink."""
    for name, content in files.items():
        path = directory / name
        for parent in PurePosixPath(name).parents[:-1]:
            if (directory / parent).is_symlink():
                raise TaskError(f"Cannot write {path}, as {parent} is a symlink.")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink() or isinstance(content, SymlinkContent):
            path.unlink(missing_ok=True)
        if isinstance(content, SymlinkContent):
            path.symlink_to(os.fsdecode(content))
        else:
            path.write_bytes(content)
        if isinstance(content, ExecutableContent):
            path.chmod(0o755)
