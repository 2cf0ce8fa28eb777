"""Draws each size's points as SVG: the near half of the sphere, with its defects coloured."""

import argparse
import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

Vector = Sequence[float]

CELL_SIZE, RADIUS, COLUMN_COUNT, LEGEND_HEIGHT = 250, 100, 4, 30
NEIGHBOUR_CANDIDATE_COUNT = 10
"""The number of nearest points that are tested as each point's neighbours."""
DEGREE_CLASSES = (("5 neighbours or fewer", "#d9480f"), ("6", "#868e96"), ("7 or more", "#1c7ed6"))


def _compute_dot_product(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def find_hull_edges(points: Sequence[Vector]) -> set[tuple[int, int]]:
    """Return the edges of the points' convex hull. A planar square face has no diagonal."""
    edges = set()
    for i, point in enumerate(points):
        by_distance = sorted(range(len(points)), key=lambda j: math.dist(point, points[j]))
        offsets = {
            j: [q - p for p, q in zip(point, points[j], strict=True)]
            for j in by_distance[1 : 2 * NEIGHBOUR_CANDIDATE_COUNT]
        }
        for j, k in combinations(by_distance[1 : NEIGHBOUR_CANDIDATE_COUNT + 1], 2):
            a, b = offsets[j], offsets[k]
            normal = [
                a[1] * b[2] - a[2] * b[1],
                a[2] * b[0] - a[0] * b[2],
                a[0] * b[1] - a[1] * b[0],
            ]
            outward = math.copysign(1.0, _compute_dot_product(normal, point))
            tolerance = 1e-5 * math.hypot(*normal)
            others = (offset for other, offset in offsets.items() if other not in (j, k))
            if all(
                outward * _compute_dot_product(normal, offset) < -tolerance for offset in others
            ):
                edges |= {(min(i, end), max(i, end)) for end in (j, k)}
    return edges


def _render_sphere(vectors: Sequence[Vector]) -> str:
    points = [[value / math.hypot(*vector) for value in vector] for vector in vectors]
    edges = find_hull_edges(points)
    degrees = Counter(end for edge in edges for end in edge)
    positions = [f"{RADIUS * x:.1f} {-RADIUS * y:.1f}" for x, y, _ in points]
    lines = "".join(
        f"M{positions[i]}L{positions[j]}"
        for i, j in sorted(edges)
        if points[i][2] + points[j][2] > 0
    )
    degree_classes = [min(max(degrees[i], 5), 7) - 5 for i in range(len(points))]
    dot_radius = min(6.0, 45 / math.sqrt(len(points)))
    dots = "".join(
        f'<circle transform="translate({positions[i]})" r="{dot_radius:.1f}" '
        f'fill="{DEGREE_CLASSES[degree_classes[i]][1]}" '
        f'opacity="{1 if points[i][2] >= 0 else 0.15}"/>'
        for i in sorted(range(len(points)), key=lambda i: points[i][2])
    )
    defect_count = sum(degree_class != 1 for degree_class in degree_classes)
    return (
        f'<g fill="none" stroke="#868e96"><circle r="{RADIUS}" opacity="0.4"/>'
        f'<path d="{lines}" stroke-width="{dot_radius / 6:.2f}"/></g>{dots}'
        f'<text y="{RADIUS + 22}" text-anchor="middle">'
        f"n = {len(points)}, {defect_count} defects</text>"
    )


def render_svg(points: Mapping[str, Sequence[Vector]]) -> str:
    layouts = sorted(points.values(), key=len)
    width = CELL_SIZE * min(len(layouts), COLUMN_COUNT)
    height = CELL_SIZE * math.ceil(len(layouts) / COLUMN_COUNT) + LEGEND_HEIGHT
    spheres = "".join(
        f'<g transform="translate({CELL_SIZE * (index % COLUMN_COUNT + 0.5):g} '
        f'{CELL_SIZE * (index // COLUMN_COUNT + 0.46):g})">{_render_sphere(layout)}</g>'
        for index, layout in enumerate(layouts)
    )
    legend = " ".join(
        f'<tspan fill="{colour}">&#9679; {name}</tspan>' for name, colour in DEGREE_CLASSES
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img" '
        'font-family="sans-serif" font-size="12" fill="#777">'
        f"<title>Points on the sphere and their defects</title>{spheres}"
        f'<text x="{width / 2:g}" y="{height - 10}" text-anchor="middle">{legend}</text></svg>'
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for flag in ("--solution", "--output"):
        parser.add_argument(flag, type=Path, required=True)
    options = parser.parse_args()
    options.output.write_text(
        render_svg(json.loads(options.solution.read_bytes())["points"]), "utf-8"
    )
