"""A conventional scipy baseline for the Thomson problem: L-BFGS-B, and basin hopping."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform

SIGN = -1


def compute_energy_and_gradient(vector: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
    """Evaluate the coordinate triples of `vector`, projected onto the unit sphere."""
    lengths = np.linalg.norm(vector.reshape(-1, 3), axis=1, keepdims=True)
    points = vector.reshape(-1, 3) / lengths
    inverse_distances = 1.0 / pdist(points)
    weighted_sums = squareform(inverse_distances * inverse_distances * inverse_distances) @ points
    tangential = weighted_sums - points * (weighted_sums * points).sum(axis=1, keepdims=True)
    return float(inverse_distances.sum()), (tangential / lengths).ravel()


def generate_minima(n: int, rng: np.random.Generator) -> Iterator[tuple[float, dict[str, Any]]]:
    """Perturb the lowest minimum so far by a random fraction of the point spacing."""
    start = current = rng.normal(size=(n, 3))
    current_energy = np.inf
    while True:
        start /= np.linalg.norm(start, axis=1, keepdims=True)
        solution = minimize(
            compute_energy_and_gradient,
            start.ravel(),
            jac=True,
            method="L-BFGS-B",
            options={"ftol": 1e-13},
        )
        points = solution.x.reshape(n, 3)
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        yield solution.fun, {"points": {str(n): points.tolist()}}
        if solution.fun < current_energy:
            current, current_energy = points, solution.fun
        start = current + rng.normal(0, rng.uniform(0.8, 2.0) / np.sqrt(n), (n, 3))
