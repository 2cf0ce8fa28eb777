"""The energy and its gradient, with the inner loops delegated to built-in C functions."""

from itertools import combinations, starmap
from math import dist, fsum, hypot, inf
from operator import itemgetter

from inforsi.solvers.thomson.geometry import Point, apply_rotations
from inforsi.solvers.thomson.symmetry import Symmetry, find_inverse_indices

MAX_WEIGHT = 1e6
"""A larger weight means two points within 0.01, where the sums below lose precision."""


def coulomb_energy(points: list[Point]) -> float:
    return fsum(1.0 / distance for distance in starmap(dist, combinations(points, 2)))


class Field:
    """The energy of all the points, as a function of the free points of a symmetry."""

    def __init__(self, symmetry: Symmetry) -> None:
        self.symmetry = symmetry
        order = len(symmetry.rotations)
        n = symmetry.orbit_count * order + len(symmetry.fixed_points)
        self.cost = symmetry.orbit_count * (n + 90) + 3 * n + 100
        """The work of one descent step, in point pairs. The constants are overheads."""
        self._fixed_energy = coulomb_energy(symmetry.fixed_points)
        # The distance from a free point to an earlier point's image equals the distance from
        # that point to this one's inverse image. So only distances to later points are computed,
        # and each row is gathered from those.
        inverse_indices = find_inverse_indices(symmetry.rotations)
        offsets: list[int] = []
        self._rows = []
        size = 1
        for point_index in range(0, n - len(symmetry.fixed_points), order):
            earlier = [
                offset + point_index + inverse_index
                for offset in offsets
                for inverse_index in inverse_indices
            ]
            later = range(size, size + n - point_index - 1)
            row = [*earlier, 0, *later]  # Index 0 is the zero weight of the point itself.
            self._rows.append(itemgetter(*row))
            offsets.append(size - point_index - 1)
            size += len(later)

    def all_points(self, free: list[Point]) -> list[Point]:
        _, rotations, fixed_points, _ = self.symmetry
        return apply_rotations(free, rotations) + fixed_points if len(rotations) > 1 else free

    def evaluate(self, free: list[Point]) -> tuple[float, list[float]]:
        """Return the energy (inf if points are too close) and its flat tangential gradient."""
        order = len(self.symmetry.rotations)
        points = self.all_points(free)
        weights = [0.0]
        for orbit, p in enumerate(free):
            weights += [dist(p, q) ** -3.0 for q in points[orbit * order + 1 :]]
        xs, ys, zs = zip(*points, strict=True)
        xx, yy, zz = hypot(*xs) ** 2, hypot(*ys) ** 2, hypot(*zs) ** 2
        # Rows count a pair of moving points twice, and a pair with a fixed point once.
        energy = sum([1.0 / dist(p, q) for q in self.symmetry.fixed_points for p in free], 0.0)
        gradient: list[float] = []
        scale = order / 2.0
        for (x, y, z), get_row in zip(free, self._rows, strict=True):
            row = get_row(weights)
            length = hypot(*row)
            if length > MAX_WEIGHT:
                return inf, []
            # 2 a.b = |a|^2 + |b|^2 - |a - b|^2 makes math.dist a dot product, on Python 3.11 too.
            squared_length = length * length
            gx = squared_length + xx - dist(row, xs) ** 2
            gy = squared_length + yy - dist(row, ys) ** 2
            gz = squared_length + zz - dist(row, zs) ** 2
            radial = gx * x + gy * y + gz * z
            # On the unit sphere 1/d = (2 - 2 p.q) / d^3.
            energy += 2.0 * sum(row) - radial
            gradient += (
                scale * (gx - radial * x),
                scale * (gy - radial * y),
                scale * (gz - radial * z),
            )
        return scale * energy + self._fixed_energy, gradient
