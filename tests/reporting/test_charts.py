from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from inforsi.ledger import History
from inforsi.ledger.records import Outcome, Purpose, RunRegistered, RunResult
from inforsi.pipeline.reporting.report.chart import build_charts
from inforsi.pipeline.reporting.study_summary import Run
from inforsi.pipeline.state.objective import Objective

SCORES = st.floats(allow_nan=False, allow_infinity=False) | st.floats(1, 1 + 1e-12)


def make_scored_run(number, score):
    run_key = f"r{number}a"
    registration = RunRegistered.model_construct(
        key=run_key, run_key=run_key, purpose=Purpose.CANDIDATE, factor_off=None
    )
    return Run(registration, RunResult(run=run_key, outcome=Outcome.VALID, score=score))


@given(
    st.lists(SCORES, min_size=2, max_size=6),
    st.none() | SCORES,
    st.sampled_from(["maximize", "minimize"]),
    st.sampled_from([0, 1e-9]),
)
def test_chart_marks_are_in_bounds_and_ordered_by_score(scores, record, direction, min_gain):
    summary = SimpleNamespace(
        runs=[make_scored_run(*numbered) for numbered in enumerate(scores)],
        objective=Objective(direction=direction, min_gain=min_gain),
        task=SimpleNamespace(record=record, metric="score"),
        adopted=[],
        history=History(),
    )
    built_charts = build_charts(summary)
    for chart in built_charts:
        assert all(0 <= mark.y <= 100 for mark in chart.marks)
        assert 1 <= len({label for _, label in chart.ticks}) == len(chart.ticks) <= 8
    heights = [mark.y for mark in sorted(built_charts[0].marks, key=lambda mark: -mark.run.score)]
    assert heights == sorted(heights)
