"""Scores a packing of circles in the unit square. It needs only the standard library."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

Point = tuple[float, float]
Pair = tuple[int, int, float]
"""Two circle indices and the distance between their centres."""


class InvalidArtifactError(Exception):
    """The artifact has a defect that shrinking radii cannot repair."""


def validate_numbers(values: Any, count: int, name: str) -> list[float]:
    if not isinstance(values, list) or len(values) != count:
        actual = f"has {len(values)}" if isinstance(values, list) else "is no list"
        raise InvalidArtifactError(f"{name} must be a list of {count} numbers, and {actual}.")
    for index, value in enumerate(values):
        if not isinstance(value, float) or not math.isfinite(value):
            raise InvalidArtifactError(
                f"{name}[{index}] is {value!r:.40}, which is no finite number."
            )
    return values


def parse_artifact(content: bytes, count: int) -> tuple[list[Point], list[float]]:
    try:
        artifact = json.loads(content, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise InvalidArtifactError(f"The solution cannot be read as JSON: {error}") from None
    if not isinstance(artifact, dict) or not {"centers", "radii"} <= artifact.keys():
        raise InvalidArtifactError('The solution must be a JSON object with "centers" and "radii".')
    radii = validate_numbers(artifact["radii"], count, "radii")
    if not isinstance(artifact["centers"], list) or len(artifact["centers"]) != count:
        raise InvalidArtifactError(f"centers must be a list of {count} points.")
    centers = []
    for index, (center, radius) in enumerate(zip(artifact["centers"], radii, strict=True)):
        x, y = validate_numbers(center, 2, f"centers[{index}]")
        if not (0 <= x <= 1 and 0 <= y <= 1):
            raise InvalidArtifactError(
                f"The centre of circle {index}, ({x}, {y}), is outside the square."
            )
        if radius < 0:
            raise InvalidArtifactError(f"Circle {index} has the negative radius {radius}.")
        centers.append((x, y))
    return centers, radii


def find_overlapping_pairs(centers: list[Point], radii: list[float]) -> list[Pair]:
    """Sweep along x, comparing only circles whose x distance permits an overlap."""
    order = sorted(range(len(centers)), key=centers.__getitem__)
    max_radius = max(radii)
    pairs = []
    for next_index, i in enumerate(order, start=1):
        x, y = centers[i]
        for j in order[next_index:]:
            dx, dy = centers[j][0] - x, centers[j][1] - y
            if dx > radii[i] + max_radius:
                break
            distance = math.sqrt(dx * dx + dy * dy)
            if radii[i] + radii[j] > distance:
                pairs.append((i, j, distance))
    return pairs


def compute_violations(centers: list[Point], radii: list[float], pairs: list[Pair]) -> list[float]:
    """Return each circle's largest overlap with a boundary or another circle; 0 if it has none."""
    violations = [
        max(0.0, r - x, r - y, x + r - 1, y + r - 1)
        for (x, y), r in zip(centers, radii, strict=True)
    ]
    for i, j, distance in pairs:
        overlap = radii[i] + radii[j] - distance
        violations[i], violations[j] = max(violations[i], overlap), max(violations[j], overlap)
    return violations


def legalize_radii(centers: list[Point], radii: list[float], pairs: list[Pair]) -> list[float]:
    """Shrink only the violating circles: by their violation, then by one ULP at a time."""
    violations = compute_violations(centers, radii, pairs)
    radii = [max(0.0, r - excess) for r, excess in zip(radii, violations, strict=True)]
    step_count = 0
    while any(violations := compute_violations(centers, radii, pairs)):
        # Shrinking a huge radius can leave an error of 2**50 ULPs, so later steps double.
        ulp_count = 2.0 ** max(0, step_count - 64)
        radii = [
            max(0.0, r - ulp_count * (r - math.nextafter(r, 0))) if excess else r
            for r, excess in zip(radii, violations, strict=True)
        ]
        step_count += 1
    return radii


def validate_artifact(content: bytes, count: int, atol: float, repair: bool) -> dict[str, Any]:
    details: dict[str, float | None] = dict.fromkeys(
        ("raw-score", "raw-violation", "legalization-deduction")
    )
    try:
        centers, radii = parse_artifact(content, count)
        raw_score = math.fsum(radii)
    except InvalidArtifactError as error:
        return {"valid": False, "reason": str(error), "details": details}
    except OverflowError:
        return {"valid": False, "reason": "The sum of the radii is not finite.", "details": details}
    pairs = find_overlapping_pairs(centers, radii)
    violations = compute_violations(centers, radii, pairs)
    max_violation = max(violations)
    details |= {"raw-score": raw_score, "raw-violation": max_violation}
    if max_violation <= atol:
        details["legalization-deduction"] = 0.0
        return {"valid": True, "score": raw_score, "details": details}
    if not repair:
        index = violations.index(max_violation)
        reason = f"Circle {index} crosses a wall or a circle by {max_violation:.3g}."
        return {"valid": False, "reason": reason, "details": details}
    radii = legalize_radii(centers, radii, pairs)
    score = math.fsum(radii)
    details["legalization-deduction"] = raw_score - score
    repaired = json.dumps({"centers": centers, "radii": radii, "reported_sum": score})
    return {"valid": True, "score": score, "details": details, "repaired": repaired}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--circles", type=int, required=True)
    parser.add_argument("--solution", type=Path, required=True)
    parser.add_argument("--atol", type=float, default=0.0)
    parser.add_argument("--legalize", action="store_true")
    parser.add_argument("--verdict", type=Path, required=True)
    options = parser.parse_args()
    verdict = validate_artifact(
        options.solution.read_bytes(), options.circles, options.atol, options.legalize
    )
    options.verdict.write_text(json.dumps(verdict), encoding="utf-8")


if __name__ == "__main__":
    main()
