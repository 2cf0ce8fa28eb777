"""Finish reasons that mean an incomplete reply, and the setting that helps with each."""

from inforsi.pipeline.core.settings import ModelSettings
from inforsi.pipeline.providers.endpoint import Endpoint

REFUSAL = "refusal"
_OUTPUT_LIMIT = ("length", "max_tokens", "max_output_tokens")
_CONTEXT_LIMIT = ("model_length", "model_context_window_exceeded")
_CONTENT_POLICY = ("content_filter", "sensitive", REFUSAL)
_REASONING_TIMEOUT = "reasoning_deadline_exceeded"
_NORMAL = ("", "stop", "tool_calls", "function_call", "end_turn", "stop_sequence", "eos")
CONTENT_POLICY_REMEDIATION = (
    "The provider's content policy blocked it. Choose another model with model.name=."
)


def is_truncated(finish_reason: str | None) -> bool:
    return finish_reason in (*_OUTPUT_LIMIT, *_CONTEXT_LIMIT)


def is_incomplete(finish_reason: str, *, is_empty: bool) -> bool:
    """Return whether a reply is incomplete. An unknown reason counts only if `is_empty`.

    Servers use nonstandard finish reasons for normal replies too.
    """
    if is_truncated(finish_reason) or finish_reason in _CONTENT_POLICY:
        return True
    return is_empty and finish_reason not in _NORMAL


def explain_finish_reason(finish_reason: str, settings: ModelSettings) -> str:
    return (
        f'{settings.name} ended its reply with the finish reason "{finish_reason}". '
        f"{_get_remediation(finish_reason, settings)}"
    )


def _get_remediation(finish_reason: str, settings: ModelSettings) -> str:
    if finish_reason in _CONTENT_POLICY:
        return CONTENT_POLICY_REMEDIATION
    uses_responses_api = Endpoint.from_settings(settings).uses_responses_api
    effort_key = f"model.request.reasoning{'.' if uses_responses_api else '_'}effort"
    context_remediation = (
        f"lower model.context_tokens (now {settings.context_tokens}), "
        "or give the server a larger context."
    )
    if finish_reason in _CONTEXT_LIMIT:
        return f"The context window is full: {context_remediation}"
    if finish_reason == _REASONING_TIMEOUT:
        return f"Its reasoning timed out. Lower {effort_key}."
    if finish_reason not in _OUTPUT_LIMIT:
        return "The provider did not complete it. If that recurs, change model.name=."
    if uses_responses_api:
        field = "max_output_tokens"
    elif settings.request.get("max_completion_tokens") is not None:
        field = "max_completion_tokens"
    else:
        field = "max_tokens"
    limit = settings.request.get(field) or "the server's default"
    return (
        f"It reached the output limit. Raise model.request.{field} (now {limit}), or lower "
        f"{effort_key}. If the context window is what limits it, {context_remediation}"
    )
