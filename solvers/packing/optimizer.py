"""The local optimiser interface, and its implementation without joint optimisation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .geometry import Floats, sum_radii


@dataclass(frozen=True)
class AnnealingSchedule:
    """Linear cooling. Defects become mobile near temperature 0.003, and rows melt near 0.008."""

    start_temperature: float
    end_temperature: float
    step_count: int
    penalty: float = 2.5
    """Low, because overlapping circles pass each other more easily."""


class LocalOptimizer(Protocol):
    work: int
    """The cumulative work. One unit is one circle in one gradient evaluation."""

    def minimize_locally(
        self, circles: Floats, threshold: float, keep_arrangement: bool = False
    ) -> tuple[Floats, float] | None:
        """Return the optimum near `circles` and its score, or None unless it exceeds `threshold`.

        With `keep_arrangement`, only the contacts change.
        """

    def clear_visited(self) -> None:
        """Clear the visited arrangements, which `minimize_locally` may reject."""

    def refine_solution(self, circles: Floats) -> Floats:
        """Remove most of the overlap that remains after `minimize_locally`."""

    def take_weighted_steps(self, circles: Floats, weights: Floats) -> Floats:
        """Take a few steps towards the maximum weighted sum of radii."""

    def anneal_circles(
        self, circles: Floats, schedule: AnnealingSchedule, free: NDArray[np.bool_]
    ) -> Floats:
        """Apply thermal noise to the circles that the mask `free` selects."""


class FixedCenterOptimizer:
    """Fits only the radii: centers stay where a start or a move put them."""

    def __init__(self, fit_radii: Callable[[Floats], Floats], rng: np.random.Generator) -> None:
        self.work = 0
        self._fit_radii, self._rng = fit_radii, rng

    def minimize_locally(
        self, circles: Floats, threshold: float, keep_arrangement: bool = False
    ) -> tuple[Floats, float] | None:
        self.work += 10_000 * len(circles)
        fitted = self._fit_radii(np.clip(circles, 0.0, 1.0))
        return (fitted, sum_radii(fitted)) if sum_radii(fitted) > threshold else None

    def clear_visited(self) -> None:
        """Do nothing: this optimiser records no arrangements."""

    def refine_solution(self, circles: Floats) -> Floats:
        return circles

    def take_weighted_steps(self, circles: Floats, weights: Floats) -> Floats:
        return circles

    def anneal_circles(
        self, circles: Floats, schedule: AnnealingSchedule, free: NDArray[np.bool_]
    ) -> Floats:
        perturbed = circles.copy()
        deviation = 0.3 * math.sqrt(schedule.start_temperature / len(circles))
        perturbed[free, :2] += self._rng.normal(0, deviation, (free.sum(), 2))
        return perturbed
