"""The schema of task.json: a task's metric, limits, edit rules and file names."""

import re
import reprlib
import unicodedata
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat, JsonValue, ValidationError

from inforsi.tasks.format.contract import Limits, TaskError
from inforsi.tasks.format.reading import format_validation_error, read_json, to_json_bytes


def _create_pattern_validator(pattern: str, expected: str) -> AfterValidator:
    def validate_value(value: str) -> str:
        # Python's \w lacks the combining marks that Hindi and decomposed accents are written with.
        letters = "".join(char for char in value if not unicodedata.category(char).startswith("M"))
        if not re.fullmatch(pattern, letters):
            raise ValueError(f"expected {expected}, not {reprlib.repr(value)}")
        return value

    return AfterValidator(validate_value)


def _normalize_included_path(value: str) -> str:
    path = PurePosixPath(value)
    if not path.parts or path.is_absolute() or ".." in path.parts:
        raise ValueError(
            f"expected a path inside the task's directory, such as 'baseline/.env', not {value!r}"
        )
    if ".git" in (part.lower() for part in path.parts):
        raise ValueError(f"{value!r} cannot be included, as git cannot store a path with .git")
    return path.as_posix()


_NAME_CHARACTERS = "of letters, digits, spaces, '_', '-' and '.', with no directory"
EntryName = Annotated[
    str,
    _create_pattern_validator(
        r"\w[\w. -]*\.py",
        f"the name of a .py file directly in baseline/, such as 'initial.py' ({_NAME_CHARACTERS})",
    ),
]
FileName = Annotated[
    str,
    _create_pattern_validator(
        r"\w[\w. -]*", f"a file name such as 'solution.json' ({_NAME_CHARACTERS})"
    ),
]
Identifier = Annotated[
    str,
    _create_pattern_validator(
        r"[^\W\d]\w*", "a Python identifier (letters, digits and '_', with no leading digit)"
    ),
]
IncludedPath = Annotated[str, AfterValidator(_normalize_included_path)]
Seconds = Annotated[FiniteFloat, Field(gt=0)]


class TaskConfig(BaseModel):
    model_config = Limits.model_config

    name: str = Field(min_length=1)
    direction: Literal["maximize", "minimize"]
    limits: Limits
    metric: str = Field(default="score", min_length=1)
    min_gain: FiniteFloat = Field(default=0.0, ge=0)
    prefer_simpler: bool = False
    record: FiniteFloat | None = None
    entry: EntryName = "initial.py"
    function: Identifier | None = "solve"
    """The function that the entry file must define. None if only the driver knows it."""
    artifact: FileName = "solution.json"
    protected_files: tuple[str, ...] = ()
    editable_files: tuple[str, ...] | None = None
    """The only files that may be added, changed or removed. None allows any unprotected file."""
    unversioned_names: tuple[str, ...] = ("__pycache__", ".git", "solution.json", "metrics.json")
    include_files: tuple[IncludedPath, ...] = ()
    """Paths that are frozen although git ignores them. A credential must be named exactly."""
    enforce_blocks: bool = False
    """Whether changes must stay between the baseline's EVOLVE-BLOCK markers."""
    metrics_variable: Identifier | None = None
    """A module-level dict that the harness saves as metrics.json, for code that opens no files."""
    validator_arguments: tuple[str, ...] = ()
    judge_seconds: Seconds = 60
    smoke_seconds: Seconds | None = None
    diagnostics: bool = True
    public_artifact: bool = True
    """Whether members may read a run's artifact."""
    isolated: bool = True
    """Whether the candidate runs in a separate process from the code that scores it."""
    catalogue: Identifier | None = None
    settings: dict[str, JsonValue] = Field(default_factory=dict)

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        path = directory / "task.json"
        if not path.is_file():
            raise TaskError(
                f"{directory} has no task.json. `inforsi task new` writes a task, and "
                "`inforsi task import` converts one from another tool."
            )
        content = read_json(path)
        if not isinstance(content, dict):
            raise TaskError(f"{path} must contain one JSON object.")
        try:
            config_json = to_json_bytes({"name": directory.resolve().name} | content)
            return cls.model_validate_json(config_json, strict=True)
        except ValidationError as error:
            raise TaskError(f"{path}: {format_validation_error(error)}.") from None

    def override_settings(self, settings: Mapping[str, JsonValue]) -> Self:
        for key, value in settings.items():
            if key not in self.settings:
                valid_keys = ", ".join(self.settings) or "none"
                raise TaskError(
                    f"Task {self.name} has no setting {key!r}. Its settings: {valid_keys}."
                )
            default = self.settings[key]
            if default is not None and _describe_type(value) != _describe_type(default):
                raise TaskError(
                    f"Setting {key!r} of task {self.name} must be {_describe_type(default)}, "
                    f"such as {default!r}, not {value!r}."
                )
        return self.model_copy(update={"settings": {**self.settings, **settings}})


def _describe_type(value: object) -> str:
    descriptions = {
        bool: "true or false",
        int: "a number",
        float: "a number",
        str: "text",
        list: "a list",
    }
    return descriptions.get(type(value), type(value).__name__)
