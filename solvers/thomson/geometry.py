"""Points on the unit sphere, and rotations of it."""

from math import cos, hypot, sin
from random import Random

Point = tuple[float, float, float]
Rotation = tuple[Point, Point, Point]
"""A matrix in row-major order."""

IDENTITY: Rotation = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


def normalize_vector(x: float, y: float, z: float) -> Point:
    length = hypot(x, y, z)
    return x / length, y / length, z / length


def sample_point(rng: Random) -> Point:
    return normalize_vector(rng.gauss(), rng.gauss(), rng.gauss())


def build_rotation(axis: Point, angle: float) -> Rotation:
    x, y, z = normalize_vector(*axis)
    c, s = cos(angle), sin(angle)
    t = 1.0 - c
    return (
        (t * x * x + c, t * x * y - s * z, t * x * z + s * y),
        (t * x * y + s * z, t * y * y + c, t * y * z - s * x),
        (t * x * z - s * y, t * y * z + s * x, t * z * z + c),
    )


def apply_rotations(points: list[Point], rotations: list[Rotation]) -> list[Point]:
    """Return the first point under every rotation, then the second point, and so on."""
    return [
        (a * x + b * y + c * z, d * x + e * y + f * z, g * x + h * y + i * z)
        for x, y, z in points
        for (a, b, c), (d, e, f), (g, h, i) in rotations
    ]
