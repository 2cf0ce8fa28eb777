"""Starting points for a descent: new layouts, and perturbations of an existing one."""

from itertools import repeat
from math import cos, dist, pi, sin, sqrt
from random import Random

from inforsi.solvers.thomson.coulomb import Field
from inforsi.solvers.thomson.descent import estimate_spacing
from inforsi.solvers.thomson.geometry import (
    Point,
    apply_rotations,
    build_rotation,
    normalize_vector,
    sample_point,
)

CANDIDATE_COUNT = 4
"""The number of random locations compared for each point of a new layout."""


def add_noise(free: list[Point], deviation: float, rng: Random) -> list[Point]:
    gauss = rng.gauss
    return [
        normalize_vector(
            x + gauss(0.0, deviation), y + gauss(0.0, deviation), z + gauss(0.0, deviation)
        )
        for x, y, z in free
    ]


def spiral(n: int, rng: Random) -> list[Point]:
    """Return the Fibonacci spiral, with slight noise to move it off any saddle point."""
    golden_angle = pi * (3.0 - sqrt(5.0))
    heights = [1.0 - (2 * i + 1) / n for i in range(n)]
    points = [
        (sqrt(1.0 - z * z) * cos(golden_angle * i), sqrt(1.0 - z * z) * sin(golden_angle * i), z)
        for i, z in enumerate(heights)
    ]
    return add_noise(points, 1e-3, rng)


def scattered(field: Field, rng: Random) -> list[Point]:
    """Return free points, each at the random candidate location with the most clearance."""
    _, rotations, fixed_points, orbit_count = field.symmetry
    free, occupied = [], list(fixed_points)

    def compute_clearance(orbit: list[Point]) -> float:
        return min(map(dist, repeat(orbit[0]), orbit[1:] + occupied), default=2.0)

    for _ in range(orbit_count):
        orbit = max(
            (apply_rotations([sample_point(rng)], rotations) for _ in range(CANDIDATE_COUNT)),
            key=compute_clearance,
        )
        free.append(orbit[0])
        occupied += orbit
    return free


def jittered(field: Field, free: list[Point], rng: Random) -> list[Point]:
    """Displace every point far enough to change some of its neighbours."""
    spacing = estimate_spacing(len(field.all_points(free)))
    return add_noise(free, spacing * rng.uniform(0.25, 0.45), rng)


def twisted(field: Field, free: list[Point], rng: Random) -> list[Point]:
    """Rotate a spherical cap about its center, preserving the lattice on both sides of the cut."""
    spacing = estimate_spacing(len(field.all_points(free)))
    center = rng.choice(free)
    max_radius = sqrt(2.0 / len(field.symmetry.rotations))  # With its images, half the sphere.
    radius = rng.uniform(1.2 * spacing, max_radius)
    displacement = rng.choice((-1, 1)) * rng.uniform(0.5, 1.5) * spacing
    rotations = [build_rotation(center, displacement / radius)]
    rotated = []
    for point in free:
        nearest = min(
            apply_rotations([point], field.symmetry.rotations), key=lambda p: dist(p, center)
        )
        rotated.append(
            apply_rotations([nearest], rotations)[0] if dist(nearest, center) < radius else point
        )
    return add_noise(rotated, 0.05 * spacing, rng)
