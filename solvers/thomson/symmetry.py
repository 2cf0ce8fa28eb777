"""The finite rotation groups, and the configurations of n points that are invariant under them."""

from functools import cache
from itertools import combinations
from math import dist, sqrt, tau
from typing import NamedTuple

from inforsi.solvers.thomson.geometry import (
    IDENTITY,
    Point,
    Rotation,
    apply_rotations,
    build_rotation,
    normalize_vector,
)

Axis = tuple[Point, int]
"""A direction, and the order of the rotation about it."""


class Symmetry(NamedTuple):
    name: str
    rotations: list[Rotation]
    """The group, identity first."""
    fixed_points: list[Point]
    """Points on the group's axes, which cannot move."""
    orbit_count: int
    """The number of free points. Each represents its images under the whole group."""


def _build_group_axes() -> dict[str, tuple[Axis, ...]]:
    """Return one axis of each class for each group. Together they generate the group."""
    north, south, diagonal = (0.0, 0.0, 1.0), (0.0, 0.0, -1.0), (1.0, 1.0, 1.0)
    east = (1.0, 0.0, 0.0)
    axes: dict[str, tuple[Axis, ...]] = {}
    for fold in (2, 3, 4, 5, 6):
        bisector = apply_rotations([east], [build_rotation(north, tau / (2 * fold))])[0]
        axes[f"C{fold}"] = ((north, fold), (south, fold))
        axes[f"D{fold}"] = ((north, fold), (east, 2), (bisector, 2))
    axes["T"] = ((diagonal, 3), ((-1.0, -1.0, -1.0), 3), (north, 2))
    axes["O"] = ((north, 4), (diagonal, 3), ((1.0, 1.0, 0.0), 2))
    axes["I"] = (((0.0, 1.0, (1.0 + sqrt(5.0)) / 2.0), 5), (diagonal, 3), (north, 2))
    return axes


def _is_same_rotation(first: Rotation, second: Rotation) -> bool:
    return dist(first[0] + first[1], second[0] + second[1]) < 1e-6


@cache
def _generate_group(axes: tuple[Axis, ...]) -> tuple[list[Rotation], list[list[Point]]]:
    """Return the rotations, and for each axis the orbit of its intersection with the sphere."""
    generators = [build_rotation(direction, tau / fold) for direction, fold in axes]
    rotations = [IDENTITY]
    for rotation in rotations:  # Grows until it is closed under the generators.
        for generator in generators:
            first, second, third = apply_rotations(list(rotation), [generator])
            if not any(
                _is_same_rotation((first, second, third), existing) for existing in rotations
            ):
                rotations.append((first, second, third))
    poles: list[list[Point]] = [[] for _ in axes]
    for axis_poles, (direction, _) in zip(poles, axes, strict=True):
        for image in apply_rotations([normalize_vector(*direction)], rotations):
            if all(dist(image, existing) > 1e-6 for existing in axis_poles):
                axis_poles.append(image)
    return rotations, poles


def find_inverse_indices(rotations: list[Rotation]) -> list[int]:
    """Return the index of each rotation's inverse within the group."""
    transposed = [
        ((a, d, g), (b, e, h), (c, f, i)) for (a, b, c), (d, e, f), (g, h, i) in rotations
    ]
    return [
        next(
            index
            for index, existing in enumerate(rotations)
            if _is_same_rotation(inverse, existing)
        )
        for inverse in transposed
    ]


def no_symmetry(n: int) -> Symmetry:
    return Symmetry("C1", [IDENTITY], [], n)


def symmetries(n: int) -> list[Symmetry]:
    """Return each group and choice of occupied axes that leaves a whole number of free orbits."""
    unique: dict[tuple[str, tuple[int, ...]], Symmetry] = {}
    for name, axes in _build_group_axes().items():
        rotations, poles = _generate_group(axes)
        for count in range(len(poles) + 1):
            for occupied in combinations(poles, count):
                fixed_points = [point for orbit in occupied for point in orbit]
                orbit_count, remainder = divmod(n - len(fixed_points), len(rotations))
                if orbit_count > 0 and not remainder:
                    # Choices with the same orbit sizes are equivalent under rotation.
                    sizes = tuple(sorted(map(len, occupied)))
                    unique.setdefault(
                        (name, sizes), Symmetry(name, rotations, fixed_points, orbit_count)
                    )
    return list(unique.values())
