"""Composition of a validated Config from key=value overrides."""

from collections.abc import Sequence
from math import isfinite
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf, open_dict

from inforsi.pipeline.config.directories import is_shadowed_directory
from inforsi.pipeline.config.loader import compose_config, translate_hydra_errors
from inforsi.pipeline.config.overrides import (
    CONFIG_GROUPS,
    SCHEMALESS_KEY,
    TEXT_KEY,
    parse_overrides,
    parse_text,
    quote_text,
    reject_environment_interpolation,
    validate_key,
)
from inforsi.pipeline.core.dotted_keys import MEMBER_KEY, flatten_keys, set_value
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import CAP_KEYS, Config, validate_config
from inforsi.tasks import is_bundled


def configure(*arguments: str) -> Config:
    """Return the config that `doit` composes from the same key=value `arguments`."""
    overrides = parse_overrides(arguments)
    hydra_overrides, literals = [], {}
    for key, value in overrides.items():
        validate_key(key)
        if MEMBER_KEY.fullmatch(key) and any(other.startswith(f"{key}.") for other in overrides):
            # Otherwise the member's other overrides would replace the preset's name.
            hydra_overrides.append(_to_hydra_override(f"{key}.preset", value))
        elif TEXT_KEY.fullmatch(key) and (value is not None or not SCHEMALESS_KEY.fullmatch(key)):
            literals[key] = _parse_single_text(key, value)
        elif key != "study" or parse_text(value):
            hydra_overrides.append(_to_hydra_override(key, value))
    values = _compose_values(hydra_overrides, literals)
    if not values.get("task"):
        raise Stopped("Say what to work on: study=packing26, or task=DIRECTORY for your own task.")
    values |= {"typed": set(overrides), "overridden_caps": _read_overridden_caps(hydra_overrides)}
    if isinstance(members := values.get("members"), dict):
        values["members"] = {member: _expand_preset(members[member]) for member in members}
    config = validate_config(values | {"name": values.get("name") or "unnamed"})
    _reject_ambiguous_task(config)
    return validate_config(values | {"name": values.get("name") or _build_default_name(config)})


def _parse_single_text(key: str, value: str | None) -> str | None:
    text = parse_text(value)
    if key.endswith(".name") and text and text == value and "," in text:
        raise Stopped(f"{key} has several values. Add -m to run a study for each.")
    return text


def _to_hydra_override(key: str, value: str | None) -> str:
    if key in CONFIG_GROUPS:
        if not (option := parse_text(value)):
            raise Stopped(f"{key} needs a value. Omit the key to use its default.")
        return f"{key}={option if ',' in option else quote_text(option)}"
    reject_environment_interpolation(value or "", key)
    if SCHEMALESS_KEY.fullmatch(key):
        return f"~{key}" if value is None else f"++{key}={value}"
    return f"{key}={'null' if value is None else value}"


def _build_default_name(config: Config) -> str:
    if config.study and "task" not in config.typed:
        return f"{config.study.replace('/', '-')}-{config.model.preset}"
    task_name = config.task if is_bundled(config.task) else Path(config.task).resolve().name
    # Without the prefix, task=./thomson would resume the study of the bundled task.
    prefix = "own-" if is_bundled(task_name) and not is_bundled(config.task) else ""
    return f"{prefix}{task_name}-{config.model.preset}"


def _reject_ambiguous_task(config: Config) -> None:
    task = config.task
    is_bundled_study = config.study == task and "task" not in config.typed
    if is_shadowed_directory(task) and Path(task, "task.json").exists() and not is_bundled_study:
        raise Stopped(
            f"task={task} names both a bundled task and your directory. Write task=./{task} for "
            "yours. For the bundled task, rename your directory or run from another one."
        )


def _expand_preset(settings: Any) -> Any:
    """Expand a member's preset, given as a string or as the `preset` key of its `settings`."""
    settings = {"preset": settings} if isinstance(settings, str) else settings
    if not isinstance(settings, dict) or "preset" not in settings:
        return settings
    literals = {f"model.{key}": value for key, value in settings.items()}
    preset_override = _to_hydra_override("model", str(settings["preset"]))
    return _compose_values([preset_override], literals)["model"]


def _read_overridden_caps(overrides: Sequence[str]) -> dict[str, Any]:
    """Return the config files' value for each cap that `overrides` sets."""
    overrides_by_key = {override.partition("=")[0]: override for override in overrides}
    keys = [key for key in CAP_KEYS if overrides_by_key.pop(key, None)]
    if not keys:
        return {}
    composed = compose_config("config", list(overrides_by_key.values()))
    caps = {key: OmegaConf.select(composed, key, throw_on_resolution_failure=False) for key in keys}
    # An overridden value is never validated, and one that is not a finite number sets no cap.
    return {
        key: value if isinstance(value, int | float) and isfinite(value) else None
        for key, value in caps.items()
    }


def _compose_values(overrides: Sequence[str], literals: dict[str, Any]) -> dict[str, Any]:
    """Compose and resolve the config, then set `literals`, which are not interpolated."""
    composed = compose_config("config", overrides)
    with translate_hydra_errors():
        with open_dict(composed):
            choices = composed.pop("hydra").runtime.choices
        for key in literals:
            OmegaConf.update(composed, key, None, force_add=True)
        values: Any = OmegaConf.to_container(composed, resolve=True, throw_on_missing=True)
    options = [f"{group}={choices[group]}" for group in CONFIG_GROUPS if choices.get(group)]
    for key in flatten_keys(values):
        validate_key(key, f"In the file of {' or '.join(options)}: ")
    # A file that extends another would inherit its name, and thereby its study directory.
    names = {"study": choices["study"], "model.preset": choices["model"].replace("/", "-")}
    for key, value in (names | literals).items():
        set_value(values, key, value)
    return dict(values)
