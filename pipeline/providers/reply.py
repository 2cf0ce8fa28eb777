"""Sanitize replies for storage, and messages for sending."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from inforsi.pipeline.providers.contract import Message
from inforsi.pipeline.providers.errors import create_size_error
from inforsi.pipeline.providers.wire import (
    Json,
    decode_json,
    encode_json,
    is_strict_object,
    sanitize_for_storage,
    to_object,
    to_objects,
    to_text,
)

MAX_REPLY_BYTES = 4 << 20

_UNSAFE_ESCAPE = re.compile(r"\\u(0000|d[89a-f])", re.IGNORECASE)
_INVALID_NAME_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")


@dataclass(frozen=True)
class Usage:
    input: int | None
    cached: int | None
    cache_written: int | None
    output: int | None

    @classmethod
    def from_json(cls, usage: Json, input_name: str, output_name: str) -> Self:
        details = to_object(usage.get(f"{input_name}_details"))
        # No request has 0 tokens, so 0 means that the server does not report usage.
        input_tokens = _parse_token_count(usage.get(input_name)) or None
        output_tokens = _parse_token_count(usage.get(output_name))
        if input_tokens is None:
            return cls(None, None, None, output_tokens or None)
        # Google and xAI count reasoning in the total alone, and charge for it as output.
        if (total := _parse_token_count(usage.get("total_tokens"))) and total > input_tokens:
            output_tokens = max(output_tokens or 0, total - input_tokens)
        cached = _parse_token_count(
            details.get("cached_tokens", usage.get("prompt_cache_hit_tokens")), input_tokens
        )
        written = _parse_token_count(
            details.get("cache_write_tokens"), input_tokens - (cached or 0)
        )
        return cls(input_tokens, cached, written, output_tokens)


def _parse_token_count(value: Any, maximum: int = 2**31 - 1) -> int | None:
    is_valid = type(value) in (int, float) and 0 <= value <= maximum and value == int(value)
    return int(value) if is_valid else None


@dataclass(frozen=True)
class Reply:
    """A reply from either API, before sanitization."""

    content: str
    calls: list[Json]
    reasoning: Json
    """The fields that must be sent back to the provider."""
    incomplete_reason: str | None
    usage: Usage

    def to_message(self, conversation: Sequence[Message]) -> Message:
        message: Message = sanitize_for_storage(
            {"role": "assistant", "content": self.content} | self.reasoning
        )
        used_ids = {
            call["id"] for earlier in conversation for call in earlier.get("tool_calls") or ()
        }
        if self.calls:
            message["tool_calls"] = [
                _normalize_tool_call(sanitize_for_storage(call), used_ids) for call in self.calls
            ]
        if len(encode_json(message)) > MAX_REPLY_BYTES:
            raise create_size_error(MAX_REPLY_BYTES)
        return message


def _normalize_tool_call(call: Json, used_ids: set[str]) -> Json:
    call_id = to_text(call.get("id"))
    salt = len(used_ids)
    while not call_id or call_id in used_ids:
        # The strictest server requires nine alphanumerics. Deterministic, so that replays match.
        call_id = hashlib.sha256(str(salt).encode()).hexdigest()[:9]
        salt += 1
    used_ids.add(call_id)
    function = to_object(call.get("function"))
    normalized = {
        "id": call_id,
        "type": "function",
        "function": {
            "name": to_text(function.get("name")) or "unnamed",
            "arguments": _normalize_arguments(function.get("arguments")),
        },
    }
    # Google's thought signature.
    return normalized | ({"extra_content": extra} if (extra := call.get("extra_content")) else {})


def _normalize_arguments(arguments: Any) -> str:
    if arguments is None:
        return ""
    if not isinstance(arguments, str):
        return encode_json(arguments).decode()
    # Escape sequences would reintroduce lone surrogates and NULs when the arguments are parsed.
    if _UNSAFE_ESCAPE.search(arguments) and (parsed := decode_json(arguments)) != (
        sanitized := sanitize_for_storage(parsed)
    ):
        return encode_json(sanitized).decode()
    return arguments


def sanitize_for_request(message: Message) -> Message:
    """Repair empty content and malformed tool calls, which servers reject in the history."""
    if message.get("role") != "assistant":
        return message
    if calls := to_objects(message.get("tool_calls")):
        return message | {"tool_calls": [_sanitize_call_for_request(call) for call in calls]}
    return message if to_text(message.get("content")).strip() else message | {"content": "(empty)"}


def _sanitize_call_for_request(call: Json) -> Json:
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    return call | {
        "function": {
            "name": _INVALID_NAME_CHARACTER.sub("_", name[:64]),
            "arguments": arguments if is_strict_object(arguments) else "{}",
        }
    }
