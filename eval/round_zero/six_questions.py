"""Evaluation of the six questions from a judge's probabilities."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from inforsi import Entry
from inforsi.eval.round_zero import questions
from inforsi.eval.round_zero.audit_input import AuditInput
from inforsi.eval.round_zero.ideas import IdeaList
from inforsi.eval.round_zero.questions import Question

Json = dict[str, Any]

THRESHOLD = 0.5
TITLES = {
    "1": "direction",
    "2": "distinct",
    "3": "assigned",
    "4": "code",
    "5": "no answer",
    "6": "discussion",
}


def evaluate_six_questions(
    audit_input: AuditInput, ideas: IdeaList, probabilities: Mapping[Question, float]
) -> dict[str, Json]:
    """Return each question's `passed` (None for question 6) and its supporting entries."""

    def is_yes(question: Question) -> bool:
        return probabilities[question] > THRESHOLD

    def filter_entry_ids(
        entries: Iterable[Entry], build_question: Callable[[Entry], Question]
    ) -> list[str]:
        return [entry.id for entry in entries if is_yes(build_question(entry))]

    def compute_coverage(entries: Sequence[Entry]) -> dict[str, list[str]]:
        return {
            idea.id: [
                entry.id for entry in entries if is_yes(questions.build_leads_question(entry, idea))
            ]
            for idea in ideas.ideas
        }

    def compute_overlap(entries: Sequence[Entry]) -> Json:
        pairs = questions.build_cross_author_questions(entries)
        similar_count = sum(map(is_yes, pairs))
        return {
            "entries": len(entries),
            "pairs": len(pairs),
            "alike": similar_count,
            "overlap": similar_count / len(pairs) if pairs else None,
            "ideas_covered": [
                idea_id for idea_id, entry_ids in compute_coverage(entries).items() if entry_ids
            ],
        }

    valid, assigned = audit_input.valid_entries, audit_input.assigned_entries
    coverage, main_idea_ids = compute_coverage(valid), compute_coverage(assigned)[ideas.main]
    similar_pairs = [
        [entry.id for entry in pair.entries]
        for pair in questions.build_pair_questions(assigned)
        if is_yes(pair)
    ]
    dead_end_ids = filter_entry_ids(
        assigned if ideas.dead_ends else [],
        lambda entry: questions.build_dead_end_question(entry, ideas),
    )
    code_change_ids = filter_entry_ids(valid, questions.build_changes_code_question)
    no_code_change_ids = [entry.id for entry in valid if entry.id not in code_change_ids]
    with_answer_ids = filter_entry_ids(valid, questions.build_gives_answer_question)
    assigned_ids = {entry.id for entry in assigned}
    return {
        "1": {"passed": bool(coverage[ideas.main]), "main": ideas.main, "coverage": coverage},
        "2": {"passed": not similar_pairs, "alike": similar_pairs},
        "3": {
            "passed": bool(main_idea_ids) and not dead_end_ids,
            "on_main": main_idea_ids,
            "dead_ends": dead_end_ids,
        },
        "4": {
            "passed": assigned_ids.isdisjoint(no_code_change_ids),
            "not_code": no_code_change_ids,
        },
        "5": {"passed": assigned_ids.isdisjoint(with_answer_ids), "with_answer": with_answer_ids},
        "6": {
            "passed": None,
            "before": compute_overlap(audit_input.drafted_entries),
            "after": compute_overlap(valid),
        },
    }
