"""Converts the return value of run_packing() to the content of solution.json."""

from typing import Any


def produce(run: Any) -> dict[str, object]:
    centers, radii, reported_sum = run.call()
    return {"centers": centers, "radii": radii, "reported_sum": reported_sum}
