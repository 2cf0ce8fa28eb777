"""The file names in a task directory and in a run's working directory."""

import re
from collections.abc import Mapping
from pathlib import Path

from inforsi.tasks.format.config import TaskConfig
from inforsi.tasks.format.contract import TaskError
from inforsi.tasks.format.reading import read_text

CONFIG = "task.json"
DESCRIPTION = "description.md"
MAX_DESCRIPTION_BYTES = 2**20
REQUIREMENTS = "requirements.txt"
DOCKERFILE = "Dockerfile"
DRIVER = "driver.py"
VALIDATOR = "validate.py"
SCORER = "score.py"
PICTURE = "picture.py"

BASELINE = "baseline"
SUPPORT = "support"
DATA = "data"
HELD_OUT = "heldout"
DIRECTORIES = (BASELINE, SUPPORT, DATA, HELD_OUT)
RUNTIME = "runtime"
HARNESS_SOURCE_DIRECTORY = Path(__file__).parents[1] / "harness"
"""The installed directory that freezing copies to `RUNTIME`."""
IMPORT_RUNTIME = "harness-import"
FREEZE_RECORD = f"{RUNTIME}/freeze-record.json"

HARNESS = "harness.py"
DIAGNOSIS_HARNESS = "harness-diagnosis.py"
HARNESS_DRIVER = "harness-driver.py"
HARNESS_CONFIG = "harness-task.json"
METRICS = "metrics.json"
METRICS_SPEC = "metrics-spec.json"
BASELINE_ARTIFACT = "baseline-artifact"
VERDICT = "verdict.json"
ANSWERS = "answers"
RESERVED_NAMES = frozenset(
    {HARNESS, DIAGNOSIS_HARNESS, HARNESS_DRIVER, HARNESS_CONFIG, METRICS_SPEC, BASELINE_ARTIFACT}
)


def is_frozen(directory: Path) -> bool:
    return (directory / RUNTIME / HARNESS).is_file()


def list_top_level_files(directory: Path) -> list[Path]:
    return [path for path in sorted(directory.iterdir()) if path.is_file()]


def is_unversioned(task_path: str, config: TaskConfig) -> bool:
    """Return whether `unversionedNames` covers `task_path`, which is relative to the task.

    A run writes its outputs only at the top level, so their names match only there.
    """
    directory, *parts = task_path.split("/")
    output_names = {config.artifact, METRICS, TaskConfig.model_fields["artifact"].default}
    return directory == BASELINE and any(
        name in config.unversioned_names and (depth == 0 or name not in output_names)
        for depth, name in enumerate(parts)
    )


def fill_placeholders(text: str, values: Mapping[str, object]) -> str:
    """Replace {{key}} for each key of `values`, and leave all other braces unchanged."""
    return re.sub(r"\{\{(\w+)\}\}", lambda match: str(values.get(match[1], match[0])), text)


def check_task_directory(directory: Path, config: TaskConfig) -> None:
    required_files = {
        DESCRIPTION: "It tells the researchers what the problem is.",
        f"{BASELINE}/{config.entry}": "It is the program to improve, set by `entry` in task.json.",
    }
    for name, purpose in required_files.items():
        if not (directory / name).is_file():
            raise TaskError(f"{directory} has no {name}. {purpose}")
    if (size := (directory / DESCRIPTION).stat().st_size) > MAX_DESCRIPTION_BYTES:
        raise TaskError(
            f"{directory / DESCRIPTION} has {size:,} bytes, and the limit is "
            f"{MAX_DESCRIPTION_BYTES:,} (1 MB). It is sent with every request: shorten it, and "
            f"put data in {DATA}/."
        )
    if not read_text(directory / DESCRIPTION).strip():
        raise TaskError(f"{directory / DESCRIPTION} is empty. {required_files[DESCRIPTION]}")
    reserved_names = {*RESERVED_NAMES, *([DATA] if (directory / DATA).is_dir() else [])}
    for path in (directory / BASELINE).iterdir():
        if path.name in reserved_names:
            raise TaskError(f"The name {path.name} is reserved for the harness. Rename {path}.")
    if config.artifact in {*reserved_names, config.entry, METRICS, VERDICT}:
        raise TaskError(f"The artifact's name, {config.artifact}, is already in use. Change it.")
    if (directory / VALIDATOR).is_file() == (directory / SCORER).is_file():
        raise TaskError(f"{directory} must have exactly one of {SCORER} and {VALIDATOR}.")
