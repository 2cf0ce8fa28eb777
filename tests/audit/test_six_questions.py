"""The six questions' conditions, and the batching, over any entries and probabilities."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inforsi import Entry, Stopped
from inforsi.eval.round_zero.audit_input import AuditInput
from inforsi.eval.round_zero.ideas import read_ideas
from inforsi.eval.round_zero.model_judge import ModelJudge
from inforsi.eval.round_zero.questions import build_questions, collect_entries
from inforsi.eval.round_zero.six_questions import evaluate_six_questions
from tests.audit.support import CHECKOUT

IDEAS = read_ideas(CHECKOUT / "tasks/bundled/packing")


def build_audit_input(lengths):
    """Distribute entries round-robin among a, b and c, and assign each author their first."""
    entries = [
        Entry(f"{'abc'[index % 3]}{index // 3}", "abc"[index % 3], "Name", "x" * length, "r0-draft")
        for index, length in enumerate(lengths)
    ]
    assignment = {author: f"{author}0" for author in "abc"}
    return AuditInput(Path(), "id", False, False, "A task.", IDEAS, entries, assignment)


@pytest.mark.parametrize(
    ("changed", "failing"),
    [
        ({}, ""),
        ({"leads:a0:K1": 0.5}, "13"),
        ({"leads:a0:K1": 0, "leads:a1:K1": 1}, "3"),
        ({"dead_end:c0:D1:D2": 0.51}, "3"),
        ({"same:a0:c0": 0.51}, "2"),
        ({"changes_code:b0": 0.5}, "4"),
        ({"gives_answer:b0": 0.51}, "5"),
        ({"same:a0:c1": 1, "changes_code:b1": 0, "gives_answer:b1": 1}, ""),
    ],
)
def test_probabilities_determine_failing_questions(changed, failing):
    audit_input = build_audit_input([1] * 6)
    questions = build_questions(audit_input, IDEAS)
    passing_probabilities = {
        question.id: float(question.kind == "changes_code") for question in questions
    } | {"leads:a0:K1": 0.51}
    assert changed.keys() <= passing_probabilities.keys()
    results = evaluate_six_questions(
        audit_input,
        IDEAS,
        {question: (passing_probabilities | changed)[question.id] for question in questions},
    )
    assert (
        "".join(number for number, result in results.items() if result["passed"] is False)
        == failing
    )
    assert results["6"]["after"]["overlap"] == sum(key[:4] == "same" for key in changed) / 12


@settings(max_examples=12)
@given(st.lists(st.integers(1, 8000), min_size=3, max_size=12))
def test_batches_partition_questions_within_size_limit(lengths):
    judge = ModelJudge("compatible", {"name": "x", "base_url": "http://127.0.0.1/v1"}, 24_000)
    questions = build_questions(build_audit_input(lengths), IDEAS)
    batches = judge.split_batches("A task.", questions)
    assert sorted(question.id for batch in batches for question in batch) == sorted(
        question.id for question in questions
    )
    assert all(
        sum(len(entry.body) for entry in collect_entries(batch)) < 24_000 for batch in batches
    )
    assert len(batches) == 1 or sum(lengths) > 16_000


def test_thomson_task_has_idea_list():
    assert read_ideas(CHECKOUT / "tasks/bundled/thomson").ideas[0].name == "Basin hopping"


@pytest.mark.parametrize(
    ("text", "cause"),
    [("{", "is not JSON"), ('{"main": "K1", "ideas": [], "dead_ends": []}', "main is not")],
)
def test_invalid_idea_list_error_names_cause(tmp_path, text, cause):
    (tmp_path / "ideas.json").write_text(text, encoding="utf-8-sig")
    with pytest.raises(Stopped, match=cause):
        read_ideas(tmp_path)
