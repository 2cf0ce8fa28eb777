"""The global search: multi-start descents, with the work allocated among the symmetries."""

from collections.abc import Collection, Iterator
from math import inf
from random import Random

from inforsi.solvers.thomson.coulomb import Field
from inforsi.solvers.thomson.descent import descend, estimate_spacing
from inforsi.solvers.thomson.geometry import Point
from inforsi.solvers.thomson.moves import add_noise, jittered, scattered, spiral, twisted
from inforsi.solvers.thomson.symmetry import Symmetry, no_symmetry, symmetries

QUASI_NEWTON = "quasi_newton"
EARLY_REJECTION = "early_rejection"
SYMMETRIC_STARTS = "symmetric_starts"
RESTARTS = "random_restarts"
BASIN_HOPPING = "basin_hopping"
CAP_TWISTS = "cap_twists"
ALL_METHODS = (QUASI_NEWTON, EARLY_REJECTION, SYMMETRIC_STARTS, RESTARTS, BASIN_HOPPING, CAP_TWISTS)

# Fractions of the energy.
MIN_GAIN = 1e-11
"""A smaller gain is rounding error, so the method that first found the best remains its source."""
MIN_PROJECTED_GAIN = 1e-8
BASIN_TOLERANCE = 1e-6
"""Large, because a rejected descent stops before its minimum."""

ENERGY_SCALE_PER_POINT = 1e-3
"""Multiplied by n, the approximate energy difference between good minima."""
PROGRESS_WINDOW = 10
"""A descent's remaining gain is projected as at most twice its gain over this many steps."""
FULL_WEIGHT_ORBITS = 15
"""A symmetry with fewer free points has few minima, and gets less work in proportion."""


class Walker:
    """The search within one symmetry, and its lowest-energy layout."""

    def __init__(self, symmetry: Symmetry) -> None:
        self.field = Field(symmetry)
        self.energy = inf
        self.free: list[Point] = []
        self.work = 0
        self.descent_count = 0
        self.revisit_count = 0.0
        """Descents that ended at that layout. Many indicate that few other minima remain."""
        self.is_relaxed = False

    def record_descent(self, energy: float, free: list[Point], method: str | None) -> None:
        self.descent_count += 1
        if energy < self.energy * (1.0 - BASIN_TOLERANCE):
            self.revisit_count, self.is_relaxed = 0.0, False
        elif energy < self.energy * (1.0 + BASIN_TOLERANCE):
            # A perturbation that returns is weaker evidence than a new start that ends there.
            self.revisit_count += 0.3 if method in (BASIN_HOPPING, CAP_TWISTS) else 1.0
        if energy < self.energy:
            self.energy, self.free = energy, free


class Search:
    """Advances one evaluation at a time, so that the caller decides when to stop."""

    def __init__(self, n: int, seed: int, methods: Collection[str] = ALL_METHODS) -> None:
        self.energy = inf
        self.source: str | None = None
        """The method that first reached the best. None for gradient descent from the spiral."""
        self.work = 0
        self.is_improving = False
        """Whether the current descent has the lowest energy so far."""
        self._n, self._methods, self._rng = n, methods, Random(seed)
        self._energy_scale = ENERGY_SCALE_PER_POINT * n
        self._unconstrained = Walker(no_symmetry(n))
        self._best = self._unconstrained.field, spiral(n, self._rng)

    @property
    def points(self) -> list[Point]:
        field, free = self._best
        return field.all_points(free)

    def run_steps(self) -> Iterator[None]:
        """Yield after each evaluation. End only if no method provides a second start."""
        unconstrained, methods = self._unconstrained, self._methods
        yield from self._run_descent(
            unconstrained, self.points, QUASI_NEWTON if QUASI_NEWTON in methods else None
        )
        symmetric = list(map(Walker, symmetries(self._n))) if SYMMETRIC_STARTS in methods else []
        while symmetric or self._list_moves(unconstrained):
            # A symmetric minimum may be a saddle point without the symmetry, near a lower minimum.
            unrelaxed = [
                w
                for w in symmetric
                if not w.is_relaxed and w.energy < self.energy + self._energy_scale
            ]
            walkers = (
                [*symmetric, unconstrained]
                if unrelaxed or self._list_moves(unconstrained)
                else symmetric
            )
            walker = min(walkers, key=self._compute_weighted_work)
            if walker is unconstrained and unrelaxed:
                lowest = min(unrelaxed, key=lambda w: w.energy)
                yield from self._run_descent(
                    unconstrained, self._relax_symmetry(lowest), SYMMETRIC_STARTS
                )
            else:
                method = self._rng.choice(self._list_moves(walker))
                yield from self._run_descent(walker, self._generate_start(walker, method), method)

    def _compute_weighted_work(self, walker: Walker) -> float:
        """Return the scheduling key, lowest first. An energy gap and revisits both increase it."""
        if not walker.free:
            return walker.work
        confidence = min(1.0, walker.descent_count / 10)
        energy_gap = confidence * (walker.energy - self.energy) / self._energy_scale
        weight = min(walker.field.symmetry.orbit_count, FULL_WEIGHT_ORBITS)
        if walker is self._unconstrained:
            weight *= 2  # Only this walker can reach every minimum.
        return walker.work * (1.0 + energy_gap) * (1.0 + walker.revisit_count) / weight

    def _list_moves(self, walker: Walker) -> list[str]:
        restart = RESTARTS if walker is self._unconstrained else SYMMETRIC_STARTS
        moves = (restart, restart, BASIN_HOPPING, CAP_TWISTS) if walker.free else (restart,)
        return [move for move in moves if move in self._methods]

    def _generate_start(self, walker: Walker, method: str) -> list[Point]:
        if method == BASIN_HOPPING:
            return jittered(walker.field, walker.free, self._rng)
        if method == CAP_TWISTS:
            return twisted(walker.field, walker.free, self._rng)
        return scattered(walker.field, self._rng)

    def _relax_symmetry(self, walker: Walker) -> list[Point]:
        walker.is_relaxed = True
        return add_noise(
            walker.field.all_points(walker.free), 0.05 * estimate_spacing(self._n), self._rng
        )

    def _run_descent(
        self, walker: Walker, start: list[Point], method: str | None
    ) -> Iterator[None]:
        field, energies = walker.field, []
        self.work += 3 * field.cost  # The cost of generating the start.
        for energy, free in descend(field, start, QUASI_NEWTON in self._methods):
            self.work += field.cost
            walker.work += field.cost
            self.is_improving = self.is_improving or energy < self.energy * (1.0 - MIN_GAIN)
            if self.is_improving:
                self.energy, self._best, self.source = energy, (field, free), method
            yield
            energies.append(energy)
            if EARLY_REJECTION in self._methods and self._should_reject(walker, energies):
                break
        self.is_improving = False
        walker.record_descent(energy, free, method)

    def _should_reject(self, walker: Walker, energies: list[float]) -> bool:
        if self.is_improving or len(energies) <= PROGRESS_WINDOW:
            return False
        projected_energy = energies[-1] - 2.0 * (energies[-1 - PROGRESS_WINDOW] - energies[-1])
        return projected_energy > min(walker.energy, self.energy + self._energy_scale / 2) * (
            1.0 - MIN_PROJECTED_GAIN
        )
