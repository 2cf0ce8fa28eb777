"""Runs any subset of the methods within a deterministic work budget."""

from collections.abc import Collection

import numpy as np

from .geometry import Floats, Packing, shrink_to_legal, sum_radii
from .radii import optimal_radii
from .search import METHODS, Search


def default_work(n: int) -> int:
    """Return many times the work that the best known packing needs for small n, up to a minute."""
    return int(min(2500 * max(n, 10) ** 3, 2.2e9))


def improve(layout: Floats, methods: Collection[str], work: int | None = None) -> Packing:
    """Return the best packing that `methods` find from `layout`, never worse than `layout`."""
    n = len(layout)
    best = initial = Packing(layout, sum_radii(shrink_to_legal(layout)), "layout")
    if METHODS.intersection(methods):
        search = Search(n, methods, np.random.default_rng(np.random.randint(2**31)))
        for packing in search.run_trials(layout):
            if packing.score > best.score:
                best = packing
            if search.optimizer.work >= (work or default_work(n)):
                break
        if best is not initial:
            best = Packing(search.optimizer.refine_solution(best.circles), best.score, best.origin)
    circles, origin = best.circles, best.origin
    if "optimal_radii" in methods:
        circles = optimal_radii(circles)
        origin = "optimal_radii" if origin == "layout" else origin
    if "strict_finish" in methods:
        from .finish import finish_strictly

        circles = finish_strictly(circles)
        origin = "strict_finish" if origin == "layout" else origin
    score = sum_radii(shrink_to_legal(circles))
    return Packing(circles, score, origin) if score > initial.score else initial
