"""The complete solver, on one core and with a CPU time limit."""

import time
from collections.abc import Callable
from math import inf
from typing import Any

from inforsi.solvers.thomson.coulomb import coulomb_energy
from inforsi.solvers.thomson.search import Search

MAX_POINTS = 1000
REPORT_SECONDS = 1.0
"""The interval between reports of an unfinished descent that is improving on the best."""


def solve(
    n: int,
    seconds: float,
    seed: int,
    target: float | None,
    on_best: Callable[[dict[str, Any]], None],
    should_stop: Callable[[], bool],
) -> dict[str, Any]:
    """Search until `seconds` of CPU time elapse, `target` is reached or `should_stop()` is true.

    Return the task's artifact for one size, with the energy as `score` and with `search_seconds`.
    `on_best` receives the same for each improvement.
    """
    start_time = time.thread_time()
    search = Search(n, seed)

    def build_result() -> dict[str, Any]:
        points = search.points
        return {
            "points": {str(n): [list(point) for point in points]},
            "score": coulomb_energy(points),
            "search_seconds": time.thread_time() - start_time,
        }

    reported_energy, report_time = inf, 0.0
    for _ in search.run_steps():
        elapsed_seconds = time.thread_time() - start_time
        is_report_due = not search.is_improving or elapsed_seconds - report_time >= REPORT_SECONDS
        if search.energy < reported_energy and is_report_due:
            best = build_result()
            on_best(best)
            reported_energy, report_time = search.energy, elapsed_seconds
            if target is not None and best["score"] <= target:
                break
        if elapsed_seconds >= seconds or should_stop():
            break
    return build_result()
