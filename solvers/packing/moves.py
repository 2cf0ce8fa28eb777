"""Perturbations of a packing, each of which returns a modified copy.

A good packing is hexagonal except for a few defects, where a small circle is adjacent to a large
one. Moves target those: relocating a small circle causes dislocation climb, and annealing causes
dislocation glide.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from .geometry import Floats, Packing, compute_distances, sample_hole_center
from .optimizer import AnnealingSchedule, LocalOptimizer

MAX_ANNEALING_WORK = 12_000_000
"""In steps times circles: about 0.2 s, which bounds the latency of a stop request."""
SPLICE_WORK = 20_000


@dataclass
class Perturber:
    n: int
    optimizer: LocalOptimizer
    rng: np.random.Generator
    partners: Sequence[Packing] = field(default_factory=list)

    def fill_hole(self, circles: Floats) -> Floats:
        moved = circles.copy()
        center = sample_hole_center(circles, self.rng)
        moved[self._choose_small_circle(circles)] = *center, 0.15 / math.sqrt(self.n)
        return moved

    def split_circle(self, circles: Floats) -> Floats:
        """Replace a small circle and a large one by two circles at the large one's location."""
        moved = circles.copy()
        small, large = self._choose_small_circle(circles), self._choose_small_circle(-circles)
        x, y, r = circles[large]
        angle = self.rng.random() * math.tau
        dx, dy = 0.5 * r * math.cos(angle), 0.5 * r * math.sin(angle)
        moved[small], moved[large] = (x + dx, y + dy, 0.6 * r), (x - dx, y - dy, 0.6 * r)
        return moved

    def split_and_anneal(self, circles: Floats) -> Floats:
        return self._relax_defects(self.split_circle(circles))

    def anneal_briefly(self, circles: Floats) -> Floats:
        schedule = AnnealingSchedule(
            self.rng.uniform(0.001, 0.005), 0.0007, 250, self.rng.uniform(1.8, 3)
        )
        return self._anneal_all(circles, schedule)

    def anneal_packing(self, circles: Floats) -> Floats:
        return self._anneal_all(
            circles, AnnealingSchedule(self.rng.uniform(0.003, 0.006), 0.001, 10 * self.n)
        )

    def anneal_start(self, circles: Floats) -> Floats:
        schedule = AnnealingSchedule(
            self.rng.uniform(0.004, 0.008), 0.002, 25 * self.n, self.rng.uniform(2, 3.5)
        )
        return self._anneal_all(
            self.optimizer.take_weighted_steps(circles, np.ones(self.n)), schedule
        )

    def anneal_patch(self, circles: Floats) -> Floats:
        """Anneal the circles around one defect, with all other circles fixed."""
        count = min(int(self.rng.uniform(35, 90)), (self.n + 1) // 2)
        defect = self._choose_small_circle(circles)
        distances = compute_distances(circles, circles[[defect]])[:, 0]
        schedule = AnnealingSchedule(self.rng.uniform(0.005, 0.010), 0.002, 20 * count)
        return self.optimizer.anneal_circles(
            circles, schedule, distances <= np.sort(distances)[count - 1]
        )

    def reweight_radii(self, circles: Floats) -> Floats:
        """Optimise briefly with random radius weights, so small circles can outgrow large ones."""
        exponents = self.rng.normal(0, self.rng.uniform(0.15, 0.3), self.n)
        return self.optimizer.take_weighted_steps(circles, np.exp(np.clip(exponents, -0.6, 0.6)))

    def jitter_centers(self, circles: Floats) -> Floats:
        """Sample the optima that share an arrangement and differ only in a few contacts."""
        deviation = self.rng.uniform(0.02, 0.2) / math.sqrt(self.n)
        return self.rng.normal(circles, [deviation, deviation, 0.0])

    def splice_packings(self, circles: Floats) -> Floats:
        """Cross `circles` with a partner, using the least overlapping of several random cuts."""
        seam_size = int(1.5 * math.sqrt(self.n))
        best, min_mismatch = circles, math.inf
        for _ in range(12):
            partner = self.partners[int(self.rng.integers(len(self.partners)))].circles.copy()
            partner[:, :2] = np.abs((self.rng.random(2) < 0.5) - partner[:, :2])
            angle = self.rng.integers(4) * math.pi / 2 + self.rng.normal(0, 0.2)
            cut_index = int(self.n * self.rng.uniform(0.3, 0.75))
            normal = np.array([math.cos(angle), math.sin(angle), 0.0])
            first_part = circles[(circles @ normal).argsort()[:cut_index]]
            second_part = partner[(partner @ normal).argsort()[cut_index:]]
            overlaps = (
                first_part[-seam_size:, 2:]
                + second_part[:seam_size, 2]
                - compute_distances(first_part[-seam_size:], second_part[:seam_size])
            )
            mismatch = (np.maximum(overlaps, 0.0) ** 2).sum()
            # Zero mismatch means that the partner is identical to `circles`.
            if 1e-12 < mismatch < min_mismatch:
                best, min_mismatch = np.vstack([first_part, second_part]), mismatch
        self.optimizer.work += SPLICE_WORK
        return self._relax_defects(best)

    def _choose_small_circle(self, circles: Floats) -> int:
        """Return the index of a random circle among the smallest tenth."""
        candidate_count = max(min(3, self.n), self.n // 10)
        return int(circles[:, 2].argsort()[int(self.rng.random() * candidate_count)])

    def _relax_defects(self, circles: Floats) -> Floats:
        """Reduce a move's overlaps, then anneal so that nearby defects reach equilibrium."""
        relaxed = self.optimizer.take_weighted_steps(circles, np.ones(self.n))
        return self._anneal_all(
            relaxed, AnnealingSchedule(self.rng.uniform(0.002, 0.005), 0.001, 400, 3.0)
        )

    def _anneal_all(self, circles: Floats, schedule: AnnealingSchedule) -> Floats:
        step_count = min(schedule.step_count, MAX_ANNEALING_WORK // self.n)
        return self.optimizer.anneal_circles(
            circles, replace(schedule, step_count=step_count), np.ones(self.n, bool)
        )


@dataclass(frozen=True)
class Move:
    apply: Callable[[Perturber, Floats], Floats]
    weight: float
    methods: tuple[str, ...]
    """All must be enabled. The first becomes the `origin` of the move's result."""
    keep_arrangement: bool = False


MOVES = (
    Move(Perturber.fill_hole, 1.0, ("relocation",)),
    Move(Perturber.split_circle, 2.0, ("relocation",)),
    Move(Perturber.split_and_anneal, 1.0, ("relocation", "shaking")),
    Move(Perturber.anneal_briefly, 1.2, ("shaking",)),
    Move(Perturber.anneal_packing, 0.1, ("shaking",)),
    Move(Perturber.anneal_patch, 2.0, ("shaking",)),
    Move(Perturber.reweight_radii, 0.4, ("shaking", "joint_optimisation")),
    Move(Perturber.jitter_centers, 0.25, ("shaking",), keep_arrangement=True),
    Move(Perturber.splice_packings, 0.8, ("multiple_starts", "shaking")),
)
