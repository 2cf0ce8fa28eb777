"""Caps that were edited in a config file after the freeze."""

from math import inf
from typing import Any

from inforsi.ledger import History
from inforsi.ledger.records import Amendment
from inforsi.pipeline.core.settings import CAP_KEYS, Config


def get_file_caps(config: Config) -> dict[str, Any]:
    """Return each cap's value in the config files, whether or not an override hides it."""
    effective_caps = {key: getattr(config, key) for key in CAP_KEYS if key not in config.typed}
    return effective_caps | config.overridden_caps


def find_edited_caps(history: History, requested_config: Config) -> dict[str, Any]:
    """Return the file values that differ from the file values when each cap was last set."""
    frozen = history.frozen
    if requested_config.study != frozen.config["study"]:
        return {}
    frozen_config = Config.model_validate({**frozen.config, "typed": frozen.typed})
    recorded_caps = get_file_caps(frozen_config)
    for amendment in history.get_all(Amendment):
        recorded_caps |= amendment.file_caps
    if requested_config.model.preset != frozen_config.model.preset:
        # A resume may omit model=. The default `runs` is then not an edit of the preset's value.
        recorded_caps.pop("runs", None)
    return {
        key: value
        for key, value in get_file_caps(requested_config).items()
        if recorded_caps.get(key, value) != value
    }


def is_stricter(cap: float | None, current_cap: float | None) -> bool:
    return cap is not None and cap < (inf if current_cap is None else current_cap)
