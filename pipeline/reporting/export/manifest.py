"""export.json, which distinguishes the program's files from the rest of an export."""

from pathlib import Path

from pydantic import BaseModel, ValidationError

from inforsi.pipeline.core.errors import Stopped
from inforsi.tasks import Files
from inforsi.tasks.format.reading import read_content, read_symlink

MANIFEST_FILENAME = "export.json"


class Manifest(BaseModel):
    study: str
    run: str
    score: float
    seed: int
    command: str
    program: list[str]
    """Paths relative to `program_directory`."""
    program_directory: str = "."
    rerun_output: str | None = None
    """The file that `command` writes, relative to the export."""


def read_exported_program(export_directory: str) -> Files:
    root = Path(export_directory).expanduser().resolve()
    try:
        manifest = Manifest.model_validate_json(
            (root / MANIFEST_FILENAME).read_text(encoding="utf-8-sig")
        )
    except (OSError, ValidationError, UnicodeDecodeError):
        raise Stopped(
            f"start_from={export_directory} has no readable {MANIFEST_FILENAME}. "
            "Pass a directory that `inforsi export` wrote."
        ) from None
    directory = (root / manifest.program_directory).resolve()
    program: dict[str, bytes] = {}
    for name in manifest.program:
        path = (directory / name).parent.resolve() / Path(name).name
        is_inside = directory.is_relative_to(root) and all(
            one.is_relative_to(directory) for one in (path, path.resolve())
        )
        is_link = is_inside and path.is_symlink() and not path.readlink().is_absolute()
        if not (is_link or (is_inside and path.is_file())):
            raise Stopped(f"start_from={export_directory} lists {name}, which is not a file in it.")
        content = read_symlink(path) if is_link else read_content(path)
        program[path.relative_to(directory).as_posix()] = content
    return program
