"""Chart layout. Coordinates are percentages, so that a chart fits any width."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from inforsi.ledger.records import FinalRunPlan, Purpose
from inforsi.pipeline.reporting.study_summary import Run, StudySummary

TOP_Y, BOTTOM_Y, FAILED_Y = 6.0, 86.0, 96.0
TICK_COUNT = 4


@dataclass(frozen=True)
class Mark:
    run: Run
    kind: str
    x: float
    y: float


@dataclass(frozen=True)
class Chart:
    title: str
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    record: float | None
    steps: list[tuple[float, float]]
    """The vertices of the step line of the adopted score."""


def build_charts(summary: StudySummary) -> list[Chart]:
    """Return the score chart, and a log-scale distance chart if a linear axis hides late gains."""
    runs = [
        run for run in summary.runs if run.result and run.registration.purpose != Purpose.DIAGNOSTIC
    ]
    scores = [run.score for run in runs if run.score is not None]
    if not scores or len(runs) < 2:
        return []
    objective, record = summary.objective, summary.task.record
    values = [*scores, *([] if record is None else [record])]
    score_to_y = _build_scale(min(values), max(values))
    better = "higher" if objective.direction == "maximize" else "lower"
    title = f"{summary.task.metric}, {better} is better"
    ticks = [(score_to_y(tick), label) for tick, label in _compute_ticks(min(values), max(values))]
    record_y = None if record is None else score_to_y(record)
    charts = [_build_chart(title, summary, runs, score_to_y, ticks, record_y)]
    best_score = max(values, key=lambda value: objective.compute_gain(value, 0))
    gaps = [objective.compute_gain(best_score, score) for score in scores]
    gaps = [gap for gap in gaps if objective.min_gain < gap < math.inf]
    if gaps and min(gaps) < max(gaps) / 100:
        charts.append(_build_distance_chart(summary, runs, best_score, gaps))
    return charts


def _build_distance_chart(
    summary: StudySummary, runs: Sequence[Run], best_score: float, gaps: Sequence[float]
) -> Chart:
    min_exponent, max_exponent = math.ceil(math.log10(min(gaps))) - 2, math.log10(max(gaps))
    exponent_to_y = _build_scale(-max_exponent, -min_exponent)

    def compute_y(score: float) -> float:
        gap = summary.objective.compute_gain(best_score, score)
        return exponent_to_y(-math.log10(max(gap, 10.0**min_exponent, 5e-324)))

    step = math.ceil((max_exponent - min_exponent) / TICK_COUNT)
    ticks = [
        (exponent_to_y(-exponent), f"{'≤ ' * (exponent == min_exponent)}{10.0**exponent:g}")
        for exponent in range(min_exponent, math.floor(max_exponent) + 1, step)
    ]
    reference = "known" if best_score == summary.task.record else "run"
    title = f"Distance to the best {reference}, on a log scale"
    return _build_chart(title, summary, runs, compute_y, ticks, None)


def _build_chart(
    title: str,
    summary: StudySummary,
    runs: Sequence[Run],
    score_to_y: Callable[[float], float],
    ticks: list[tuple[float, str]],
    record: float | None,
) -> Chart:
    adopted_run_keys = {protocol_result.adopted for protocol_result in summary.adopted}
    best_versions = {plan.output.best for plan in summary.history.get_all(FinalRunPlan)}
    marks = [
        Mark(
            run,
            _classify_run(run, run.registration.run_key in adopted_run_keys, best_versions),
            round(100 * (index + 0.5) / len(runs), 2),
            FAILED_Y if run.score is None else score_to_y(run.score),
        )
        for index, run in enumerate(runs)
    ]
    adopted_marks = [mark for mark in marks if mark.kind == "adopted"]
    ends = [*(mark.x for mark in adopted_marks[1:]), 100.0]
    vertices = [
        (x, mark.y) for mark, end in zip(adopted_marks, ends, strict=False) for x in (mark.x, end)
    ]
    return Chart(title, marks, ticks, record, [vertex for vertex, _ in groupby(vertices)])


def _classify_run(run: Run, is_adopted: bool, best_versions: set[str]) -> str:
    if run.score is None:
        return "failed"
    if is_adopted or run.registration.purpose is Purpose.BASELINE:
        return "adopted"
    if run.registration.factor_off:
        return "cell"
    if run.registration.purpose is Purpose.CONFIRM:
        return "fresh" if run.registration.version in best_versions else "replaced"
    return "candidate"


def _build_scale(low: float, high: float) -> Callable[[float], float]:
    # Halve first: the difference of two finite scores can overflow.
    span = high / 2 - low / 2
    return lambda value: round(
        BOTTOM_Y + (TOP_Y - BOTTOM_Y) * ((value / 2 - low / 2) / span if span else 0.5), 2
    )


def _compute_ticks(low: float, high: float) -> list[tuple[float, str]]:
    approximate_step = high / TICK_COUNT - low / TICK_COUNT
    if approximate_step <= max(abs(low), abs(high)) * 1e-14 + 1e-300:
        return [(low, f"{low:.13g}")]
    power = 10.0 ** math.floor(math.log10(approximate_step))
    step = power * next(
        factor for factor in (1, 2, 5, 10) if factor * power >= 0.7 * approximate_step
    )
    ticks = (step * count for count in range(math.ceil(low / step), math.floor(high / step) + 1))
    return [(tick, f"{tick:.15g}") for tick in ticks]
