"""A cache of a judge's answers for one study. Each reply is stored as soon as it arrives."""

import hashlib
import json
import sys
from collections.abc import Sequence
from threading import Event
from uuid import uuid4

from pydantic import Field, ValidationError

from inforsi import Interrupted, Stopped, print_output
from inforsi.eval.round_zero.audit_input import AuditInput
from inforsi.eval.round_zero.judge import Judge
from inforsi.eval.round_zero.output_files import AUDIT_DIRECTORY, open_output_file
from inforsi.eval.round_zero.questions import Question, build_questions, load_templates
from inforsi.eval.round_zero.settings import StrictModel

MAX_ATTEMPTS = 2


class Answer(StrictModel):
    question: str
    probability: float = Field(ge=0, le=1, strict=True)
    version: str


class _CacheFile(StrictModel):
    answers: dict[str, Answer]


class AnswerCache:
    def __init__(self, audit_input: AuditInput, judge: Judge) -> None:
        self._audit_input, self._judge = audit_input, judge
        self._directory = audit_input.directory / AUDIT_DIRECTORY / "answers"
        questions = build_questions(audit_input, audit_input.ideas) if audit_input.ideas else []
        self._keys = {question: self._compute_cache_key(question) for question in questions}
        cached: dict[str, Answer] = {}
        for path in sorted(self._directory.glob("*.json")):
            try:
                cached |= _CacheFile.model_validate_json(path.read_bytes()).answers
            except ValidationError:
                raise Stopped(
                    f"{path} is corrupt. Delete it to request its answers again."
                ) from None
        self.answers = {
            question: cached[key] for question, key in self._keys.items() if key in cached
        }

    def _compute_cache_key(self, question: Question) -> str:
        key_parts = [
            self._judge.identity,
            load_templates().material,
            self._audit_input.task_summary,
            question.id,
            question.template.model_dump(),
            [(entry.name, entry.body) for entry in question.entries],
            [idea.description for idea in question.ideas],
        ]
        return hashlib.sha256(json.dumps(key_parts, sort_keys=True).encode()).hexdigest()

    @property
    def missing_questions(self) -> list[Question]:
        return [question for question in self._keys if question not in self.answers]

    def fetch_missing_answers(self, stop_event: Event) -> None:
        """Request the uncached answers. Raise Stopped if the judge does not provide them."""
        batches = self._judge.split_batches(self._audit_input.task_summary, self.missing_questions)
        if not batches:
            return
        requests = f"{len(batches)} request{'s' * (len(batches) > 1)}"
        workload = f"{len(self.missing_questions)} questions in {requests}"
        print_output(f"Judging {self._audit_input.directory}: {workload}.", sys.stderr)
        for batch in batches:
            for _ in range(MAX_ATTEMPTS):
                if stop_event.is_set():
                    raise Interrupted
                unanswered = [question for question in batch if question not in self.answers]
                if not (problem := self._request_answers(unanswered, stop_event)):
                    break
            else:
                raise Stopped(
                    f"The judge returned {problem}. Rerun to request the missing answers."
                )

    def _request_answers(self, questions: Sequence[Question], stop_event: Event) -> str | None:
        """Return a description of the problem with the reply, or None if it is complete."""
        reply = self._judge.request_probabilities(
            self._audit_input.task_summary, questions, stop_event
        )
        new_answers = {}
        for question, value in reply.probabilities.items():
            fields = {"question": question.id, "probability": value, "version": reply.version}
            try:
                if value is not None:
                    new_answers[question] = Answer.model_validate(fields)
            except ValidationError:
                # Discard the entire reply: it may use another scale, on which 1 means 1%.
                return f"{value!r:.40} for {question.id}, which is not a probability in [0, 1]"
        if new_answers:
            cache_file = _CacheFile(
                answers={self._keys[question]: answer for question, answer in new_answers.items()}
            )
            with open_output_file(self._directory / f"{uuid4().hex}.json") as file:
                file.write(cache_file.model_dump_json(indent=1))
            self.answers |= new_answers
        if unanswered := [question for question in questions if question not in new_answers]:
            return f"no probability for {len(unanswered)} questions, such as {unanswered[0].id}"
        return None
