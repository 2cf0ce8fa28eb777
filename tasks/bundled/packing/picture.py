"""Draws a packing as SVG."""

import argparse
import json
from pathlib import Path

SIDE = 1000


def render_svg(centers: list[list[float]], radii: list[float]) -> str:
    max_radius = max(radii) or 1
    circles = "".join(
        f'<circle cx="{x * SIDE:.2f}" cy="{(1 - y) * SIDE:.2f}" r="{r * SIDE:.2f}" '
        f'fill-opacity="{0.15 + 0.5 * r / max_radius:.2f}"/>'
        for (x, y), r in zip(centers, radii, strict=True)
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-4 -4 {SIDE + 8} {SIDE + 8}" role="img">'
        f"<title>{len(radii)} circles in the unit square</title>"
        f'<rect width="{SIDE}" height="{SIDE}" fill="none" stroke="#777" stroke-width="3"/>'
        f'<g fill="#2f7fc1" stroke="#2f7fc1" stroke-width="1.5">{circles}</g></svg>'
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solution", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()
    solution = json.loads(options.solution.read_bytes())
    options.output.write_text(render_svg(solution["centers"], solution["radii"]), encoding="utf-8")
