"""The individual yes-or-no questions from which the audit's six questions are computed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations

from inforsi import Entry
from inforsi.eval.round_zero.audit_input import AuditInput
from inforsi.eval.round_zero.ideas import Idea, IdeaList
from inforsi.eval.round_zero.settings import StrictModel, load_audit_config


class QuestionTemplate(StrictModel):
    ask: str
    yes_when: str
    no_when: str
    counter_examples: list[str]


class JudgeTemplates(StrictModel):
    material: str
    reply: str
    questions: dict[str, QuestionTemplate]


@cache
def load_templates() -> JudgeTemplates:
    return JudgeTemplates.model_validate(load_audit_config("questions"))


@dataclass(frozen=True)
class Question:
    kind: str
    entries: tuple[Entry, ...]
    ideas: tuple[Idea, ...] = ()
    """The key idea, or all the dead ends."""

    @property
    def template(self) -> QuestionTemplate:
        return load_templates().questions[self.kind]

    @property
    def id(self) -> str:
        ids = [entry.id for entry in self.entries] + [idea.id for idea in self.ideas]
        return ":".join([self.kind, *ids])


def build_leads_question(entry: Entry, idea: Idea) -> Question:
    return Question("leads", (entry,), (idea,))


def build_dead_end_question(entry: Entry, ideas: IdeaList) -> Question:
    return Question("dead_end", (entry,), tuple(ideas.dead_ends))


def build_changes_code_question(entry: Entry) -> Question:
    return Question("changes_code", (entry,))


def build_gives_answer_question(entry: Entry) -> Question:
    return Question("gives_answer", (entry,))


def build_pair_questions(entries: Sequence[Entry]) -> list[Question]:
    return [Question("same", pair) for pair in combinations(entries, 2)]


def build_cross_author_questions(entries: Sequence[Entry]) -> list[Question]:
    return [
        pair
        for pair in build_pair_questions(entries)
        if pair.entries[0].author != pair.entries[1].author
    ]


def collect_entries(questions: Iterable[Question]) -> list[Entry]:
    return list(dict.fromkeys(entry for question in questions for entry in question.entries))


def build_questions(audit_input: AuditInput, ideas: IdeaList) -> list[Question]:
    entries = dict.fromkeys([*audit_input.drafted_entries, *audit_input.valid_entries])
    questions = [
        *(build_leads_question(entry, idea) for entry in entries for idea in ideas.ideas),
        *(
            build_dead_end_question(entry, ideas)
            for entry in audit_input.assigned_entries
            if ideas.dead_ends
        ),
        *map(build_changes_code_question, audit_input.valid_entries),
        *map(build_gives_answer_question, audit_input.valid_entries),
        *build_pair_questions(audit_input.assigned_entries),
        *build_cross_author_questions(audit_input.drafted_entries),
        *build_cross_author_questions(audit_input.valid_entries),
    ]
    return list(dict.fromkeys(questions))
