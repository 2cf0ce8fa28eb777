"""Initial layouts."""

import math

import numpy as np

from .geometry import Floats, sample_hole_center

ROW_HEIGHT = math.sqrt(3) / 2


def scattered(n: int, rng: np.random.Generator) -> Floats:
    return np.column_stack([rng.random((n, 2)), np.full(n, 0.3 / math.sqrt(n))])


def generate_staggered_rows(n: int, rng: np.random.Generator) -> Floats:
    """Return hexagonal rows, with circles removed or added at random to total `n`."""
    row_count = max(1, round(math.sqrt(n / ROW_HEIGHT) + rng.uniform(-1, 1)))
    column_count = max(1.0, math.floor(2 * n / row_count + rng.random()) / 2)
    width = column_count + 0.5
    centers = [
        (x / width, (row + 0.5) / row_count)
        for row in range(row_count)
        for x in np.arange(0.5 + row % 2 / 2, width - 0.25)
    ]
    return _to_circles(np.array(centers), n, rng)


def generate_framed_rows(n: int, rng: np.random.Generator) -> Floats:
    """Return horizontal rows with a lens-shaped grain of vertical rows along each side wall.

    A row packs densely along a wall, but its staggered end wastes more area against a wall than
    against other rows. The best large packings all have such a frame.
    """
    spacing = (1 - 0.2 / math.sqrt(n)) / math.sqrt(ROW_HEIGHT * n)
    row_count = max(1, round((1 / spacing - 1) / ROW_HEIGHT + 1 + rng.uniform(-0.8, 0.8)))
    height = 1 / (row_count - 1 + 1 / ROW_HEIGHT)
    middle = _build_lattice(math.sqrt(spacing * height / ROW_HEIGHT), height, rng.random())
    middle = middle[middle[:, 1] < 1 - height / 4]
    grains, depths = [middle], [np.ones(len(middle))]
    edge_exponent = rng.uniform(1.5, 5)
    for wall in (0, 1):
        thickness = rng.uniform(spacing, spacing + 0.22) if rng.random() < 0.85 else 0.0
        pitch = 1 / max(1, round(1 / spacing + rng.uniform(-0.8, 0.8)))
        lens = _build_lattice(pitch, ROW_HEIGHT * pitch, 0.5)[:, ::-1]
        lens = lens[np.abs(lens[:, 1] - 0.5) < 0.5 - pitch / 5]
        lens[:, 0] = np.abs(wall - lens[:, 0])
        points = np.vstack([middle, lens])
        edge = thickness * (1 - 0.75 * np.abs(2 * points[:, 1] - 1) ** edge_exponent)
        edge_distances = (1 - points[:, 0] if wall else points[:, 0]) - edge
        depths[0] = np.minimum(depths[0], edge_distances[: len(middle)])
        if thickness:
            grains.append(lens)
            depths.append(-edge_distances[len(middle) :])
    # The n points farthest inside their own grain.
    indices = np.argsort(-rng.normal(np.concatenate(depths), 0.05 * spacing))[:n]
    centers = np.clip(np.vstack(grains)[indices], 0.1 * spacing, 1 - 0.1 * spacing)
    return _to_circles(centers, n, rng)


def _build_lattice(pitch: float, height: float, shift: float) -> Floats:
    """Return staggered rows that touch the bottom wall and extend past the other walls."""
    row, column = np.mgrid[: int(1 / height) + 1, -1 : int(1 / pitch) + 2].reshape(2, -1)
    x, y = (column + row % 2 / 2 + shift) * pitch, (row + 0.5 / ROW_HEIGHT) * height
    return np.column_stack([x, y])


def _to_circles(centers: Floats, n: int, rng: np.random.Generator) -> Floats:
    """Return exactly `n` circles: drop surplus centers, and insert missing ones into holes."""
    radius = 0.48 / math.sqrt(n)
    centers = rng.normal(rng.permutation(centers)[:n], 0.05 * radius)
    circles = np.column_stack([centers, np.full(len(centers), radius)])
    while len(circles) < n:
        circles = np.vstack([circles, [*sample_hole_center(circles, rng), radius / 4]])
    return circles
