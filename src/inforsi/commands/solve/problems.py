"""Per-problem settings: valid sizes, picture, and comparison with the best known values."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files

from inforsi.solvers.packing.exact import is_legal
from inforsi.solvers.parallel_search import Result
from inforsi.solvers.thomson.solve import MAX_POINTS
from inforsi.tasks.bundled.packing import picture as packing_picture
from inforsi.tasks.bundled.packing.configure import MAX_CIRCLES
from inforsi.tasks.bundled.thomson import picture as thomson_picture
from inforsi.tasks.bundled.thomson.validate import RECORD_TOLERANCE

PACKING_MARGIN = 1e-9
"""The table's sums are rounded, so a smaller difference indicates the same packing."""


@dataclass(frozen=True)
class Problem:
    name: str
    quantity: str
    sign: int
    """1 where a higher score is better, -1 where a lower one is."""
    sizes: range
    draw_picture: Callable[[Result], str]
    compare_with_row: Callable[[Result, dict[str, str], str], str]
    """Describes a result, given its row of the records table and the table's name."""

    def is_at_least_as_good(self, score: float, other_score: float) -> bool:
        return self.sign * score >= self.sign * other_score

    def compare_with_records(self, n: int, result: Result) -> str:
        """Describe how `result` compares with the task's table of best known values."""
        text = (files("inforsi.tasks") / "bundled" / self.name / "records.csv").read_text(
            encoding="utf-8"
        )
        table_name = "the table of " + re.findall(r"\d{4}-\d\d-\d\d", text)[0]
        for row in csv.DictReader(re.sub(r"(?m)^#.*\n", "", text).splitlines()):
            if row["n"] == str(n):
                return self.compare_with_row(result, row, table_name)
        return f"There is no value for n={n} in {table_name}."


def _compare_packing(result: Result, row: dict[str, str], table_name: str) -> str:
    gain = result["score"] - float(row["sum_radii"])
    table_name += f" ({row['sum_radii']})"
    if gain < -PACKING_MARGIN:
        return f"That is {-gain:.3g} below {table_name}."
    if gain <= PACKING_MARGIN:
        return f"That matches {table_name}."
    if not is_legal(result["centers"], result["radii"]):
        return (
            f"That would be above {table_name}, but it is not legal in exact rational arithmetic."
        )
    note = row["higher_claim"] and f" A later, unchecked claim is {row['higher_claim']}."
    return f"That is {gain:.3g} above {table_name}, and legal in exact rational arithmetic.{note}"


def _compare_thomson(result: Result, row: dict[str, str], table_name: str) -> str:
    excess = result["score"] - float(row["energy"])
    table_name += f" ({row['energy']})"
    if abs(excess) <= RECORD_TOLERANCE:
        return f"That matches {table_name}."
    return f"That is {abs(excess):.3g} {'worse' if excess > 0 else 'better'} than {table_name}."


PROBLEMS = {
    "packing": Problem(
        name="packing",
        quantity="sum of radii",
        sign=1,
        sizes=range(1, MAX_CIRCLES + 1),
        draw_picture=lambda result: packing_picture.render_svg(result["centers"], result["radii"]),
        compare_with_row=_compare_packing,
    ),
    "thomson": Problem(
        name="thomson",
        quantity="energy",
        sign=-1,
        sizes=range(2, MAX_POINTS + 1),
        draw_picture=lambda result: thomson_picture.render_svg(result["points"]),
        compare_with_row=_compare_thomson,
    ),
}
