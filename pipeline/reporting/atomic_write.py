"""Atomic file replacement: a reader, even after a kill, sees the old or the new content."""

from collections.abc import Iterable
from pathlib import Path


def get_temp_path(path: Path, writer_id: str) -> Path:
    """Return one path per `writer_id`, so the next write reuses a file that a kill left."""
    return path.with_name(f".{path.name}.{writer_id}")


def write_atomically(path: Path, chunks: Iterable[str], writer_id: str) -> None:
    temp_path = get_temp_path(path, writer_id)
    try:
        with temp_path.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines(chunks)
        temp_path.replace(path)
    finally:
        temp_path.unlink(missing_ok=True)
