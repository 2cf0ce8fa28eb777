"""Strict finishing: Newton's method solves the contact equations to machine precision."""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from .geometry import Floats, Pairs, find_close_pairs, shrink_to_legal, sum_radii

MAX_STEPS = 8
NEAR_CONTACT_GAP = 0.05
"""Pairs with a smaller gap may come into contact. Lengths here are in a square of side sqrt(n)."""
CONTACT_TOLERANCE = 1e-6
STIFFNESS = 1e7
"""Finite, because symmetric packings have redundant contacts."""
DAMPING = 1e-7


def finish_strictly(circles: Floats) -> Floats:
    """Return the best feasible Newton iterate from `circles` to the nearby stationary point."""
    best = shrink_to_legal(circles)
    n, side = len(circles), math.sqrt(len(circles))
    z = circles * side
    pairs, _ = find_close_pairs(z, NEAR_CONTACT_GAP)
    multipliers = np.where(_compute_overlaps(z, pairs, side)[0] > -CONTACT_TOLERANCE, 1 / 6, 0.0)
    for _ in range(MAX_STEPS):
        overlaps, jacobian = _compute_overlaps(z, pairs, side)
        active = (multipliers > 0) | (overlaps > 0)
        system = sparse.block_array(
            [
                [
                    _compute_hessian(z, pairs, multipliers[: len(pairs)])
                    + DAMPING * sparse.eye_array(3 * n),
                    jacobian[active].T,
                ],
                [jacobian[active], -sparse.eye_array(active.sum()) / STIFFNESS],
            ],
            format="csc",
        )
        objective_gradient = np.tile([0.0, 0.0, 1.0], n)
        try:
            factorization = splu(system)
        except RuntimeError:  # The system is singular, as for coincident centers.
            break
        newton_step = factorization.solve(
            np.r_[objective_gradient, -(overlaps + multipliers / STIFFNESS)[active]]
        )
        if not np.abs(newton_step[: 3 * n]).max() < NEAR_CONTACT_GAP:
            break
        z = z + newton_step[: 3 * n].reshape(n, 3)
        multipliers = np.zeros_like(multipliers)
        multipliers[active] = np.maximum(newton_step[3 * n :], 0.0)
        best = max(best, shrink_to_legal(z / side), key=sum_radii)
        if np.abs(newton_step[: 3 * n]).max() < 1e-12:
            break
    return best


def _build_pair_matrix(pairs: Pairs, n: int, first: Floats, second: Floats) -> sparse.csr_array:
    """Return one row per pair, with three entries for each of its circles."""
    columns = (3 * pairs[:, :, None] + np.arange(3)).ravel()
    row_offsets = 6 * np.arange(len(pairs) + 1)
    entries = np.hstack([first, second]).ravel()
    return sparse.csr_array((entries, columns, row_offsets), shape=(len(pairs), 3 * n))


def _compute_pair_axes(z: Floats, pairs: Pairs) -> tuple[Floats, Floats]:
    """Return each pair's center distance and unit vector."""
    offset = z[pairs[:, 0], :2] - z[pairs[:, 1], :2]
    length = np.maximum(np.hypot(offset[:, 0], offset[:, 1]), 1e-12)
    return length, offset / length[:, None]


def _compute_overlaps(z: Floats, pairs: Pairs, side: float) -> tuple[Floats, sparse.csr_array]:
    """Return the pair overlaps followed by the wall overlaps, and their Jacobian."""
    n, ones = len(z), np.ones((len(pairs), 1))
    length, unit = _compute_pair_axes(z, pairs)
    walls = sparse.kron(sparse.eye_array(n), [[-1, 0, 1], [1, 0, 1], [0, -1, 1], [0, 1, 1]])
    overlaps = np.r_[
        z[pairs, 2].sum(axis=1) - length, walls @ z.ravel() - np.tile([0, side], 2 * n)
    ]
    pair_jacobian = _build_pair_matrix(pairs, n, np.hstack([-unit, ones]), np.hstack([unit, ones]))
    return overlaps, sparse.vstack([pair_jacobian, walls], format="csr")


def _compute_hessian(z: Floats, pairs: Pairs, multipliers: Floats) -> sparse.csr_array:
    """Return the Lagrangian's Hessian: tangential motion opens an active contact."""
    length, unit = _compute_pair_axes(z, pairs)
    tangent = np.column_stack([-unit[:, 1], unit[:, 0], np.zeros(len(pairs))])
    tangent_jacobian = _build_pair_matrix(pairs, len(z), tangent, -tangent)
    return -tangent_jacobian.T @ tangent_jacobian.multiply((multipliers / length)[:, None])
