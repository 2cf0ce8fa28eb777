"""A conventional scipy baseline for circle packing: SLSQP with Jacobians, and basin hopping."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform

Floats = NDArray[np.float64]

SIGN = 1


def shrink_radii(centers: Floats, radii: Floats) -> Floats:
    """Reduce each radius by its largest overlap with a wall or a circle."""
    overlaps = np.add.outer(radii, radii) - squareform(pdist(centers))
    np.fill_diagonal(overlaps, 0.0)
    walls = radii - np.minimum(centers, 1 - centers).min(axis=1)
    feasible_radii: Floats = np.maximum(radii - np.maximum(overlaps.max(axis=1), walls), 0.0)
    return feasible_radii


class Constraints:
    """The circle and wall gaps, as functions of the concatenated x, y and r vectors."""

    def __init__(self, n: int) -> None:
        first, second = np.triu_indices(n, 1)
        identity, zero = np.eye(n), np.zeros((n, n))
        self._difference, self._total = (
            identity[first] - identity[second],
            identity[first] + identity[second],
        )
        self._walls = np.block(
            [
                [identity, zero, -identity],
                [zero, identity, -identity],
                [-identity, zero, -identity],
                [zero, -identity, -identity],
            ]
        )
        self._wall_offsets = np.repeat([0.0, 1.0], 2 * n)

    def compute_gaps(self, vector: Floats) -> Floats:
        x, y, r = vector.reshape(3, -1)
        pair_gaps = np.hypot(self._difference @ x, self._difference @ y) - self._total @ r
        return np.concatenate([pair_gaps, self._walls @ vector + self._wall_offsets])

    def compute_jacobian(self, vector: Floats) -> Floats:
        offsets = self._difference @ vector.reshape(3, -1)[:2].T
        directions = offsets / np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-12)
        by_axis = [directions[:, [axis]] * self._difference for axis in range(2)]
        return np.vstack([np.hstack([*by_axis, -self._total]), self._walls])


def generate_minima(n: int, rng: np.random.Generator) -> Iterator[tuple[float, dict[str, Any]]]:
    """Relocate a small circle or perturb all; restart after 2n hops without improvement."""
    constraints, objective_gradient = Constraints(n), np.repeat([0.0, 0.0, -1.0], n)
    while True:
        start = np.vstack([rng.random((2, n)), np.full(n, 0.2 / np.sqrt(n))])
        current, current_score, stall_count = start, 0.0, 0
        while stall_count < 2 * n:
            solution = minimize(
                lambda vector: (objective_gradient @ vector, objective_gradient),
                start.ravel(),
                jac=True,
                method="SLSQP",
                bounds=[(0.0, 1.0)] * (3 * n),
                constraints={
                    "type": "ineq",
                    "fun": constraints.compute_gaps,
                    "jac": constraints.compute_jacobian,
                },
                options={"maxiter": 300, "ftol": 1e-12},
            ).x.reshape(3, n)
            radii = shrink_radii(solution[:2].T, solution[2])
            yield radii.sum(), {"centers": solution[:2].T.tolist(), "radii": radii.tolist()}
            stall_count += 1
            if radii.sum() > current_score + 1e-9:
                current, current_score, stall_count = solution, radii.sum(), 0
            start = current.copy()
            if rng.random() < 0.7:
                start[:, rng.choice(np.argsort(start[2])[:4])] = (*rng.random(2), 0.0)
            else:
                start[:2] = np.clip(start[:2] + rng.normal(0, 0.25 / np.sqrt(n), (2, n)), 0, 1)
