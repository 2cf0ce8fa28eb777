import pytest

import inforsi
from inforsi.ledger import History
from inforsi.ledger.submissions import Diagnostic, Factor, Proposal
from inforsi.pipeline.state.budget import count_evidence_runs
from inforsi.pipeline.state.objective import Objective, ScoredVersion
from inforsi.pipeline.workflow.rules import recomputes
from inforsi.pipeline.workflow.rules.adoption import AdoptionRule
from inforsi.pipeline.workflow.rules.allocation import AllocationRule
from inforsi.pipeline.workflow.rules.selection import ReviewedItem, SelectionRule

MAXIMIZE, MINIMIZE = (
    Objective(direction=direction, min_gain=1e-9) for direction in ("maximize", "minimize")
)
PROPOSAL = Proposal(
    title="t",
    hypothesis="h",
    mechanism="m",
    factors=[Factor(name="f", change="c", when_off="o")],
    predicted_low=0,
    predicted_high=1,
    compute="c",
)


def build_item(id, *scores, duplicates=(), content=PROPOSAL):
    return ReviewedItem(
        id=id, author=id[0], entry="e", item=content, scores=scores, duplicates=duplicates
    )


def apply_selection(*items, seed=1, **overrides):
    inputs = {"round": 3, "batch_limit": 2, "remaining_runs": 9, "last_selected": {}} | overrides
    decision = SelectionRule(items=items, **inputs).build_record("r3-select", 3, seed)
    assert recomputes(decision)
    return decision.output


def get_selected_ids(*items, **overrides):
    return [protocol.proposal_id for protocol in apply_selection(*items, **overrides).protocols]


def test_selection_gives_last_pick_to_least_recently_selected_author():
    items = build_item("a", 9, 7), build_item("b", 7), build_item("c", 2)
    assert get_selected_ids(*items) == ["a", "b"]
    assert get_selected_ids(*items, last_selected={"a": 1, "b": 2, "c": 1}) == ["a", "c"]


def test_selection_of_one_proposal_ignores_author_rotation():
    assert get_selected_ids(
        build_item("a", 9), build_item("b", 2), remaining_runs=1, last_selected={"a": 2}
    ) == ["a"]


def test_selection_drops_duplicate():
    selected = apply_selection(
        build_item("a", 9, duplicates=["b"]), build_item("b", 8), build_item("c", 1)
    )
    assert [protocol.proposal_id for protocol in selected.protocols] == ["a", "c"]
    assert selected.passed_over == {"b": "duplicate of a"}


def test_selection_drops_duplicate_marked_on_lower_ranked_proposal():
    assert get_selected_ids(
        build_item("a", 9), build_item("b", 8, duplicates=["a"]), build_item("c", 1)
    ) == ["a", "c"]


def test_selection_ranks_by_mean_score():
    assert get_selected_ids(build_item("a", 9, 1), build_item("b", 6, 6), batch_limit=1) == ["b"]


def test_spare_runs_exclude_the_run_of_each_protocol():
    assert apply_selection(build_item("a", 9), build_item("b", 8), remaining_runs=5).spare_runs == 3


def test_selection_breaks_ties_by_seed():
    items = build_item("a", 5), build_item("b", 5), build_item("c", 5)
    assert {get_selected_ids(*items, seed=seed)[0] for seed in range(30)} == {"a", "b", "c"}
    assert get_selected_ids(*items) == get_selected_ids(*reversed(items))


def test_selection_keeps_top_three_diagnostics():
    content = Diagnostic(question="q", change="c")
    items = [build_item(id, score, content=content) for score, id in enumerate("abcd", 1)]
    assert [experiment.id for experiment in apply_selection(*items).experiments] == ["d", "c", "b"]


def build_version(run_key, score, size=100):
    return ScoredVersion(run_key=run_key, protocol=run_key, score=score, size=size)


@pytest.mark.parametrize(
    ("score", "factors", "affordable", "cells", "diagnoses"),
    [
        (2, 3, 4, 3, True),
        (2, 3, 3, 3, False),
        (2, 3, 2, 0, True),
        (2, 0, 1, 0, True),
        (1, 3, 0, 0, False),
    ],
)
def test_allocation_funds_all_cells_or_none_before_diagnostics(
    score, factors, affordable, cells, diagnoses
):
    allocation = AllocationRule(
        goal=MAXIMIZE,
        baseline=1,
        candidates=[build_version("worse", 0), build_version("best", score)],
        factors={"best": ["p1", "p2", "p3"][:factors]},
        has_experiments=True,
        affordable=affordable,
    ).compute_output(None)
    assert len(allocation.factors) == cells
    assert bool(allocation.no_cells_because) == (not cells)
    assert (allocation.no_diagnosis_because is None) == diagnoses


@pytest.mark.parametrize(
    ("objective", "prefer_simpler", "candidates", "cells", "adopted"),
    [
        (MAXIMIZE, False, [build_version("a", 2), build_version("b", 3)], [], "b"),
        (MAXIMIZE, False, [build_version("a", 2), build_version("b", 2 + 1e-15)], [], "a"),
        (MAXIMIZE, False, [build_version("a", 1 + 1e-10)], [], None),
        (MAXIMIZE, False, [build_version("a", 2)], [build_version("cell", 3)], "cell"),
        (MAXIMIZE, False, [build_version("a", 2)], [build_version("cell", 2 + 1e-15)], "a"),
        (MINIMIZE, False, [build_version("a", 2), build_version("b", -3)], [], "b"),
        (MAXIMIZE, False, [build_version("a", 1, size=50)], [], None),
        (MAXIMIZE, True, [build_version("a", 1, size=50)], [], "a"),
        (MAXIMIZE, True, [build_version("a", 1, size=100)], [], None),
        (MAXIMIZE, True, [build_version("a", 1, size=50), build_version("b", 1, size=40)], [], "b"),
        (MAXIMIZE, True, [build_version("a", 1 - 1e-12, size=50)], [], None),
    ],
)
def test_adoption_selects_best_or_simpler_version(
    objective, prefer_simpler, candidates, cells, adopted
):
    output = AdoptionRule(
        goal=objective,
        prefer_simpler=prefer_simpler,
        baseline=build_version("base", 1),
        candidates=candidates,
        cells=cells,
    ).compute_output(None)
    assert (output.run_key, output.baseline) == (adopted, adopted or "base")


def test_evidence_budget_avoids_floating_point_error():
    config = inforsi.configure("study=packing26", "runs=90", "evidence_share=0.7")
    assert count_evidence_runs(History(), config) == 63
