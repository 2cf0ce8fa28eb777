"""Circles on rings around the middle of the square. The layout is ShinkaEvolve's."""

import math

CIRCLES = 26  # task setting: n

Point = tuple[float, float]


# EVOLVE-BLOCK-START
def place_centers(count: int) -> list[Point]:
    """One circle in the middle, rings of 8, 16, 24... around it, and the last in a corner."""
    rings = 2
    while 2 + 4 * rings * (rings + 1) < count:
        rings += 1
    points = [(0.5, 0.5)]
    for ring in range(1, rings + 1):
        distance = 0.7 if ring == rings else 0.3 * (2 * ring / rings)
        for k in range(8 * ring):
            angle = 2 * math.pi * k / (8 * ring)
            points.append((0.5 + distance * math.cos(angle), 0.5 + distance * math.sin(angle)))
    points = [*points[: count - 1], (0.0, 0.0)]
    return [(min(max(x, 0.01), 0.99), min(max(y, 0.01), 0.99)) for x, y in points]


def fit_radii(centers: list[Point]) -> list[float]:
    """Starts each circle at its nearest wall, then scales down the pairs that overlap."""
    radii = [min(x, y, 1 - x, 1 - y) for x, y in centers]
    pairs = [(i, j) for i in range(len(centers)) for j in range(i + 1, len(centers))]
    for _ in range(min(len(pairs), max(1, 200_000 // (len(pairs) or 1)))):
        for i, j in pairs:
            dx, dy = centers[i][0] - centers[j][0], centers[i][1] - centers[j][1]
            distance = math.sqrt(dx * dx + dy * dy)
            if radii[i] + radii[j] > distance:
                scale = distance / (radii[i] + radii[j])
                radii[i] *= scale
                radii[j] *= scale
    return radii


# EVOLVE-BLOCK-END


def run_packing() -> tuple[list[Point], list[float], float]:
    centers = place_centers(CIRCLES)
    radii = fit_radii(centers)
    return centers, radii, math.fsum(radii)
