"""The global search: starts, hill climbs by perturbation, and successive halving between them."""

import math
from collections.abc import Collection, Generator, Iterator
from itertools import accumulate

import numpy as np

from . import starts
from .geometry import Floats, Packing
from .moves import MOVES, Perturber
from .optimizer import FixedCenterOptimizer, LocalOptimizer
from .radii import fit_halfway_radii, optimal_radii
from .successive_halving import SuccessiveHalving

METHODS = frozenset(
    {"joint_optimisation", "structured_starts", "multiple_starts", "relocation", "shaking"}
)
INITIAL_STALL_LIMIT = 40
"""The number of trials without progress that ends a hill climb at the first level."""
STALL_LIMIT_GROWTH = 2.0
MIN_PROGRESS = 2e-5
MIN_GAIN = 1e-7
"""A smaller gain is within the error of the estimate."""


class Search:
    """Uses only `methods`. Without joint optimisation, numba is never imported."""

    def __init__(self, n: int, methods: Collection[str], rng: np.random.Generator) -> None:
        self._n, self._methods, self._rng = n, methods, rng
        self.optimizer: LocalOptimizer
        if "joint_optimisation" in methods:
            from .joint import JointOptimizer

            self.optimizer = JointOptimizer(n, rng)
        else:
            fit_radii = optimal_radii if "optimal_radii" in methods else fit_halfway_radii
            self.optimizer = FixedCenterOptimizer(fit_radii, rng)
        self._perturber = Perturber(n, self.optimizer, rng)
        self._moves = [move for move in MOVES if all(name in methods for name in move.methods)]
        self._cumulative_weights = np.array(list(accumulate(move.weight for move in self._moves)))

    def run_trials(self, layout: Floats) -> Iterator[Packing]:
        """Yield the current climb's best packing after each trial, while any method has a trial."""
        if "structured_starts" in self._methods:
            first = self._optimize_start(
                starts.generate_staggered_rows(self._n, self._rng), "structured_starts"
            )
        else:
            is_joint = "joint_optimisation" in self._methods
            first = self._optimize_start(layout, "joint_optimisation" if is_joint else "layout")
        yield first
        if "multiple_starts" not in self._methods:
            yield from self._run_hill_climb(first, math.inf)
            return
        scheduler = SuccessiveHalving()
        scheduler.add_packing(first, 0)
        while True:
            if self._moves and (promoted := scheduler.promote_next()):
                packing, level, self._perturber.partners = promoted
                packing = yield from self._run_hill_climb(
                    packing, INITIAL_STALL_LIMIT * STALL_LIMIT_GROWTH**level
                )
                scheduler.add_packing(packing, level + 1)
            else:
                packing = self._generate_start()
                scheduler.add_packing(packing, 0)
                yield packing

    def _generate_start(self) -> Packing:
        n, rng = self._n, self._rng
        if "structured_starts" in self._methods and rng.random() > 5 / n:
            # For small n, the frame would fill the whole square.
            is_framed = rng.random() < min(0.7, (n / 120) ** 2)
            generate_rows = (
                starts.generate_framed_rows if is_framed else starts.generate_staggered_rows
            )
            circles, origin = generate_rows(n, rng), "structured_starts"
        else:
            circles, origin = starts.scattered(n, rng), "multiple_starts"
        if "shaking" in self._methods:
            circles = self._perturber.anneal_start(circles)
        return self._optimize_start(circles, origin)

    def _optimize_start(self, circles: Floats, origin: str) -> Packing:
        self.optimizer.clear_visited()
        optimum = self.optimizer.minimize_locally(circles, -math.inf)
        assert optimum is not None
        return Packing(*optimum, origin)

    def _run_hill_climb(
        self, best: Packing, stall_limit: float
    ) -> Generator[Packing, None, Packing]:
        self.optimizer.clear_visited()
        stall_count = 0
        while self._moves and stall_count < stall_limit:
            sample = self._rng.random() * self._cumulative_weights[-1]
            move = self._moves[self._cumulative_weights.searchsorted(sample)]
            moved = move.apply(self._perturber, best.circles)
            stall_count += 1
            if optimum := self.optimizer.minimize_locally(
                moved, best.score + MIN_GAIN, move.keep_arrangement
            ):
                if optimum[1] > best.score + MIN_PROGRESS:
                    stall_count = 0
                best = Packing(*optimum, move.methods[0])
            yield best
        return best
