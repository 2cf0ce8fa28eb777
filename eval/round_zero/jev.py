"""TypeSafe's Jev as the judge, through its own SDK."""

import os
from collections import defaultdict
from collections.abc import Sequence
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from typesafe_sdk import Noul, RetryPolicy, TypeSafeClient, TypeSafeError, constants

from inforsi import Stopped
from inforsi.eval.round_zero.judge import JudgeReply
from inforsi.eval.round_zero.questions import Question, load_templates
from inforsi.eval.round_zero.settings import JevSettings


class JevJudge:
    def __init__(self, settings: JevSettings, api_key: str) -> None:
        environment_url = os.environ.get(constants.BASE_URL_ENV, "").strip()
        url = settings.base_url or environment_url or constants.DEFAULT_BASE_URL
        self._api_key = api_key
        try:
            host = urlsplit(url).hostname
            self._client = TypeSafeClient(
                api_key=api_key,
                model=settings.name,
                base_url=url,
                timeout=settings.timeout,
                retry=RetryPolicy(max_retries=settings.retries),
                # Requests are small, and not every gateway supports zstd.
                compression=False,
            )
        except (TypeSafeError, ValueError) as error:
            raise Stopped(f"Invalid Jev client configuration: {error}") from None
        self.identity: dict[str, Any] = {"kind": "jev", "name": settings.name, "host": host}

    def split_batches(
        self, task_summary: str, questions: Sequence[Question]
    ) -> list[list[Question]]:
        """Group by entries, because every question in a request sees the request's full state."""
        by_entries = defaultdict(list)
        for question in questions:
            by_entries[question.entries].append(question)
        return list(by_entries.values())

    def request_probabilities(
        self, task_summary: str, questions: Sequence[Question], stop_event: Event
    ) -> JudgeReply:
        texts = [{"name": entry.name, "body": entry.body} for entry in questions[0].entries]
        state: dict[str, Any] = {"about": load_templates().material, "task": task_summary}
        state |= {"entry": texts[0]} if len(texts) == 1 else {"entries": texts}
        questions_by_name = {f"q{number}": question for number, question in enumerate(questions, 1)}
        try:
            response = self._client.system_one(
                state=state,
                questions={
                    name: _to_noul(question) for name, question in questions_by_name.items()
                },
            )
        except TypeSafeError as error:
            raise Stopped(
                f"Jev request failed: {str(error).replace(self._api_key, '[key]')}"
            ) from None
        answers = {
            questions_by_name[name]: answer.noul
            for name, answer in response.nouls.items()
            if name in questions_by_name
        }
        return JudgeReply(response.model, answers)


def _to_noul(question: Question) -> Noul:
    template = question.template
    instructions: dict[str, Any] = {"question": template.ask}
    if question.kind == "leads":
        instructions["key_idea"] = question.ideas[0].description
    elif question.ideas:
        instructions["dead_ends"] = [idea.description for idea in question.ideas]
    instructions["counter_examples"] = template.counter_examples
    return Noul(
        instructions=instructions, criteria={"true": template.yes_when, "false": template.no_when}
    )
