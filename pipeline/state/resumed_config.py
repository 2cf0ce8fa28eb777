"""The config of an existing study: its frozen values, and the amendments that a resume may add."""

import json
import re
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inforsi.ledger import History
from inforsi.ledger.records import Amendment, FinalRunPlan, Purpose, RunStarted
from inforsi.pipeline.core.dotted_keys import MEMBER_KEY, flatten_keys, set_value
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import CAP_KEYS, Config, validate_config
from inforsi.pipeline.state.budget import count_used_runs
from inforsi.pipeline.state.edited_caps import find_edited_caps, get_file_caps, is_stricter
from inforsi.pipeline.state.ending import is_reopened

_MODEL_PREFIX = r"(model|members\.[^.]+)\."
_PER_INVOCATION_KEY = re.compile(
    rf"until|name|root|concurrency|sandbox\.(base_image|build_network)"
    rf"|{_MODEL_PREFIX}(base_url|api_key_env|timeout|retries)"
)
_AMENDABLE_KEY = re.compile(
    rf"runs|target|max_tokens|max_cost|advice|dev_entry|turn_limit|check_limit"
    rf"|{_MODEL_PREFIX}(name|context_tokens|price\..+|request\..+)"
)
# A group override sets only the option's name. The current content of its file is no amendment.
_GROUP_OPTION_KEYS = {"model": "model.preset", "sandbox": "sandbox.kind"}


@dataclass(frozen=True)
class ResumedConfig:
    config: Config
    amendments: dict[str, Any]
    ignored_keys: list[str]
    """Keys whose config files have been edited since the freeze."""
    file_caps: dict[str, Any]
    """For each cap in `amendments`, its value in the config files."""


def _apply_amendments(history: History) -> dict[str, Any]:
    values = deepcopy(history.frozen.config) | {"until": None}
    for amendment in history.get_all(Amendment):
        for key, value in amendment.changes.items():
            set_value(values, key, value)
    return values


def get_stored_config(history: History) -> Config:
    """Return the frozen config with its amendments applied."""
    return validate_config(_apply_amendments(history))


def _is_within(key: str, parent_keys: Iterable[str]) -> bool:
    return any(key == parent or key.startswith(f"{parent}.") for parent in parent_keys)


def _is_same_value(key: str, old: Any, new: Any) -> bool:
    if key in ("task", "start_from") and old and new:
        return Path(old).expanduser().resolve() == Path(new).expanduser().resolve()
    return bool(old == new)


def resolve_resumed_config(history: History, requested_config: Config | None) -> ResumedConfig:
    values = _apply_amendments(history)
    if requested_config is None:
        return ResumedConfig(validate_config(values), {}, [], {})
    current = flatten_keys(values)
    requested = flatten_keys(requested_config.model_dump(mode="json"))
    override_keys = {
        f"{key}.preset" if MEMBER_KEY.fullmatch(key) else _GROUP_OPTION_KEYS.get(key, key)
        for key in requested_config.typed
    } | {"until"}
    if requested_config.seed == history.frozen.seed:
        override_keys.discard("seed")
    # A deleted request field, as in ~model.request.seed, is no longer sent.
    requested |= {key: None for key in current if key in override_keys and key not in requested}
    amendments = {}
    for key, value in requested.items():
        if not _is_within(key, override_keys):
            continue
        if key in current and _is_same_value(key, current[key], value):
            continue
        changes_team_kind = key == "model.name" and None in (current[key], value)
        if _AMENDABLE_KEY.fullmatch(key) and not changes_team_kind:
            amendments[key] = value
        elif not _PER_INVOCATION_KEY.fullmatch(key):
            frozen_value = history.frozen.seed if key == "seed" else current.get(key)
            raise Stopped(
                f"This study was frozen with {key}={json.dumps(frozen_value, ensure_ascii=False)}. "
                "Give that value to resume it, or add name=… to start another study."
            )
        set_value(values, key, value)
    if amendments.get("runs", run_count := _count_committed_runs(history)) < run_count:
        raise Stopped(f"runs={amendments['runs']} is below the {run_count} runs already used.")
    edited_caps = find_edited_caps(history, requested_config)
    effective_caps = {key: value for key, value in edited_caps.items() if key not in override_keys}
    amendments |= (stricter_caps := _select_stricter_caps(history, effective_caps, current))
    ignored_keys = _find_edited_keys(history, requested, override_keys) + [
        key for key, value in edited_caps.items() if key not in amendments and value != current[key]
    ]
    file_caps = {
        key: value for key, value in get_file_caps(requested_config).items() if key in amendments
    }
    config = validate_config(values | stricter_caps)
    return ResumedConfig(config, amendments, sorted(ignored_keys), file_caps)


def _select_stricter_caps(
    history: History, edited_caps: dict[str, Any], current: dict[str, Any]
) -> dict[str, Any]:
    caps = dict(edited_caps)
    if "runs" in caps:
        caps["runs"] = max(caps["runs"], _count_committed_runs(history))
        # An amendment of `runs` would reopen a study that has planned its final runs.
        if history.get_last(FinalRunPlan) and not is_reopened(history):
            del caps["runs"]
    return {key: value for key, value in caps.items() if is_stricter(value, current[key])}


def _count_committed_runs(history: History) -> int:
    """Include runs registered before a kill: they may be running, and are charged on recovery."""
    unstarted = (run for run in history.get_pending_runs() if not history.get(RunStarted, run.key))
    return count_used_runs(history) + sum(run.purpose is not Purpose.CONFIRM for run in unstarted)


def _find_edited_keys(
    history: History, requested: dict[str, Any], override_keys: set[str]
) -> list[str]:
    frozen = flatten_keys(history.frozen.config)
    if any(frozen[key] != requested[key] for key in ("study", *_GROUP_OPTION_KEYS.values())):
        return []
    excluded_keys = {*override_keys, *history.frozen.typed} - {"study", *_GROUP_OPTION_KEYS}
    excluded_keys |= {"name", "root", *CAP_KEYS, "overridden_caps"}
    return sorted(
        key
        for key in {*frozen, *requested}
        if frozen.get(key) != requested.get(key) and not _is_within(key, excluded_keys)
    )
