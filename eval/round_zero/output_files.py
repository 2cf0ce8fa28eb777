"""The files that an audit writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

AUDIT_DIRECTORY = "audit"


@contextmanager
def open_output_file(path: Path) -> Iterator[TextIO]:
    """Yield a temporary file that replaces `path` on success, so no reader sees a partial file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=path.parent) as temp_directory:
        temp_path = Path(temp_directory, path.name)
        with temp_path.open("w", encoding="utf-8", errors="replace") as file:
            yield file
        temp_path.replace(path)
