from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from inforsi.pipeline.workflow.rules import recomputes
from inforsi.pipeline.workflow.rules.assignment import AssignmentRule


@st.composite
def generate_rules(draw):
    count = draw(st.integers(1, 5))
    entries = tuple(f"e{n}" for n in range(count + draw(st.integers(0, 2))))
    choices = {
        f"researcher-{n}": draw(st.permutations(entries))[: draw(st.integers(count, len(entries)))]
        for n in range(1, count + 1)
    }
    return AssignmentRule(entries=entries, choices=choices)


@given(generate_rules())
@settings(max_examples=200)
def test_assignment_minimizes_total_rank_and_breaks_ties_by_team_order(rule):
    preferences = list(rule.choices.values())
    feasible_ranks = (
        ranks
        for ranks in product(*(range(len(choices)) for choices in preferences))
        if len({choices[rank] for choices, rank in zip(preferences, ranks, strict=True)})
        == len(preferences)
    )
    expected = min(feasible_ranks, key=lambda ranks: (sum(ranks), ranks))
    decision = rule.build_record("r0-assign", 0)
    assert list(decision.output.ranks.values()) == [rank + 1 for rank in expected]
    assert len(set(decision.output.entries.values())) == len(preferences)
    assert recomputes(decision)


def test_assignment_follows_team_order_for_identical_preferences():
    entries = tuple(f"e{n}" for n in range(16))
    rule = AssignmentRule(entries=entries, choices={f"r{n}": entries for n in range(16)})
    assert tuple(rule.compute_output(None).entries.values()) == entries
