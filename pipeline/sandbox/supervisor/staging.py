"""Create a job's files and symlinks in its working directory."""

from __future__ import annotations

import stat
from pathlib import Path


def copy_files(source: Path, target: Path) -> None:
    for path in source.glob("*"):
        if path.is_dir():
            (target / path.name).mkdir(exist_ok=True)
            copy_files(path, target / path.name)
        else:
            (target / path.name).write_bytes(path.read_bytes())
            if path.stat().st_mode & stat.S_IXUSR:
                (target / path.name).chmod(0o755)


def create_symlinks(directory: Path, symlinks: dict[str, str]) -> None:
    """Create each symlink. Call this after writing the files, so that no write follows a link."""
    for name in symlinks:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
    for name, target in symlinks.items():
        (directory / name).symlink_to(target)
