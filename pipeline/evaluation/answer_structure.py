"""Compare the JSON structure of two answers, to attribute a scorer's exception to its cause."""

import json
from typing import Any

_TYPE_NAMES = {
    type(None): "null",
    bool: "a boolean",
    int: "an integer",
    float: "a floating-point number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


def find_structure_difference(artifact: bytes, baseline_artifact: bytes) -> str | None:
    """Describe the first difference in type, length or keys, or return None if there is none."""
    try:
        # Only the types matter, and parsing a long integer takes quadratic time.
        actual, expected = (
            json.loads(content, parse_int=lambda _: 0) for content in (artifact, baseline_artifact)
        )
        return _find_difference(actual, expected, "answer")
    except (ValueError, RecursionError):
        return "the answer is not JSON of a supported depth"


def _find_difference(actual: Any, expected: Any, path: str) -> str | None:
    if type(actual) is not type(expected) and (type(actual), type(expected)) != (int, float):
        return f"{path} is {_TYPE_NAMES[type(actual)]}, not {_TYPE_NAMES[type(expected)]}"
    if isinstance(actual, list) and len(actual) != len(expected):
        return f"{path} has {len(actual)} items, not {len(expected)}"
    if isinstance(actual, dict) and (keys := actual.keys() ^ expected.keys()):
        return f"{path} {'has' if min(keys) in actual else 'lacks'} the key {min(keys)!r:.100}"
    if isinstance(actual, list | dict):
        for key in actual if isinstance(actual, dict) else range(len(actual)):
            if difference := _find_difference(actual[key], expected[key], f"{path}[{key!r:.100}]"):
                return difference
    return None
