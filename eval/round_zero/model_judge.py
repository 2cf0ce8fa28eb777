"""Any OpenAI-compatible model as the judge: batched questions, answered by one tool call."""

import json
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from threading import Event
from typing import Any
from urllib.parse import urlsplit

import inforsi
from inforsi import Entry
from inforsi.eval.round_zero.judge import JudgeReply
from inforsi.eval.round_zero.questions import Question, collect_entries, load_templates

_ANSWER_SCHEMA = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "p": {"type": "number"}},
    "required": ["id", "p"],
}
TOOL: dict[str, Any] = {
    "type": "function",
    "function": {
        "name": "submit_probabilities",
        "description": "Hand in, for every listed id, the probability p that its answer is yes.",
        "parameters": {
            "type": "object",
            "properties": {"answers": {"type": "array", "items": _ANSWER_SCHEMA}},
            "required": ["answers"],
        },
    },
}


@contextmanager
def _rewrite_error_keys() -> Iterator[None]:
    """Replace `model.…` in error messages with `judge.…`, the key that the user passed."""
    try:
        yield
    except inforsi.Stopped as error:
        raise inforsi.Stopped(re.sub(r"\bmodel(?==|\.[a-z])", "judge", str(error))) from None


class ModelJudge:
    def __init__(self, preset: str, overrides: Mapping[str, str], request_characters: int) -> None:
        model_overrides = (f"model.{key}={value}" for key, value in overrides.items())
        with _rewrite_error_keys():
            settings = inforsi.configure("task=judging", f"model={preset}", *model_overrides).model
            self._chat = inforsi.open_provider(settings)
        # Chinese uses about one token per character. Half of the context is reserved for the reply.
        self._max_characters = min(request_characters, settings.context_tokens // 2)
        self.identity: dict[str, Any] = {
            "kind": "model",
            "name": settings.name,
            "host": urlsplit(settings.base_url or "").hostname,
            "request": settings.request,
        }

    def split_batches(
        self, task_summary: str, questions: Sequence[Question]
    ) -> list[list[Question]]:
        batches, remaining = [], list(questions)
        while remaining:
            batches.append(self._build_largest_batch(task_summary, remaining))
            batched = set(batches[-1])
            remaining = [question for question in remaining if question not in batched]
        return batches

    def _build_largest_batch(self, task_summary: str, questions: list[Question]) -> list[Question]:
        """Greedily add the entry that covers the most questions, while the request fits."""

        def select_covered_questions(entries: set[Entry]) -> list[Question]:
            return [question for question in questions if entries.issuperset(question.entries)]

        batch = select_covered_questions(set(questions[0].entries))
        while True:
            batch_entries = set(collect_entries(batch))
            additions = {
                frozenset(question.entries) - batch_entries: None for question in questions
            }
            candidates = (
                select_covered_questions(batch_entries | addition)
                for addition in additions
                if addition
            )
            by_size = sorted(
                candidates, key=lambda candidate: (len(collect_entries(candidate)), -len(candidate))
            )
            for candidate in by_size:
                if _measure_request(task_summary, candidate) <= self._max_characters:
                    batch = candidate
                    break
            else:
                return batch

    def request_probabilities(
        self, task_summary: str, questions: Sequence[Question], stop_event: Event
    ) -> JudgeReply:
        def print_notice(text: str) -> None:
            inforsi.print_output(text, sys.stderr)

        with _rewrite_error_keys():
            completion = self._chat.complete(
                _build_messages(task_summary, questions), [TOOL], stop_event, print_notice
            )
        questions_by_id = {
            question_id: question
            for question, question_id in _assign_question_ids(questions).items()
        }
        probabilities: dict[Question, object] = {}
        for answer in _parse_answers(completion.message):
            if question := questions_by_id.get(str(answer.get("id"))):
                # Conflicting answers to one question count as a missing answer.
                value = answer.get("p")
                is_consistent = question not in probabilities or probabilities[question] == value
                probabilities[question] = value if is_consistent else None
        return JudgeReply(self.identity["name"], probabilities)


def _parse_answers(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for call in message.get("tool_calls") or []:
        try:
            arguments = json.loads(call["function"]["arguments"])
        except ValueError:
            continue
        if isinstance(arguments, dict) and isinstance(answers := arguments.get("answers"), list):
            yield from (answer for answer in answers if isinstance(answer, dict))


def _assign_entry_labels(questions: Sequence[Question]) -> dict[Entry, str]:
    """Return short labels that do not reveal the entries' authors."""
    return {entry: f"E{number}" for number, entry in enumerate(collect_entries(questions), 1)}


def _assign_question_ids(questions: Sequence[Question]) -> dict[Question, str]:
    labels = _assign_entry_labels(questions)
    return {
        question: ".".join(
            [
                *(labels[entry] for entry in question.entries),
                question.ideas[0].id if question.kind == "leads" else question.kind,
            ]
        )
        for question in questions
    }


def _build_messages(task_summary: str, questions: Sequence[Question]) -> list[dict[str, Any]]:
    labels, ids = _assign_entry_labels(questions), _assign_question_ids(questions)
    texts = "".join(entry.name + entry.body for entry in labels)
    # Longer than any run of backticks in the entries, so that no entry can close its code fence.
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", texts + task_summary))])
    parts = [f"# The task\n{fence}\n{task_summary}\n{fence}", "# Entries"]
    parts += [
        f"## {label}\n{fence}\n{entry.name}\n{entry.body}\n{fence}"
        for entry, label in labels.items()
    ]
    parts.append("# Questions\nAn id names its entries, then its key idea or its question.")
    for kind, template in load_templates().questions.items():
        if matching_questions := [question for question in questions if question.kind == kind]:
            ideas = dict.fromkeys(
                idea for question in matching_questions for idea in question.ideas
            )
            lines = [f"## {template.ask}", *(f"{idea.id}: {idea.description}" for idea in ideas)]
            lines += [f"Yes: {template.yes_when}", f"No: {template.no_when}"]
            lines += [f"Counter-example: {example}" for example in template.counter_examples]
            lines.append(f"Ids: {' '.join(ids[question] for question in matching_questions)}")
            parts.append("\n".join(lines))
    return [
        {"role": "system", "content": f"{load_templates().material}\n\n{load_templates().reply}"},
        {"role": "user", "content": "\n\n".join(parts)},
    ]


def _measure_request(task_summary: str, questions: Sequence[Question]) -> int:
    messages = _build_messages(task_summary, questions)
    return sum(len(message["content"]) for message in messages) + len(json.dumps(TOOL))
