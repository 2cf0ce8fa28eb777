"""Access to nested config values by dotted key."""

import re
from collections.abc import Mapping
from typing import Any

MEMBER_KEY = re.compile(r"members\.[^.]+")


def flatten_keys(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flattened: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            flattened |= flatten_keys(value, f"{prefix}{key}.")
        else:
            flattened[prefix + key] = value
    return flattened


def set_value(values: dict[str, Any], key: str, value: Any) -> None:
    *sections, leaf = key.split(".")
    for section in sections:
        if not isinstance(values.get(section), dict):
            values[section] = {}
        values = values[section]
    values[leaf] = value
