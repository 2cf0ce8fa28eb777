"""The chat completions API, which nearly every server implements."""

from collections.abc import Iterable, Sequence

from inforsi.pipeline.providers.contract import Message
from inforsi.pipeline.providers.deltas import Deltas
from inforsi.pipeline.providers.errors import ProviderResponseError, create_incomplete_error
from inforsi.pipeline.providers.finish_reasons import REFUSAL, is_incomplete
from inforsi.pipeline.providers.reply import Reply, Usage
from inforsi.pipeline.providers.responses_api import STATE_FIELD
from inforsi.pipeline.providers.wire import DONE, Json, extract_text, to_object, to_objects, to_text

_REASONING_FIELDS = (
    "reasoning_content",
    "reasoning",
    "reasoning_details",
    "thinking_blocks",
    "extra_content",
)
_FAILED_FINISH_REASONS = (
    "error",
    "network_error",
    "insufficient_system_resource",
    "aborted",
    "abort",
)


def build_request(model: str, messages: Sequence[Message], tools: Sequence[Message]) -> Json:
    history = [
        {key: value for key, value in message.items() if key != STATE_FIELD} for message in messages
    ]
    return {"model": model, **({"tools": list(tools)} if tools else {}), "messages": history}


def parse_reply(model: str, response_json: Json) -> Reply:
    choice = _get_first_choice(response_json)
    message = to_object(choice.get("message"))
    content, refusal = extract_text(message.get("content")), to_text(message.get("refusal"))
    calls = to_objects(message.get("tool_calls"))
    finish_reason = REFUSAL if refusal else to_text(choice.get("finish_reason"))[:100]
    if finish_reason in _FAILED_FINISH_REASONS:
        raise create_incomplete_error(f"finish_reason {finish_reason}")
    incomplete = is_incomplete(finish_reason, is_empty=not (content or calls))
    # A filtered reply may have no message.
    if not incomplete and not isinstance(choice.get("message"), dict):
        raise ProviderResponseError.from_body(response_json)
    return Reply(
        content=content or refusal,
        calls=calls,
        reasoning={k: message[k] for k in _REASONING_FIELDS if message.get(k) is not None},
        incomplete_reason=finish_reason if incomplete else None,
        usage=Usage.from_json(
            to_object(response_json.get("usage")), "prompt_tokens", "completion_tokens"
        ),
    )


def assemble_response(events: Iterable[Json]) -> Json:
    """Return the response that the server would have sent without streaming."""
    message = Deltas()
    finish_reason = usage = None
    for event in events:
        if event.get("error"):
            raise ProviderResponseError.from_body(event)
        if event is DONE:
            finish_reason = finish_reason or "stop"
        choice = _get_first_choice(event)
        message.add_delta(to_object(choice.get("delta")))
        finish_reason = choice.get("finish_reason") or finish_reason
        usage = event.get("usage") or choice.get("usage") or usage
    if finish_reason is None:
        raise create_incomplete_error("the stream ended early")
    return {
        "choices": [{"message": message.to_json(), "finish_reason": finish_reason}],
        "usage": usage,
    }


def _get_first_choice(response_json: Json) -> Json:
    return next((c for c in to_objects(response_json.get("choices")) if not c.get("index")), {})
