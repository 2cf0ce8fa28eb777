"""Local minimisation from a layout."""

from collections import deque
from collections.abc import Iterator
from math import hypot, inf, sqrt
from operator import mul, sub

from inforsi.solvers.thomson.coulomb import Field
from inforsi.solvers.thomson.geometry import Point

RELATIVE_TOLERANCE = 3e-15
"""A predicted decrease below this fraction of the energy is within rounding error."""
MAX_STEP = 0.5
"""The maximum change of a coordinate in one step, in units of the point spacing."""
HISTORY_SIZE = 6

CurvaturePair = tuple[list[float], list[float], float]
"""A step, the gradient change over it, and their dot product."""


def estimate_spacing(n: int) -> float:
    """Return the neighbour distance when `n` points cover the sphere in equilateral triangles."""
    return 3.8 / sqrt(n)


def _apply_inverse_hessian(gradient: list[float], history: deque[CurvaturePair]) -> list[float]:
    """Multiply `gradient` by the L-BFGS estimate of the inverse Hessian."""
    result, coefficients = gradient, []
    for step, change, product in reversed(history):
        coefficient = sum(map(mul, step, result)) / product
        result = [r - coefficient * c for r, c in zip(result, change, strict=False)]
        coefficients.append(coefficient)
    _, change, product = history[-1]
    scale = product / hypot(*change) ** 2
    result = [scale * r for r in result]
    for step, change, product in history:
        coefficient = coefficients.pop() - sum(map(mul, change, result)) / product
        result = [r + coefficient * s for r, s in zip(result, step, strict=False)]
    return result


def _apply_step(free: list[Point], step: list[float]) -> list[Point]:
    moved = []
    components = iter(step)
    for (x, y, z), dx, dy, dz in zip(free, components, components, components, strict=False):
        x, y, z = x + dx, y + dy, z + dz
        length = hypot(x, y, z)
        moved.append((x / length, y / length, z / length))
    return moved


def descend(
    field: Field, free: list[Point], quasi_newton: bool
) -> Iterator[tuple[float, list[Point]]]:
    """Yield the lowest energy so far and its free points after every evaluation.

    Without `quasi_newton`, use gradient descent with a step size that grows after each success.
    """
    energy, gradient = field.evaluate(free)
    yield energy, free
    if energy == inf:
        return
    spacing = estimate_spacing(len(field.all_points(free)))
    step_size = 0.1 * spacing**3 / len(field.symmetry.rotations)
    history: deque[CurvaturePair] = deque(maxlen=HISTORY_SIZE)
    while any(gradient):
        ascent, length = (
            (_apply_inverse_hessian(gradient, history), 1.0) if history else (gradient, step_size)
        )
        length = min(length, MAX_STEP * spacing / max(map(abs, ascent)))
        slope = sum(map(mul, ascent, gradient))
        while True:
            if length * slope < RELATIVE_TOLERANCE * energy:
                return
            step = [-length * u for u in ascent]
            trial = _apply_step(free, step)
            trial_energy, trial_gradient = field.evaluate(trial)
            if trial_energy < energy:
                break
            length *= 0.4
            yield energy, free
        if not history:
            step_size = 1.2 * length
        if quasi_newton:
            change = list(map(sub, trial_gradient, gradient))
            product = sum(map(mul, step, change))
            if product > 0.0:
                history.append((step, change, product))
        free, energy, gradient = trial, trial_energy, trial_gradient
        yield energy, free
