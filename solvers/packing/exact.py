"""A feasibility check in exact rational arithmetic, free of rounding error."""

import math
from collections.abc import Iterable
from fractions import Fraction


def is_legal(centers: Iterable[Iterable[float]], radii: Iterable[float]) -> bool:
    """Return whether the circles lie in the unit square and do not overlap. They may touch."""
    rows = [(*center, radius) for center, radius in zip(centers, radii, strict=True)]
    if not all(math.isfinite(value) for row in rows for value in row):
        return False
    circles = [(Fraction(x), Fraction(y), Fraction(r)) for x, y, r in rows]
    if not all(0 <= r <= min(x, y, 1 - x, 1 - y) for x, y, r in circles):
        return False
    # Sweep line from the left: only circles that extend past this left edge can overlap it.
    active_circles: list[tuple[Fraction, Fraction, Fraction]] = []
    for x, y, r in sorted(circles, key=lambda circle: circle[0] - circle[2]):
        active_circles = [(u, v, s) for u, v, s in active_circles if u + s > x - r]
        if any((x - u) ** 2 + (y - v) ** 2 < (r + s) ** 2 for u, v, s in active_circles):
            return False
        active_circles.append((x, y, r))
    return True
