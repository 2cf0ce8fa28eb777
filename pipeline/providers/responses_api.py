"""OpenAI's Responses API, translated to and from chat messages."""

from collections.abc import Iterable, Iterator, Sequence

from inforsi.pipeline.providers.contract import Message
from inforsi.pipeline.providers.errors import ProviderResponseError, create_incomplete_error
from inforsi.pipeline.providers.finish_reasons import REFUSAL
from inforsi.pipeline.providers.reply import Reply, Usage
from inforsi.pipeline.providers.wire import Json, to_object, to_objects, to_text

STATE_FIELD = "responses_state"
"""The message field for state that only this API accepts."""

_TERMINAL_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def build_request(model: str, messages: Sequence[Message], tools: Sequence[Message]) -> Json:
    # This API's default is strict, which would make every optional argument required.
    flat_tools = [{"type": "function", "strict": False, **tool["function"]} for tool in tools]
    return {
        "model": model,
        # The caller stores the conversation, so resuming needs no server-side state.
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "tools": flat_tools,
        "input": [item for message in messages for item in _to_input_items(model, message)],
    }


def _to_input_items(model: str, message: Message) -> Iterator[Json]:
    if message["role"] == "tool":
        output, call_id = message["content"], message["tool_call_id"]
        yield {"type": "function_call_output", "call_id": call_id, "output": output}
        return
    state = message.get(STATE_FIELD, {})
    # Another model, set on a resume, may be unable to decrypt it.
    if state.get("model") == model:
        yield from state["reasoning"]
    if message.get("content"):
        phase = {"phase": state["phase"]} if state.get("phase") else {}
        yield {"role": message["role"], "content": message["content"], **phase}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def parse_reply(model: str, response_json: Json) -> Reply:
    if response_json.get("error") or not isinstance(response_json.get("output"), list):
        raise ProviderResponseError.from_body(response_json)
    output = to_objects(response_json["output"])
    messages = [item for item in output if item.get("type") == "message"]
    parts = [part for item in messages for part in to_objects(item.get("content"))]
    reasoning_items = [
        i for i in output if i.get("type") == "reasoning" and i.get("encrypted_content")
    ]
    phase = messages[-1].get("phase") if messages else None
    return Reply(
        content="\n".join(to_text(part.get("text") or part.get("refusal")) for part in parts),
        calls=[
            {"id": item.get("call_id"), "function": item}
            for item in output
            if item.get("type") == "function_call"
        ],
        reasoning={STATE_FIELD: {"model": model, "reasoning": reasoning_items, "phase": phase}},
        incomplete_reason=_get_incomplete_reason(response_json, parts),
        usage=Usage.from_json(
            to_object(response_json.get("usage")), "input_tokens", "output_tokens"
        ),
    )


def _get_incomplete_reason(response_json: Json, parts: Sequence[Json]) -> str | None:
    if reason := to_text(to_object(response_json.get("incomplete_details")).get("reason")):
        return reason[:100]
    if any(part.get("type") == "refusal" for part in parts):
        return REFUSAL
    status = to_text(response_json.get("status"))
    return status if status in ("incomplete", "cancelled", "failed") else None


def assemble_response(events: Iterable[Json]) -> Json:
    """Return the response from the terminal event, which contains all of it."""
    for event in events:
        if event.get("type") in _TERMINAL_EVENTS:
            return to_object(event.get("response"))
        if event.get("type") == "error" or event.get("error"):
            raise ProviderResponseError.from_body(event)
    raise create_incomplete_error("the stream ended early")
