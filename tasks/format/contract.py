"""The types that the pipeline and a task exchange."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue
from pydantic.alias_generators import to_camel

Files = Mapping[str, bytes]
"""A program: relative POSIX paths and their contents."""


class ExecutableContent(bytes):
    """The content of a file in `Files` whose executable bit is set."""


class SymlinkContent(bytes):
    """The relative target of a symbolic link in `Files`."""


def find_changed_paths(before: Files, after: Files) -> list[str]:
    """Return the paths that were added or removed, or whose content or mode differs."""

    def is_changed(old: bytes | None, new: bytes | None) -> bool:
        return type(old) is not type(new) or old != new

    return sorted(
        path for path in {*before, *after} if is_changed(before.get(path), after.get(path))
    )


_CPU_COUNT_VARIABLES = (
    "PYTHON_CPU_COUNT",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


class TaskError(Exception):
    """A task or one of its files is invalid. The message names the cause."""


class Limits(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, alias_generator=to_camel, populate_by_name=True
    )

    seconds: float = Field(gt=0, allow_inf_nan=False)
    cpus: int = Field(default=1, ge=1)
    memory_mb: int = Field(default=2048, ge=32)


def get_deterministic_environment(limits: Limits) -> dict[str, str]:
    """Return the environment variables that make a program's behaviour host-independent."""
    # Sets of strings iterate in hash order, so a run is reproducible only with a fixed hash seed.
    fixed = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "PYTHONINTMAXSTRDIGITS": "0"}
    return fixed | dict.fromkeys(_CPU_COUNT_VARIABLES, str(limits.cpus))


@dataclass(frozen=True)
class Command:
    """One program to run in a sandbox. All paths are relative to its working directory."""

    argv: tuple[str, ...]
    """Starts with "python", which stands for the sandbox's interpreter."""
    files: Files
    limits: Limits
    outputs: tuple[str, ...] = ()
    """Files to collect after it exits, whatever its exit status."""
    env: Mapping[str, str] = field(default_factory=dict)
    read_only: Files = field(default_factory=dict)
    """Small files that it can read, but not modify or replace."""
    mounts: Mapping[str, Path] = field(default_factory=dict)
    """Host directories to mount read-only."""

    def __post_init__(self) -> None:
        """Drop input files at the paths in `outputs`, so that only this job can produce them."""
        for name in ("files", "read_only"):
            inputs: Files = getattr(self, name)
            filtered = {path: data for path, data in inputs.items() if path not in self.outputs}
            object.__setattr__(self, name, filtered)


@dataclass(frozen=True)
class ScorerFailure:
    """The scorer neither accepted nor rejected an answer."""

    log: str
    """Visible only to the user, as it may quote held-out data."""
    is_scorer_bug: bool
    """True if the answer cannot be the cause."""


@dataclass(frozen=True)
class Verdict:
    valid: bool
    score: float | None
    reason: str | None
    details: Mapping[str, JsonValue] = field(default_factory=dict)
    """Additional metrics and feedback, which members may see."""
    private: Mapping[str, JsonValue] = field(default_factory=dict)
    """Metrics that only the user may see."""
    repaired: str | None = None
    """The artifact's text as scored, if the validator repaired it."""
    failure: ScorerFailure | None = None


@dataclass(frozen=True)
class ExperimentOutput:
    """The state and output paths of one experiment of a diagnostic run."""

    id: str
    state: Literal["finished", "crashed", "timeout", "not_reached"]
    seconds: float | None
    artifact: Path
    metrics: Path
