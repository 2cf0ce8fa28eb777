"""Joint optimisation of centers and radii. The only caller of the compiled kernel."""

import math

import numpy as np
from numpy.typing import NDArray

from . import kernel
from .geometry import Floats, compute_distances
from .optimizer import AnnealingSchedule

# Lengths and scores in this file are in a square of side sqrt(n).
SCREENING_PENALTY_RANGE = (5.0, 12.0)
LOW_PENALTY_SLACK = 0.035
"""How far below the threshold a trial may score after the first stage and still continue."""
MEDIUM_PENALTY_SLACK = 0.012
HIGH_PENALTY_SLACK = 0.001
KEEP_ARRANGEMENT_PENALTY_RANGE = (40.0, 1500.0)
OVERLAP_TOLERANCE = 2e-5
"""The overlap below which an estimate is accurate enough to compare packings."""
MAX_PENALTY_STAGES = 16
MAX_PENALTY = 1e5
DUPLICATE_RADII_TOLERANCE = 5e-4
VISITED_CAPACITY = 32
HALO_DISTANCE = 1.4
"""Fixed circles within this distance of a free circle are included in annealing."""
NOISE_OFFSET_COUNT = 8192
STEPS_PER_SORT = 2000
CALL_WORK = 500


class JointOptimizer:
    """A `LocalOptimizer`. The penalty rises in stages, and the cheap stages reject most trials."""

    def __init__(self, n: int, rng: np.random.Generator) -> None:
        self.work = 0
        self._side, self._rng = math.sqrt(n), rng
        self._vectors = np.zeros((kernel.VECTOR_ROWS, 3 * n + 2 * kernel.HISTORY_SIZE))
        self._pairs = np.zeros((kernel.PAIR_ROWS, 12 * n), np.uint32)
        self._multipliers = np.zeros((kernel.MULTIPLIER_ROWS, 12 * n))
        self._arrays = (self._vectors, self._pairs, self._multipliers)
        self._noise = rng.normal(size=3 * n + NOISE_OFFSET_COUNT)
        self._visited, self._visited_count = np.zeros((VISITED_CAPACITY, n)), 0
        self._circles, self._pair_count = np.zeros((0, 3)), -1

    def minimize_locally(
        self, circles: Floats, threshold: float, keep_arrangement: bool = False
    ) -> tuple[Floats, float] | None:
        threshold *= self._side
        self._load_circles(circles)
        if keep_arrangement:
            # Some optima exist only at a high penalty, and others are reached only from a low one.
            penalty = math.exp(self._rng.uniform(*np.log(KEEP_ARRANGEMENT_PENALTY_RANGE)))
            is_promising = (
                self._run_stage(penalty, 1e-3, 3000)[0] > threshold - MEDIUM_PENALTY_SLACK
            )
        else:
            penalty, is_promising = 0.0, self._passes_screening(threshold)
        if not is_promising:
            return None
        estimate = self._reduce_overlap(max(penalty, 300.0), threshold, 5e-5, OVERLAP_TOLERANCE)
        return (self._circles / self._side, estimate / self._side) if estimate > threshold else None

    def clear_visited(self) -> None:
        self._visited[:] = 0.0

    def refine_solution(self, circles: Floats) -> Floats:
        self._load_circles(circles)
        penalty = KEEP_ARRANGEMENT_PENALTY_RANGE[1]
        for tolerance in (1e-3, 1e-4):
            self._run_stage(penalty, tolerance, 3000)
        self._reduce_overlap(penalty, -math.inf, 1e-7, 1e-10)
        return self._circles / self._side

    def take_weighted_steps(self, circles: Floats, weights: Floats) -> Floats:
        order = self._load_circles(circles)
        self._vectors[kernel.WEIGHT, : len(order)] = weights[order]
        self._run_stage(5.0, 0.01, 20)
        return self._circles / self._side

    def anneal_circles(
        self, circles: Floats, schedule: AnnealingSchedule, free: NDArray[np.bool_]
    ) -> Floats:
        is_active = free.copy()
        gaps = compute_distances(circles[~free], circles[free])
        is_active[~free] = gaps.min(axis=1, initial=1.0) * self._side < HALO_DISTANCE
        # Penalised circles are larger by their equilibrium overlap, at a force of 1/6 per contact.
        radius_offset = [0.0, 0.0, 1 / (12 * schedule.penalty * self._side)]
        active_circles = circles[is_active] + radius_offset
        # Near the stability limit. Radii are stiffer than centers, so they take shorter steps.
        time_steps = np.outer(free[is_active], [0.5, 0.5, 0.3]) / math.sqrt(schedule.penalty)
        temperatures = np.linspace(
            schedule.start_temperature, schedule.end_temperature, schedule.step_count
        )
        for first_step in range(0, schedule.step_count, STEPS_PER_SORT):
            batch = temperatures[first_step : first_step + STEPS_PER_SORT]
            order = self._load_circles(active_circles)
            self._vectors[kernel.TIME_STEP, : active_circles.size] = time_steps[order].ravel()
            offsets = self._rng.integers(NOISE_OFFSET_COUNT, size=len(batch))
            kernel.anneal_circles(
                *self._arrays, len(order), self._side, schedule.penalty, batch, self._noise, offsets
            )
            active_circles[order] = self._circles / self._side
        self.work += schedule.step_count * len(active_circles) * 2 // 3 + 3 * CALL_WORK
        annealed = circles.copy()
        annealed[free] = (active_circles - radius_offset)[free[is_active]]
        return annealed

    def _load_circles(self, circles: Floats) -> NDArray[np.intp]:
        """Copy `circles` to the kernel, reset the multipliers, and return the sort order."""
        order = circles[:, 1].argsort()
        self._circles = self._vectors[kernel.POINT, : circles.size].reshape(-1, 3)
        np.multiply(circles.take(order, axis=0), self._side, out=self._circles)
        self._vectors[kernel.WEIGHT, : len(order)] = 1.0
        self._multipliers[kernel.LEFT :, : len(order)] = 0.0
        self._pair_count = -1
        return order

    def _run_stage(
        self, penalty: float, tolerance: float, max_evaluations: int = 1000
    ) -> tuple[float, float, float]:
        """Minimise, update the multipliers, and return the estimate, bound and overlap."""
        n = len(self._circles)
        self._pair_count, evaluations = kernel.minimize_energy(
            *self._arrays, n, self._pair_count, self._side, penalty, tolerance, max_evaluations
        )
        self.work += evaluations * n + CALL_WORK
        return kernel.update_multipliers(*self._arrays, n, self._pair_count, self._side, penalty)

    def _passes_screening(self, threshold: float) -> bool:
        return (
            self._run_stage(self._rng.uniform(*SCREENING_PENALTY_RANGE), 0.05)[0]
            > threshold - LOW_PENALTY_SLACK
            and self._run_stage(20.0, 0.015)[1] > threshold - MEDIUM_PENALTY_SLACK
            and self._mark_visited()
            # With a looser tolerance, symmetric packings stop at a saddle point.
            and self._run_stage(60.0, 1e-3)[1] > threshold - HIGH_PENALTY_SLACK
            and self._run_stage(150.0, 3e-4)[1] > threshold
        )

    def _reduce_overlap(
        self, penalty: float, threshold: float, tolerance: float, max_overlap: float
    ) -> float:
        """Run stages until the overlap is below `max_overlap` or the bound is below `threshold`.

        With nearly redundant contacts, the multipliers converge slowly and the estimate stays too
        high. Only a higher penalty corrects that.
        """
        previous_overlap = math.inf
        for _ in range(MAX_PENALTY_STAGES):
            estimate, bound, overlap = self._run_stage(penalty, tolerance, 3000)
            if bound < threshold or overlap < max_overlap:
                break
            if overlap > previous_overlap / 3:
                penalty = min(4 * penalty, MAX_PENALTY)
            previous_overlap = overlap
        return estimate

    def _mark_visited(self) -> bool:
        """Record the arrangement, and return False if it was already recorded.

        Sorted radii identify an arrangement regardless of its order or orientation.
        """
        radii = np.sort(self._circles[:, 2])
        if np.abs(self._visited - radii).max(axis=1).min() < DUPLICATE_RADII_TOLERANCE:
            return False
        self._visited[self._visited_count % VISITED_CAPACITY] = radii
        self._visited_count += 1
        return True
