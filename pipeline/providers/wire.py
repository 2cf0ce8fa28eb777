"""Lenient parsing of JSON and server-sent events."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from pydantic_core import from_json

Json = dict[str, Any]

DONE: Json = {}
"""Sentinel for the [DONE] marker in a stream of events."""

_EVENT_DATA = re.compile(rb"^data:(.*)$", re.MULTILINE)


def _parse_finite_float(number: str) -> float | None:
    return value if math.isfinite(value := float(number)) else None


_DECODER = json.JSONDecoder(
    parse_float=_parse_finite_float, parse_constant=_parse_finite_float, strict=False
)


def decode_json(text: bytes | str) -> Any:
    """Return the decoded value, or None if `text` is not valid JSON."""
    try:
        return _DECODER.decode(text if isinstance(text, str) else decode_text(text))
    except (ValueError, RecursionError):
        return None


def decode_text(body: bytes) -> str:
    return body.decode("utf-8-sig", "replace")


def encode_json(value: Any) -> bytes:
    return _replace_lone_surrogates(
        json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    ).encode()


def parse_events(body: bytes) -> Iterator[Json]:
    for match in _EVENT_DATA.finditer(body):
        if isinstance(event := decode_json(match[1]), dict):
            yield event
        elif match[1].strip() == b"[DONE]":
            yield DONE


def is_strict_object(text: str) -> bool:
    try:
        return isinstance(from_json(text, allow_inf_nan=False), dict)
    except (ValueError, TypeError):
        return False


def _replace_lone_surrogates(text: str) -> str:
    # The UTF-16 round trip also rejoins a surrogate pair that was split across deltas.
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def sanitize_for_storage(value: Any, depth: int = 50) -> Any:
    """Replace lone surrogates and NULs with U+FFFD, and nesting beyond `depth` with None."""
    if isinstance(value, str):
        return _replace_lone_surrogates(value).replace("\0", "\ufffd")
    if isinstance(value, list):
        return [sanitize_for_storage(item, depth - 1) for item in value] if depth else None
    if isinstance(value, dict):
        return (
            {sanitize_for_storage(k): sanitize_for_storage(v, depth - 1) for k, v in value.items()}
            if depth
            else None
        )
    return value


def to_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def to_objects(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def to_text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def extract_text(content: Any) -> str:
    """Return the text of a string or of a list of content parts."""
    return to_text(content) or "".join(to_text(part.get("text")) for part in to_objects(content))
