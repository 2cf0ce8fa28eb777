"""Radii for fixed centers."""

import numpy as np

from .geometry import Floats, compute_distances, compute_wall_distances


def _compute_separations(circles: Floats) -> Floats:
    """Return the distances between centers, with infinity on the diagonal."""
    separations = compute_distances(circles, circles)
    np.fill_diagonal(separations, np.inf)
    return separations


def fit_halfway_radii(circles: Floats) -> Floats:
    """Extend each radius to the nearest wall or halfway to the nearest center."""
    radii = np.minimum(
        compute_wall_distances(circles), _compute_separations(circles).min(axis=1) / 2
    )
    return np.column_stack([circles[:, :2], radii])


def optimal_radii(circles: Floats) -> Floats:
    """Maximise the sum of radii by linear programming."""
    from scipy.optimize import linprog
    from scipy.sparse import coo_array

    n, separations = len(circles), _compute_separations(circles)
    max_radii = np.maximum(
        np.minimum(compute_wall_distances(circles), separations.min(axis=1)), 0.0
    )
    pairs = np.argwhere(np.triu(max_radii[:, None] + max_radii > separations))
    rows = np.arange(len(pairs)).repeat(2)
    result = linprog(
        -np.ones(n),
        A_ub=coo_array((np.ones(pairs.size), (rows, pairs.ravel())), shape=(len(pairs), n)),
        b_ub=separations[pairs[:, 0], pairs[:, 1]],
        bounds=np.column_stack([np.zeros(n), max_radii]),
        options={"primal_feasibility_tolerance": 1e-10},
    )
    return np.column_stack([circles[:, :2], result.x])
