"""`doit eval_recovery`: kill and resume studies, and check that no completed work is lost.

Keys: `sandbox` (local,docker), `kills` (100 in each sandbox), `seed` (1), and `sandbox.…` settings.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Literal

from doit.exceptions import TaskFailed
from pydantic import BaseModel, ConfigDict, NonNegativeInt

from inforsi.eval.overrides import CommaSeparated, parse_overrides
from inforsi.eval.recovery import targeted_kills
from inforsi.eval.recovery.random_kills import run_random_kills
from inforsi.eval.recovery.study_process import TrialError

MAX_WRITES = 16


class RecoveryConfig(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sandbox: CommaSeparated[Literal["local", "docker"]] = ["local", "docker"]
    kills: NonNegativeInt = 100
    seed: NonNegativeInt = 1


def build_targets(overrides: Sequence[str]) -> Iterator[dict[str, Any]]:
    sandbox_overrides = [override for override in overrides if override.startswith("sandbox.")]
    config = parse_overrides(
        RecoveryConfig, [override for override in overrides if override not in sandbox_overrides]
    )
    for sandbox in dict.fromkeys(config.sandbox):
        study_overrides = [f"sandbox={sandbox}", *sandbox_overrides]
        for trial in targeted_kills.TRIALS:
            yield _build_target(
                f"{sandbox}-{trial.__name__}", trial.__doc__, partial(trial, study_overrides)
            )
        random_trial = partial(
            _run_random_trial, sandbox, study_overrides, config.kills, config.seed
        )
        yield _build_target(
            f"{sandbox}-random", "Kill complete studies at random times", random_trial
        )


def _run_random_trial(
    sandbox: str, study_overrides: Sequence[str], kill_count: int, seed: int
) -> list[str]:
    def print_progress(line: str) -> None:
        print(f"{sandbox}: {line}", flush=True)

    statistics = run_random_kills(study_overrides, kill_count, seed, MAX_WRITES, print_progress)
    for line in statistics.format_lines():
        print_progress(line)
    return statistics.violations


def _build_target(name: str, doc: str | None, trial: Callable[[], Iterable[str]]) -> dict[str, Any]:
    def run_trial() -> object:
        try:
            violations = list(trial())
        except (TrialError, OSError) as error:
            violations = [str(error)]
        if violations:
            return TaskFailed("\n".join(violations))
        print(f"{name}: passed", flush=True)
        return None

    return {"name": name, "doc": doc, "actions": [run_trial], "uptodate": [False]}
