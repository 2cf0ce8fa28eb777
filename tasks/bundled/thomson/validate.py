"""Scores points on the sphere against the lowest known energies. Standard library only."""

import argparse
import csv
import json
import math
from itertools import combinations
from pathlib import Path
from typing import Any

Point = tuple[float, float, float]

MIN_DISTANCE = 1e-9
"""A shorter vector has no direction, and closer points count as coincident."""
RECORD_TOLERANCE = 1e-6
"""An energy within this distance of a record matches it. Records are rounded to 1e-7."""
RATIO_DECIMALS = 9


class InvalidArtifactError(Exception):
    """The artifact cannot be scored."""


def read_records() -> dict[int, float]:
    with Path(__file__).with_name("records.csv").open(encoding="utf-8") as file:
        rows = csv.DictReader(line for line in file if line[0] != "#")
        return {int(row["n"]): float(row["energy"]) for row in rows}


def project_to_sphere(vector: Any, name: str) -> Point:
    match vector:
        case [float(x), float(y), float(z)] if all(map(math.isfinite, vector)):
            if math.hypot(x, y, z) < MIN_DISTANCE:
                raise InvalidArtifactError(
                    f"{name} is at the origin, so it has no place on the sphere."
                )
            # Scaled first: a length that overflows would put the point at the centre.
            max_component = max(map(abs, vector))
            x, y, z = x / max_component, y / max_component, z / max_component
            length = math.hypot(x, y, z)
            return x / length, y / length, z / length
    raise InvalidArtifactError(f"{name} is {vector!r:.80}, not three finite numbers.")


def compute_energy(vectors: Any, n: int) -> float:
    if not isinstance(vectors, list) or len(vectors) != n:
        actual_count = len(vectors) if isinstance(vectors, list) else "no list of"
        raise InvalidArtifactError(f"For n={n} there are {actual_count} points.")
    points = [
        project_to_sphere(vector, f"For n={n}, point {i}") for i, vector in enumerate(vectors)
    ]
    terms = []
    for i, j in combinations(range(n), 2):
        distance = math.dist(points[i], points[j])
        if distance < MIN_DISTANCE:
            raise InvalidArtifactError(f"For n={n}, points {i} and {j} coincide.")
        terms.append(1.0 / distance)
    return math.fsum(terms)


def parse_artifact(content: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the points and the seconds, each keyed by size. Only a run's artifact has seconds."""
    try:
        artifact = json.loads(content, parse_int=float)
    except (ValueError, RecursionError) as error:
        raise InvalidArtifactError(f"The solution is not JSON: {error}") from None
    match artifact:
        case {"points": dict(points), "seconds": dict(seconds)}:
            return points, {n: time for n, time in seconds.items() if isinstance(time, float)}
        case {"points": dict(points)}:
            return points, {}
    raise InvalidArtifactError(
        'The solution must look like {"points": {"16": [[x, y, z], ...], ...}}.'
    )


def validate_artifact(content: bytes, sizes: list[int]) -> dict[str, Any]:
    try:
        points, seconds = parse_artifact(content)
        energies = {n: compute_energy(points.get(str(n)), n) for n in sizes}
    except InvalidArtifactError as error:
        return {"valid": False, "reason": str(error)}
    records = read_records()
    ratios = {n: round(records[n] / energy, RATIO_DECIMALS) for n, energy in energies.items()}
    excess = {n: energy - records[n] for n, energy in energies.items()}
    per_size = {
        str(n): {
            "energy": round(energies[n], 10),
            "record": records[n],
            "excess": round(excess[n], 7) + 0.0,
            "ratio": ratios[n],
            "seconds": seconds.get(str(n)),
        }
        for n in sizes
    }
    return {
        "valid": True,
        "score": round(sum(ratios.values()) / len(ratios), RATIO_DECIMALS),
        "details": {
            "per_n": per_size,
            "records_matched": [n for n in sizes if abs(excess[n]) <= RECORD_TOLERANCE],
            "records_beaten": [n for n in sizes if excess[n] < -RECORD_TOLERANCE],
        },
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", type=json.loads, default=list(read_records()), help="as [16, 47]"
    )
    for flag in ("--solution", "--verdict"):
        parser.add_argument(flag, type=Path, required=True)
    options = parser.parse_args()
    options.verdict.write_text(
        json.dumps(validate_artifact(options.solution.read_bytes(), options.sizes)), "utf-8"
    )
