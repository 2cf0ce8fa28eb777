"""Converts an evaluator's result to a verdict."""

import math
import sys
from collections.abc import Mapping
from importlib import import_module
from itertools import islice
from typing import Any

MAX_TEXT_LENGTH = 4000
MAX_ITEMS = 200
MAX_DEPTH = 6
MAX_CONVERSION_DEPTH = 50

Verdict = dict[str, Any]


def is_number(value: object) -> bool:
    return type(value) in (int, float)


def build_error_verdict(message: str) -> Verdict:
    """Return the verdict for a failure of the evaluator itself. Only the user sees `message`."""
    return {"valid": False, "error": message[-4 * MAX_TEXT_LENGTH :]}


def normalize_value(value: Any, depth: int = 0) -> Any:
    """Return `value` as a JSON value, with `str()` of any part that has no JSON form."""
    harness = import_module("harness")
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if depth > MAX_CONVERSION_DEPTH:
        return str(value)
    if isinstance(value, Mapping):
        json_object: dict[str, Any] = {}
        for key, item in value.items():
            name = harness.to_json_key(normalize_value(key, depth + 1))
            while name in json_object:
                name += " (duplicate key)"
            json_object[name] = normalize_value(item, depth + 1)
        return json_object
    if isinstance(value, list | tuple):
        return [normalize_value(item, depth + 1) for item in value]
    try:
        return harness.to_json_value(value)
    except (TypeError, ValueError, RecursionError):
        return str(value)


def build_verdict(
    score: Any, failure: object, details: object = None, private: object = None
) -> Verdict:
    """`score`, `details` and `private` are JSON values."""
    if not failure and not (is_number(score) and abs(score) <= sys.float_info.max):
        failure = f"The evaluator's score is {score!r:.100}, which is no finite number."
    return {
        "valid": not failure,
        "score": None if failure else float(score),
        "reason": truncate_value(str(failure)) if failure else None,
        "details": truncate_value(details or {}),
        "private": truncate_value(private or {}),
    }


def truncate_value(value: Any, depth: int = 0) -> Any:
    """Return `value` as a JSON value that is small enough for a member's material."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, Mapping) and depth < MAX_DEPTH:
        items = islice(value.items(), MAX_ITEMS)
        return {truncate_value(str(key)): truncate_value(item, depth + 1) for key, item in items}
    if isinstance(value, list | tuple) and depth < MAX_DEPTH:
        return [truncate_value(item, depth + 1) for item in value[:MAX_ITEMS]]
    text = str(value).encode(errors="replace").decode()
    return text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]} [cut short]"
