"""Packings as arrays of (x, y, r) rows in the unit square, and their feasibility."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Pairs = NDArray[np.intp]

MARGIN = 1e-15
"""Exceeds a computed gap's rounding error, so that feasibility holds in exact arithmetic."""


@dataclass(frozen=True)
class Packing:
    circles: Floats
    score: float
    """The sum of radii once feasible. An estimate while small overlaps remain."""
    origin: str
    """The method that found this arrangement."""


def compute_distances(points: Floats, others: Floats) -> Floats:
    dx, dy = points[:, :1] - others[:, 0], points[:, 1:2] - others[:, 1]
    return np.sqrt(dx * dx + dy * dy)


def find_close_pairs(circles: Floats, gap: float) -> tuple[Pairs, Floats]:
    """Return the pairs of circles less than `gap` apart, and their center distances."""
    order = (circles[:, 1] - circles[:, 2]).argsort()
    y, r = circles[order, 1], circles[order, 2]
    # Sorted by lowest point, a circle's candidates are a contiguous range of its successors.
    index = np.arange(len(circles))
    candidate_counts = np.maximum((y - r).searchsorted(y + r + gap) - index - 1, 0)
    first = index.repeat(candidate_counts)
    second = (
        first
        + 1
        + np.arange(len(first))
        - (candidate_counts.cumsum() - candidate_counts).repeat(candidate_counts)
    )
    pairs = order[np.column_stack([first, second])]
    center_distances = np.hypot(*(circles[pairs[:, 0], :2] - circles[pairs[:, 1], :2]).T)
    is_close = center_distances < r[first] + r[second] + gap
    return pairs[is_close], center_distances[is_close]


def compute_wall_distances(points: Floats) -> Floats:
    wall_distances: Floats = (0.5 - np.abs(points[:, :2] - 0.5)).min(axis=1)
    return wall_distances


def sample_hole_center(circles: Floats, rng: np.random.Generator) -> Floats:
    """Return the one of 24 random points at which the largest circle would fit."""
    points = rng.random((24, 2))
    gaps = (compute_distances(points, circles) - circles[:, 2]).min(axis=1)
    point: Floats = points[np.minimum(gaps, compute_wall_distances(points)).argmax()]
    return point


def shrink_to_legal(circles: Floats) -> Floats:
    """Split each overlap between its two circles. The result is feasible at tolerance 0."""
    feasible = np.clip(circles, 0.0, 1.0)
    radii = feasible[:, 2] = np.minimum(feasible[:, 2], compute_wall_distances(feasible))
    pairs, center_distances = find_close_pairs(feasible, MARGIN)
    np.minimum.at(radii, pairs, center_distances[:, None])
    # No radius now reaches another center, so each is at least half of its overlap.
    overlap = np.zeros(len(feasible))
    np.maximum.at(overlap, pairs, (radii[pairs].sum(axis=1) - center_distances)[:, None])
    feasible[:, 2] = np.maximum(radii - overlap / 2 - MARGIN, 0.0)
    return feasible


def sum_radii(circles: Floats) -> float:
    return math.fsum(circles[:, 2])
