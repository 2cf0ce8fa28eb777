"""Reading another tool's example directory."""

from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import yaml

from inforsi.tasks.format.contract import TaskError
from inforsi.tasks.format.credentials import is_credential_file
from inforsi.tasks.format.reading import IGNORED_NAMES, MAX_PROGRAM_BYTES, read_content, read_text

_OUTPUT_PATTERNS = (
    "openevolve_output*",
    "best_program*",
    "results",
    "results_*",
    "*.ipynb",
    "venv",
)
_RESULT_FILES = ("metrics.json", "correct.json", "evaluation.json")
_SEARCH_SECTIONS = ("llm", "evo_config")


def find_entry(directory: Path, *stems: str) -> str:
    matches = sorted(path.name for stem in stems for path in directory.glob(f"{stem}.*"))
    for name in matches:
        if name.endswith(".py"):
            return name
    if matches:
        raise TaskError(f"{directory / matches[0]} is not Python, and only Python can be imported.")
    raise TaskError(f"{directory} has no {stems[0]}.py, the program to start from.")


def read_example_files(directory: Path) -> tuple[dict[str, bytes], list[str]]:
    """Return the files to import, and a note that names the omitted credential files, if any.

    Also omits hidden files, links, earlier results, and model settings, which contain API keys.
    """
    credential_paths = []
    files: dict[str, bytes] = {}
    total_bytes = 0
    pending_paths = list(directory.iterdir())
    while pending_paths:
        path = pending_paths.pop()
        is_output = any(fnmatch(path.name, pattern) for pattern in _OUTPUT_PATTERNS)
        is_output = is_output or (path.parent == directory and path.name in _RESULT_FILES)
        is_hidden = path.name.startswith(".") and not is_credential_file(path, directory)
        if is_output or is_hidden or path.name in IGNORED_NAMES or path.is_symlink():
            continue
        if is_credential_file(path, directory):
            credential_paths.append(path.relative_to(directory).as_posix())
        elif path.is_dir():
            pending_paths += path.iterdir()
        elif path.is_file():
            if (total_bytes := total_bytes + path.stat().st_size) > MAX_PROGRAM_BYTES:
                raise TaskError(
                    f"{directory} contains more than {MAX_PROGRAM_BYTES // 2**20} MB. "
                    "Import it without its large files, then put those in the task's data/."
                )
            files[path.relative_to(directory).as_posix()] = _read_sanitized_content(path)
    note = f"Credential files were not imported: {', '.join(sorted(credential_paths))}."
    return dict(sorted(files.items())), [note] if credential_paths else []


def _read_sanitized_content(path: Path) -> bytes:
    if path.suffix in (".yaml", ".yml"):
        config = _load_yaml(path)
        if isinstance(config, dict) and config.keys() & _SEARCH_SECTIONS:
            other_sections = {
                key: value for key, value in config.items() if key not in _SEARCH_SECTIONS
            }
            return yaml.safe_dump(other_sections, allow_unicode=True).encode()
    return read_content(path)


def _load_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise TaskError(f"{path} is not valid YAML: {error}") from None


def read_config(path: Path) -> dict[str, Any]:
    config = _load_yaml(path) or {}
    if not isinstance(config, dict):
        raise TaskError(f"{path} must contain a mapping of settings.")
    return config


def read_requirements(directory: Path) -> str:
    path = directory / "requirements.txt"
    return read_text(path) if path.is_file() else ""


def read_readme(directory: Path) -> str:
    path = directory / "README.md"
    return read_text(path) if path.is_file() else ""
