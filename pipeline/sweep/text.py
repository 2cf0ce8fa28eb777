"""The comparison's text, shared by the terminal table and the HTML page."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from inforsi.pipeline.core.formatting import UNKNOWN, format_cost, format_score
from inforsi.pipeline.sweep.comparison import DONE_STATES, Comparison, Group, Row, Statistics

ROW_HEADERS = ("Study", "State", "Best", "Runs to best", "Runs", "Tokens", "Cost")
GROUP_HEADERS = ("Setting", "Done", "Best", "Range", "Runs to best", "Tokens", "Cost")
GROUP_TITLE = "Across seeds: mean ± standard deviation of the studies that are done"
_COUNT_FORMAT, _COST_FORMAT = "{:,.0f}", "${:,.2f}"


def format_label(values: dict[str, str]) -> str:
    return " ".join(f"{key}={value}" for key, value in values.items()) or "all"


def format_row(row: Row) -> list[str]:
    counts = map(_format_count, (row.runs_to_best, row.runs_used, row.tokens))
    state = row.state.replace("_", " ")
    return [row.name, state, format_score(row.best), *counts, format_cost(row.cost)]


def format_group(group: Group) -> list[str]:
    best = group.best
    return [
        format_label(group.values),
        f"{group.counted} of {len(group.studies)}",
        _format_mean(best and _round_mean(best), "{:.13g}", "{:.2g}"),
        f"{format_score(best.least)} to {format_score(best.most)}" if best else UNKNOWN,
        _format_mean(group.runs_to_best, "{:.1f}", "{:.1f}"),
        _format_mean(group.tokens, _COUNT_FORMAT, _COUNT_FORMAT),
        _format_mean(group.cost, _COST_FORMAT, _COST_FORMAT),
    ]


def has_multiple_seeds(comparison: Comparison) -> bool:
    return len(comparison.groups) < len(comparison.rows)


def list_notes(comparison: Comparison) -> Iterator[str]:
    yield from (f"{scale}." for scale in list_scales(comparison))
    if not has_multiple_seeds(comparison):
        yield "Each setting ran once, so a difference may be random. Add seed=1,2,3 for a spread."
    uses_models = [row.uses_models for row in comparison.rows]
    if not all(uses_models):
        subject = "The studies with model=none" if any(uses_models) else "These studies"
        yield f"{subject} used no model: the catalogue team shows what known methods reach."


def list_scales(comparison: Comparison) -> list[str]:
    return list(dict.fromkeys(row.scale for row in comparison.rows if row.scale))


def list_stop_reasons(comparison: Comparison) -> list[str]:
    """Return each distinct reason, preceded by the names of the unfinished studies that have it."""
    names_by_reason = defaultdict(list)
    for row in comparison.rows:
        if row.state not in DONE_STATES:
            names_by_reason[row.reason].append(row.name)
    return [f"{', '.join(names)}: {reason}" for reason, names in names_by_reason.items()]


def format_progress(comparison: Comparison) -> str:
    done_count = sum(row.state in DONE_STATES for row in comparison.rows)
    remediation = " Run the same command to resume the rest." * (done_count < len(comparison.rows))
    return f"{done_count} of {len(comparison.rows)} studies are done.{remediation}"


def _format_count(count: float | None) -> str:
    return UNKNOWN if count is None else _COUNT_FORMAT.format(count)


def _round_mean(statistics: Statistics) -> Statistics:
    """Round the mean to the second significant digit of the deviation."""
    if not statistics.deviation:
        return statistics
    digit_count = 1 - math.floor(math.log10(statistics.deviation))
    return replace(statistics, mean=round(statistics.mean, digit_count))


def _format_mean(statistics: Statistics | None, mean_format: str, deviation_format: str) -> str:
    if not statistics:
        return UNKNOWN
    mean, deviation = mean_format.format(statistics.mean), statistics.deviation
    return mean if deviation is None else f"{mean} ± {deviation_format.format(deviation)}"
