"""The data of a sweep's comparison. An unknown value is None, never 0."""

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from inforsi.ledger import Ledger, LedgerError
from inforsi.pipeline.reporting.status import Json, status
from inforsi.pipeline.sweep.plan import PlannedStudy

StudyOutcome = tuple[str, str]
"""A state, as in the result of `run_study`, and the reason for it."""

DONE_STATES = ("finished", "reached_until")


@dataclass(frozen=True)
class Row:
    name: str
    values: dict[str, str]
    state: str
    reason: str
    uses_models: bool
    scale: str | None = None
    """The task, its metric and the direction. Scores on different scales are not comparable."""
    baseline: float | None = None
    best: float | None = None
    runs_to_best: int | None = None
    runs_used: int | None = None
    tokens: int | None = None
    cost: float | None = None


@dataclass(frozen=True)
class Statistics:
    mean: float
    deviation: float | None
    """The sample standard deviation, or None for a single study."""
    least: float
    most: float


@dataclass(frozen=True)
class Group:
    """The studies that differ only in their seed. The statistics omit unfinished ones."""

    values: dict[str, str]
    scale: str | None
    studies: list[str]
    counted: int
    best: Statistics | None
    runs_to_best: Statistics | None
    tokens: Statistics | None
    cost: Statistics | None


@dataclass(frozen=True)
class Comparison:
    rows: list[Row]
    groups: list[Group]


def compare_studies(
    studies: Sequence[PlannedStudy], outcomes: Mapping[str, StudyOutcome]
) -> Comparison:
    rows = [_build_row(study, *outcomes[study.name]) for study in studies]
    return Comparison(rows, group_rows(rows))


def group_rows(rows: Sequence[Row]) -> list[Group]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(item for item in row.values.items() if item[0] != "seed")].append(row)
    return [_build_group(dict(values), group) for values, group in groups.items()]


def _build_row(study: PlannedStudy, state: str, reason: str) -> Row:
    row = Row(study.name, study.values, state, reason, study.config.uses_models)
    # A study that never started has no results, and `reason` gives the cause.
    with suppress(LedgerError, OSError), Ledger.open(study.directory) as ledger:
        study_status, task = status(ledger), ledger.history.frozen.task
        token_counts = study_status["usage"]["input_tokens"], study_status["usage"]["output_tokens"]
        direction = "higher" if task["direction"] == "maximize" else "lower"
        return replace(
            row,
            scale=f"{task['name']}: {task['metric']}, {direction} is better",
            baseline=study_status["baseline"],
            best=study_status["best"],
            runs_to_best=_count_runs_to_best(study_status),
            runs_used=study_status["runs_used"],
            tokens=None if None in token_counts else sum(token_counts),
            cost=study_status["usage"]["cost"],
        )
    return row


def _count_runs_to_best(study_status: Json) -> int | None:
    run_ids = [run["id"] for run in study_status["runs"] if run["purpose"] != "confirm"]
    return run_ids.index(study_status["best_run"]) + 1 if study_status["best_run"] else None


def _build_group(values: dict[str, str], rows: Sequence[Row]) -> Group:
    done_rows = [row for row in rows if row.state in DONE_STATES]
    return Group(
        values=values,
        scale=next((row.scale for row in rows if row.scale), None),
        studies=[row.name for row in rows],
        counted=len(done_rows),
        best=_compute_statistics([row.best for row in done_rows]),
        runs_to_best=_compute_statistics([row.runs_to_best for row in done_rows]),
        tokens=_compute_statistics([row.tokens for row in done_rows]),
        cost=_compute_statistics([row.cost for row in done_rows]),
    )


def _compute_statistics(values: Sequence[float | None]) -> Statistics | None:
    samples = [value for value in values if value is not None]
    if not samples or len(samples) < len(values):
        return None
    deviation = statistics.stdev(samples) if len(samples) > 1 else None
    return Statistics(statistics.mean(samples), deviation, min(samples), max(samples))
