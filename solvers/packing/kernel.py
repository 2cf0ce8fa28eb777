"""The compiled kernel: minimisation and annealing of an augmented Lagrangian.

Circles are flat (x, y, r) triples in a square of side `side`, scaled so that radii are near 0.5.
Loops are explicit and nothing is allocated, as numba compiles such code fastest. The kernel is one
file because numba's cache is not invalidated by an edit to a callee in another file.
"""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from .geometry import Floats

HISTORY_SIZE = 4
MAX_STEP = 0.3
VELOCITY_RETENTION = 0.98

# Rows of `vectors`. Annealing reuses two of the L-BFGS rows.
POINT, GRADIENT, REFERENCE_POINT, WEIGHT, LAST_POINT, LAST_GRADIENT, DIRECTION, SCALARS, STEPS = (
    range(9)
)
GRADIENT_CHANGES = STEPS + HISTORY_SIZE
VECTOR_ROWS = GRADIENT_CHANGES + HISTORY_SIZE
VELOCITY, TIME_STEP = DIRECTION, LAST_POINT
# Rows of `pairs`: the offsets in POINT of each listed pair's two circles.
FIRST, SECOND, OLD_FIRST, OLD_SECOND, PAIR_ROWS = range(5)
# Rows of `multipliers`: one column for each pair, or for each circle against a wall.
PAIR, OLD_PAIR, LEFT, RIGHT, BOTTOM, TOP, MULTIPLIER_ROWS = range(7)

# Unsigned indices avoid numba's check for negative indices.
PairIndices = NDArray[np.uint32]
Y, R = np.uint32(1), np.uint32(2)
# numba compiles another specialisation for each integer literal argument.
INT = cast(type[int], np.int64)
Function = TypeVar("Function", bound=Callable[..., Any])


def compile_kernel(function: Function) -> Function:
    options: dict[str, Any] = {
        "cache": os.access(Path(__file__).parent, os.W_OK),
        "fastmath": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "_nrt": False,  # Reference counting would cost an atomic operation for each array view.
    }
    return cast(Function, numba.njit(**options)(function))


@compile_kernel
def update_neighbor_list(
    vectors: Floats, pairs: PairIndices, multipliers: Floats, n: int, pair_count: int, skin: float
) -> int:
    """Rebuild the list of pairs within `skin` if circles have drifted or `pair_count` is negative.

    Retained pairs keep their multipliers. Fastest when the circles are roughly sorted by y.
    """
    z, reference, size = vectors[POINT], vectors[REFERENCE_POINT], 3 * n
    is_stale = pair_count < 0
    for i in range(n):
        dx, dy = z[3 * i] - reference[3 * i], z[3 * i + 1] - reference[3 * i + 1]
        # Two circles could touch after drifting half of `skin` each, but rarely move head-on.
        max_drift = skin - 0.15 - z[3 * i + 2] + reference[3 * i + 2]
        is_stale |= dx * dx + dy * dy > max_drift * abs(max_drift)
    if not is_stale:
        return pair_count
    for k in range(pair_count):
        pairs[OLD_FIRST, k], pairs[OLD_SECOND, k] = pairs[FIRST, k], pairs[SECOND, k]
        multipliers[OLD_PAIR, k] = multipliers[PAIR, k]
    suffix_min, min_y = reference, 1e9
    for i in range(size - 3, -1, -3):
        suffix_min[i] = min_y = min(min_y, z[i + 1] - z[i + 2])
    old_count, pair_count, old_index = pair_count, 0, 0
    for i in range(0, size, 3):
        x, y, r = z[i], z[i + 1], z[i + 2] + skin
        j = np.uint64(i + 3)
        while j < np.uint64(size) and suffix_min[j] < y + r:
            dx, dy, cutoff = x - z[j], y - z[j + Y], r + z[j + R]
            pairs[FIRST, pair_count], pairs[SECOND, pair_count] = i, j
            pair_count += (dx * dx + dy * dy < cutoff * cutoff) & (pair_count < pairs.shape[1] - 1)
            j += np.uint64(3)
    for k in range(pair_count):
        key, multipliers[PAIR, k] = pairs[FIRST, k] * size + pairs[SECOND, k], 0.0
        while (
            old_index < old_count
            and pairs[OLD_FIRST, old_index] * size + pairs[OLD_SECOND, old_index] <= key
        ):
            if pairs[OLD_FIRST, old_index] * size + pairs[OLD_SECOND, old_index] == key:
                multipliers[PAIR, k] = multipliers[OLD_PAIR, old_index]
            old_index += 1
    for i in range(size):
        reference[i] = z[i]
    return pair_count


@compile_kernel
def evaluate_energy(
    vectors: Floats,
    pairs: PairIndices,
    multipliers: Floats,
    n: int,
    pair_count: int,
    side: float,
    penalty: float,
) -> float:
    """Return the energy, and write its gradient to the GRADIENT row."""
    z, g = vectors[POINT], vectors[GRADIENT]
    squared_forces = objective = 0.0
    for i in range(n):
        x, y, r = z[3 * i], z[3 * i + 1], z[3 * i + 2]
        left = max(0.0, multipliers[LEFT, i] + penalty * (r - x))
        right = max(0.0, multipliers[RIGHT, i] + penalty * (r + x - side))
        bottom = max(0.0, multipliers[BOTTOM, i] + penalty * (r - y))
        top = max(0.0, multipliers[TOP, i] + penalty * (r + y - side))
        g[3 * i], g[3 * i + 1] = right - left, top - bottom
        g[3 * i + 2] = left + right + bottom + top - vectors[WEIGHT, i]
        squared_forces += left * left + right * right + bottom * bottom + top * top
        objective += r * vectors[WEIGHT, i]
    for k in range(pair_count):
        a, b = pairs[FIRST, k], pairs[SECOND, k]
        dx, dy = z[a] - z[b], z[a + Y] - z[b + Y]
        distance = math.sqrt(dx * dx + dy * dy + 1e-30)
        force = max(0.0, multipliers[PAIR, k] + penalty * (z[a + R] + z[b + R] - distance))
        squared_forces += force * force
        scaled_force = force / distance
        g[a] -= scaled_force * dx
        g[a + Y] -= scaled_force * dy
        g[a + R] += force
        g[b] += scaled_force * dx
        g[b + Y] += scaled_force * dy
        g[b + R] += force
    return 0.5 * squared_forces / penalty - objective


@compile_kernel
def compute_direction(vectors: Floats, size: int, stored_count: int, scale: float) -> None:
    """Run the L-BFGS two-loop recursion over the most recent stored steps."""
    d, oldest = vectors[DIRECTION], max(0, stored_count - HISTORY_SIZE)
    for i in range(size):
        d[i] = -scale * vectors[GRADIENT, i]
    for k in range(stored_count - 1, oldest - 1, -1):
        index, dot = k % HISTORY_SIZE, 0.0
        for i in range(size):
            dot += vectors[STEPS + index, i] * d[i]
        dot *= vectors[SCALARS, index]
        vectors[SCALARS, HISTORY_SIZE + index] = dot / scale
        for i in range(size):
            d[i] -= dot * vectors[GRADIENT_CHANGES + index, i]
    for k in range(oldest, stored_count):
        index, dot = k % HISTORY_SIZE, 0.0
        for i in range(size):
            dot += vectors[GRADIENT_CHANGES + index, i] * d[i]
        dot = vectors[SCALARS, HISTORY_SIZE + index] - dot * vectors[SCALARS, index]
        for i in range(size):
            d[i] += dot * vectors[STEPS + index, i]


@compile_kernel
def minimize_energy(
    vectors: Floats,
    pairs: PairIndices,
    multipliers: Floats,
    n: int,
    pair_count: int,
    side: float,
    penalty: float,
    tolerance: float,
    max_evaluations: int,
) -> tuple[int, int]:
    """Run L-BFGS with backtracking. Return the pair count and the evaluation count."""
    z, g, d, size = vectors[POINT], vectors[GRADIENT], vectors[DIRECTION], 3 * n
    stored_count, scale = INT(0), 0.3 / penalty
    last_energy = slope = step = 0.0
    for evaluations in range(1, max_evaluations):
        pair_count = update_neighbor_list(vectors, pairs, multipliers, n, pair_count, 0.4)
        energy = evaluate_energy(vectors, pairs, multipliers, n, pair_count, side, penalty)
        if evaluations > 1:
            if energy > last_energy + 1e-4 * step * slope + 1e-14 * size:
                step *= 0.4
                for i in range(size):
                    z[i] = vectors[LAST_POINT, i] + step * d[i]
                continue
            index, sy, yy = stored_count % HISTORY_SIZE, 0.0, 0.0
            for i in range(size):
                s, y = step * d[i], g[i] - vectors[LAST_GRADIENT, i]
                vectors[STEPS + index, i], vectors[GRADIENT_CHANGES + index, i] = s, y
                sy += s * y
                yy += y * y
            if sy > 1e-10 * yy and yy > 0.0:
                vectors[SCALARS, index], scale = 1.0 / sy, sy / yy
                stored_count += 1
            else:
                stored_count, scale = INT(0), min(2.0 * scale, 1e3)
        norm = slope = max_component = 0.0
        for i in range(size):
            norm += g[i] * g[i]
            vectors[LAST_POINT, i], vectors[LAST_GRADIENT, i] = z[i], g[i]
        if norm < tolerance * tolerance:
            return pair_count, evaluations
        compute_direction(vectors, size, stored_count, scale)
        for i in range(size):
            slope += d[i] * g[i]
            max_component = max(max_component, abs(d[i]))
        last_energy, step = energy, min(1.0, MAX_STEP / max_component)
        for i in range(size):
            z[i] += step * d[i]
    return pair_count, max_evaluations


@compile_kernel
def update_multipliers(
    vectors: Floats,
    pairs: PairIndices,
    multipliers: Floats,
    n: int,
    pair_count: int,
    side: float,
    penalty: float,
) -> tuple[float, float, float]:
    """Return an estimate of the feasible sum of radii, its dual bound, and the overlap."""
    z = vectors[POINT]
    estimate = squared_change = 0.0
    for k in range(pair_count + 4 * n):
        if k < pair_count:
            row, column, a, b = PAIR, k, pairs[FIRST, k], pairs[SECOND, k]
            dx, dy = z[a] - z[b], z[a + Y] - z[b + Y]
            overlap = z[a + R] + z[b + R] - math.sqrt(dx * dx + dy * dy)
        else:
            column, wall = (k - pair_count) // 4, (k - pair_count) % 4
            row, coordinate = LEFT + wall, z[3 * column + wall // 2]
            overlap = z[3 * column + 2] - (side - coordinate if wall % 2 else coordinate)
            estimate += 0.25 * z[3 * column + 2]
        old_force = multipliers[row, column]
        multipliers[row, column] = force = max(0.0, old_force + penalty * overlap)
        estimate -= force * overlap
        squared_change += (force - old_force) * (force - old_force)
    return estimate, estimate + 0.5 * squared_change / penalty, math.sqrt(squared_change) / penalty


@compile_kernel
def anneal_circles(
    vectors: Floats,
    pairs: PairIndices,
    multipliers: Floats,
    n: int,
    side: float,
    penalty: float,
    temperatures: Floats,
    noise: Floats,
    offsets: NDArray[np.int64],
) -> None:
    """Run Langevin dynamics, one step per temperature, with random forces read from `noise`."""
    z, v, dt, pair_count = vectors[POINT], vectors[VELOCITY], vectors[TIME_STEP], INT(-1)
    for step in range(len(temperatures)):
        if step % 4 == 0:
            pair_count = update_neighbor_list(vectors, pairs, multipliers, n, pair_count, 0.6)
        evaluate_energy(vectors, pairs, multipliers, n, pair_count, side, penalty)
        retention = VELOCITY_RETENTION if step else 0.0
        noise_scale, samples = (
            math.sqrt(temperatures[step] * (1 - retention * retention)),
            noise[offsets[step] :],
        )
        for i in range(3 * n):
            v[i] = retention * v[i] - dt[i] * vectors[GRADIENT, i] + noise_scale * samples[i]
            z[i] += dt[i] * v[i]
