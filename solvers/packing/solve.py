"""The complete solver, on one core and with a CPU time limit."""

import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .finish import finish_strictly
from .geometry import Packing, sum_radii
from .optimizer import AnnealingSchedule, LocalOptimizer
from .search import METHODS, Search
from .starts import scattered

Result = dict[str, Any]

FINISHING_FRACTION = 0.04
"""Most early incumbents are soon replaced, so finishing gets only this fraction of the time."""
ESTIMATE_ERROR = 1e-7


def solve(
    n: int,
    seconds: float,
    seed: int,
    target: float | None,
    on_best: Callable[[Result], None],
    should_stop: Callable[[], bool],
) -> Result:
    """Search until `seconds` of CPU time elapse, `target` is reached or `should_stop()` is true.

    Return the task's artifact with `score` and `search_seconds`. `on_best` receives the same for
    each improvement, at least once. Every packing is feasible at tolerance 0.
    """
    if n < 1:
        raise ValueError(f"A packing needs at least one circle; got n={n}.")
    _compile_kernel()
    rng = np.random.default_rng(seed)
    search = Search(n, METHODS, rng)
    incumbent = _Incumbent(search.optimizer, on_best)
    target_score = math.inf if target is None else target
    unfinished, estimate = None, -math.inf
    for packing in search.run_trials(scattered(n, rng)):
        if packing.score > estimate:
            unfinished, estimate = packing, packing.score
        is_stopping = incumbent.get_elapsed_seconds() >= seconds or should_stop()
        is_within_budget = (
            incumbent.finishing_seconds <= FINISHING_FRACTION * incumbent.get_elapsed_seconds()
        )
        if unfinished and (
            is_stopping or is_within_budget or estimate >= target_score - ESTIMATE_ERROR
        ):
            incumbent.finish_packing(unfinished)
            unfinished = None
        if is_stopping or incumbent.best["score"] >= target_score:
            break
    return {**incumbent.best, "search_seconds": incumbent.get_elapsed_seconds()}


class _Incumbent:
    """The best feasible packing so far, and the elapsed CPU time."""

    def __init__(self, optimizer: LocalOptimizer, on_best: Callable[[Result], None]) -> None:
        self.best: Result = {"score": -math.inf}
        self.finishing_seconds = 0.0
        self._optimizer, self._on_best = optimizer, on_best
        self._start_time = time.thread_time()

    def get_elapsed_seconds(self) -> float:
        return time.thread_time() - self._start_time

    def finish_packing(self, packing: Packing) -> None:
        start_seconds = self.get_elapsed_seconds()
        circles = finish_strictly(self._optimizer.refine_solution(packing.circles))
        self.finishing_seconds += self.get_elapsed_seconds() - start_seconds
        if (score := sum_radii(circles)) > self.best["score"]:
            self.best = {
                "centers": circles[:, :2].tolist(),
                "radii": circles[:, 2].tolist(),
                "reported_sum": score,
                "score": score,
                "search_seconds": self.get_elapsed_seconds(),
            }
            self._on_best(self.best)


def _compile_kernel() -> None:
    """Call each compiled function once, so that compilation is not timed."""
    rng = np.random.default_rng(0)
    optimizer = Search(2, METHODS, rng).optimizer
    optimizer.refine_solution(
        optimizer.anneal_circles(
            scattered(2, rng), AnnealingSchedule(0.001, 0.001, 1), np.ones(2, bool)
        )
    )
