"""Derives the packing task's config from the number of circles."""

import csv
from pathlib import Path

from inforsi.tasks.format.config import TaskConfig
from inforsi.tasks.format.contract import TaskError

MAX_CIRCLES = 2048


def find_record(n: int) -> float | None:
    lines = Path(__file__).with_name("records.csv").read_text(encoding="utf-8").splitlines()
    rows = csv.DictReader(line for line in lines if not line.startswith("#"))
    return next((float(row["sum_radii"]) for row in rows if int(row["n"]) == n), None)


def configure_task(config: TaskConfig) -> tuple[TaskConfig, dict[str, str]]:
    """Return the config for its settings, and values for the description's {{placeholders}}."""
    n = config.settings["n"]
    if not isinstance(n, int) or not 1 <= n <= MAX_CIRCLES:
        raise TaskError(f"Packing requires n to be an integer from 1 to {MAX_CIRCLES}, not {n}.")
    record = find_record(n)
    record_sentence = f"The best published sum for {n} circles is {record}."
    return (
        config.model_copy(update={"name": f"packing{n}", "record": record}),
        {"record": record_sentence if record else f"No best sum is on file for {n} circles."},
    )
