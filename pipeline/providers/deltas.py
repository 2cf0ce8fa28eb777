"""Reassemble a message from streamed deltas."""

from typing import Any, TypeVar

from inforsi.pipeline.providers.wire import (
    Json,
    extract_text,
    is_strict_object,
    to_object,
    to_objects,
    to_text,
)

_CONCATENATED_FIELDS = frozenset(
    ["content", "refusal", "reasoning_content", "reasoning", "arguments", "text", "summary"]
)


class _Chunks(list[str]):
    """The chunks of a streamed string. Repeated concatenation would take quadratic time."""


class Deltas(dict[str, Any]):
    """A partially received object."""

    def add_delta(self, delta: Json) -> None:
        _merge_delta(self, delta)

    def to_json(self) -> Json:
        return {key: _join_chunks(part) for key, part in self.items()}


class _Items(list[Deltas]):
    """A partially received list of tool calls or reasoning blocks."""

    def get_or_append_item(self, delta: Json) -> Deltas:
        # Some servers omit the index, and some use the same index for every call.
        last = next((i for i in reversed(self) if i.get("index") == delta.get("index")), None)
        if last is None or _is_new_item(last, delta):
            self.append(last := Deltas())
        return last


def _is_new_item(item: Json, delta: Json) -> bool:
    if any(item.get(k) and delta.get(k) and item[k] != delta[k] for k in ("id", "type")):
        return True
    earlier, later = to_object(item.get("function")), to_object(delta.get("function"))
    # A name after complete arguments starts a new call, even if the id is missing or repeated.
    return bool(later.get("name") and later.get("arguments")) and is_strict_object(
        to_text(_join_chunks(earlier.get("arguments")))
    )


_Field = TypeVar("_Field", _Chunks, Deltas, _Items)


def _merge_delta(target: Json, delta: Json, depth: int = 3) -> None:
    for key, value in delta.items():
        if key == "content" and isinstance(value, list):
            value = extract_text(value)
        if isinstance(value, str) and key in _CONCATENATED_FIELDS:
            _get_or_create_field(target, key, _Chunks).append(value)
        elif isinstance(value, dict) and depth:
            _merge_delta(_get_or_create_field(target, key, Deltas), value, depth - 1)
        elif isinstance(value, list) and depth:
            items = _get_or_create_field(target, key, _Items)
            for item in to_objects(value):
                _merge_delta(items.get_or_append_item(item), item, depth - 1)
        elif value is not None and not target.get(key):
            target[key] = value


def _get_or_create_field(target: Json, key: str, field_type: type[_Field]) -> _Field:
    if not isinstance(field := target.get(key), field_type):
        field = target[key] = field_type()
    return field


def _join_chunks(value: Any) -> Any:
    if isinstance(value, _Chunks):
        return "".join(value)
    if isinstance(value, _Items):
        return [_join_chunks(item) for item in value]
    return value.to_json() if isinstance(value, Deltas) else value
