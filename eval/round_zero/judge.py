"""The judge interface, and the selection of a judge from the audit's options."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Event
from typing import Any, Protocol

from inforsi import Stopped, validate_settings
from inforsi.eval.round_zero.questions import Question
from inforsi.eval.round_zero.settings import AuditOptions, JevSettings


@dataclass(frozen=True)
class JudgeReply:
    version: str
    probabilities: Mapping[Question, object]
    """The judge's raw values, not validated."""


class Judge(Protocol):
    identity: dict[str, Any]
    """The settings that determine this judge's answers. Never contains the API key."""

    def split_batches(
        self, task_summary: str, questions: Sequence[Question]
    ) -> list[list[Question]]:
        """Partition `questions` into one batch per request."""

    def request_probabilities(
        self, task_summary: str, questions: Sequence[Question], stop_event: Event
    ) -> JudgeReply:
        """Send one request. May raise Stopped or Interrupted."""


def format_judge_remediation(options: AuditOptions) -> str:
    variable = options.judge_overrides.get("api_key_env", options.settings.jev.api_key_env)
    return (
        f"Set {variable} for judge=jev, or name a model, as in "
        "judge=compatible judge.name=… judge.base_url=…."
    )


def create_judge(options: AuditOptions) -> Judge | None:
    """Return None for judge=none, or if no judge was specified and Jev has no API key."""
    preset = options.settings.judge
    if preset == "none":
        return None
    if preset != "jev":
        from inforsi.eval.round_zero.model_judge import ModelJudge

        return ModelJudge(preset, options.judge_overrides, options.settings.request_characters)
    values = options.settings.jev.model_dump() | options.judge_overrides
    settings = validate_settings(JevSettings, values, "Jev's config", "judge.")
    if api_key := os.environ.get(settings.api_key_env, "").strip():
        from inforsi.eval.round_zero.jev import JevJudge

        return JevJudge(settings, api_key)
    if options.is_judge_explicit:
        raise Stopped(f"Jev has no API key. {format_judge_remediation(options)}")
    return None
