"""Runs both solvers on each case and seed, and reports the medians."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from inforsi import Stopped
from inforsi.eval.overrides import CommaSeparated, parse_overrides
from inforsi.eval.solver_bench import scipy_packing, scipy_thomson

INFORSI_ARGUMENTS = ("-c", "from inforsi.cli import main; main()", "solve")
SCIPY_ARGUMENTS = ("-m", "inforsi.eval.solver_bench.baseline")
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"
)


@dataclass(frozen=True)
class Case:
    problem: str
    n: int
    target: float
    """The best known value, relaxed by the tolerance within which it counts as reached."""
    seconds: float

    def is_reached(self, artifact: dict[str, Any]) -> bool:
        """Score `artifact` identically for both solvers, and compare it with the target."""
        if self.problem == "packing":
            radii = scipy_packing.shrink_radii(
                *map(np.array, (artifact["centers"], artifact["radii"]))
            )
            return bool(radii.sum() >= self.target)
        energy, _ = scipy_thomson.compute_energy_and_gradient(
            np.ravel(artifact["points"][str(self.n)])
        )
        return energy <= self.target


CASES = {
    "packing26": Case("packing", 26, 2.635983084919 - 1e-9, 25),
    "thomson47": Case("thomson", 47, 927.0592706 + 1e-6, 4),
    "thomson88": Case("thomson", 88, 3416.7201967 + 1e-6, 4),
    "thomson122": Case("thomson", 122, 6698.3744992 + 1e-6, 4),
}


class BenchmarkOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    cases: CommaSeparated[str] = list(CASES)
    seeds: int = Field(default=5, ge=1)
    seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """The time limit per trial. Overrides each case's `seconds`."""


def parse_options(arguments: list[str]) -> BenchmarkOptions:
    options = parse_overrides(BenchmarkOptions, arguments)
    if unknown_cases := [name for name in options.cases if name not in CASES]:
        raise Stopped(f"Unknown case {unknown_cases[0]!r}. Valid cases: {', '.join(CASES)}.")
    return options


def run_trial(
    solver_arguments: tuple[str, ...], case: Case, seed: int, seconds: float
) -> float | None:
    """Return the CPU seconds to the target in a new process, or None if it was not reached."""
    with TemporaryDirectory() as directory:
        output_path = Path(directory, "result.json")
        solver_options = {
            "n": case.n,
            "seconds": seconds,
            "seed": seed,
            "target": case.target,
            "out": output_path,
        }
        flags = (f"--{name}={value}" for name, value in solver_options.items())
        process = subprocess.run(
            [sys.executable, *solver_arguments, case.problem, *flags],
            env=os.environ | SINGLE_THREAD_ENVIRONMENT,
            capture_output=True,
            text=True,
        )
        if process.returncode:
            raise Stopped(f"A {case.problem} solver failed:\n{process.stderr}")
        result = json.loads(output_path.read_bytes())
    return result["search_seconds"] if case.is_reached(result) else None


def format_row(
    name: str, inforsi_times: list[float | None], scipy_times: list[float | None], time_limit: float
) -> str:
    """Count a failed trial as `time_limit`, and mark a median that depends on one as a bound."""
    cells, medians, is_censored = [name], [], []
    for times in (inforsi_times, scipy_times):
        success_count = sum(time is not None for time in times)
        medians.append(median(time_limit if time is None else time for time in times))
        is_censored.append(2 * success_count <= len(times))
        cells += [f"{'>' * is_censored[-1]}{medians[-1]:.3g}", f"{success_count}/{len(times)}"]
    ratio = f"{'<' * is_censored[0]}{'>' * is_censored[1]}{medians[1] / medians[0]:.3g}"
    return f"| {' | '.join([*cells, 'unknown' if all(is_censored) else ratio])} |"


def compare_solvers(options: BenchmarkOptions) -> Iterator[str]:
    """Yield the lines of a Markdown table as the trials complete."""
    yield f"Median CPU seconds to the best known value, on seeds 1 to {options.seeds}:\n"
    yield "| Case | inforsi | Reached | scipy | Reached | scipy / inforsi |"
    yield "|---" * 6 + "|"
    for name in options.cases:
        case = CASES[name]
        time_limit = options.seconds or case.seconds
        inforsi_times, scipy_times = [], []
        for seed in range(1, options.seeds + 1):
            inforsi_times.append(run_trial(INFORSI_ARGUMENTS, case, seed, time_limit))
            scipy_times.append(run_trial(SCIPY_ARGUMENTS, case, seed, time_limit))
        yield format_row(name, inforsi_times, scipy_times, time_limit)
