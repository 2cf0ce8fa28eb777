"""Parsing, validation and formatting of key=value overrides."""

import difflib
import json
import re
from collections.abc import Iterable
from typing import Any

from hydra.core.override_parser.types import Quote, QuotedString
from pydantic import BaseModel

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import Config

CONFIG_GROUPS = ("study", "model", "sandbox")
# These keys bypass Hydra's grammar, which rejects unquoted spaces, commas and Chinese text, and
# would interpolate ${…}.
TEXT_KEY = re.compile(
    r"advice|language|name|root|task|start_from|(model|members\.[\w-]+)\.(name|base_url)"
)
SCHEMALESS_KEY = re.compile(r"(members|task_settings|model\.request)\..+")

Overrides = dict[str, str | None]
"""The unparsed value of each key, or None for `~key`."""


def parse_overrides(arguments: Iterable[str]) -> Overrides:
    """Split each argument into key and value. For a repeated key, the last value applies."""
    overrides: Overrides = {}
    for argument in arguments:
        key, separator, value = argument.lstrip("+~").partition("=")
        is_deletion = argument.startswith("~")
        if not key or key.startswith("-") or not (separator or is_deletion):
            raise Stopped(f"{argument!r} is not of the form key=value. {_get_hint(argument)}")
        overrides.pop(key, None)
        overrides[key] = None if is_deletion else value
    return overrides


def format_overrides(overrides: Overrides) -> list[str]:
    return [f"~{key}" if value is None else f"{key}={value}" for key, value in overrides.items()]


def _get_hint(argument: str) -> str:
    if "＝" in argument:
        return "It contains a full-width equals sign."
    if argument.startswith("-"):
        return "Leave out the dashes." if "=" in argument else "The only option is -m, for a sweep."
    return "Select a study as in study=packing26."


def parse_text(value: str | None) -> str | None:
    """Remove enclosing quotes. Return None for an unquoted `null` or empty value."""
    if value and len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        return value[1:-1]
    return None if value in ("", "null") else value


def quote_text(text: str) -> str:
    """Return `text` as a single value in Hydra's override grammar."""
    return QuotedString(text, Quote.single).with_quotes()


def format_value(key: str, value: Any) -> str:
    """Return a config file's `value` in the syntax that follows `key=` on the command line."""
    if isinstance(value, str):
        is_verbatim = TEXT_KEY.fullmatch(key) or key in CONFIG_GROUPS
        return f"'{value}'" if is_verbatim else quote_text(value)
    if isinstance(value, list):
        return f"[{','.join(format_value('', element) for element in value)}]"
    return json.dumps(value)


def reject_environment_interpolation(text: str, location: str) -> None:
    if re.search(r"\$\{\s*oc\.env\b", text):
        raise Stopped(
            f"{location} uses oc.env. A study stores its config, which therefore must not read "
            "the environment. For an API key, set model.api_key_env to the variable's name."
        )


def _list_schema_keys(section: type[BaseModel], prefix: str = "") -> list[str]:
    keys = []
    for name, field in section.model_fields.items():
        keys += [] if name in ("typed", "overridden_caps") else [prefix + name]
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += _list_schema_keys(field.annotation, f"{prefix}{name}.")
    return keys


def validate_key(key: str, message_prefix: str = "") -> None:
    schema_keys = _list_schema_keys(Config)
    if key in schema_keys or SCHEMALESS_KEY.fullmatch(key):
        return
    if key == "sweep" or key.startswith(("hydra.", "hydra/")):
        raise Stopped(
            f"{message_prefix}{key} is a key of sweeps, not of one study: see docs/sweeps.md."
        )
    matches = difflib.get_close_matches(key.lower(), [*schema_keys, "sweep"], 1)
    hint = f"Did you mean {matches[0]}?" if matches else "docs/configuration.md lists all keys."
    raise Stopped(f"{message_prefix}{key}: unknown key. {hint}")
