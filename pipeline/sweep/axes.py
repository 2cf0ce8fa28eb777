"""Parsing of the command-line arguments and the sweep file into the values of each key."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import OmegaConf

from inforsi.pipeline.config.loader import compose_config, get_config_loader, translate_hydra_errors
from inforsi.pipeline.config.overrides import (
    CONFIG_GROUPS,
    TEXT_KEY,
    Overrides,
    format_overrides,
    format_value,
    parse_overrides,
    parse_text,
    quote_text,
    reject_environment_interpolation,
    validate_key,
)
from inforsi.pipeline.core.dotted_keys import flatten_keys
from inforsi.pipeline.core.errors import Stopped

MAX_STUDIES = 1000
_LAUNCHER_GROUP = "hydra/launcher"
_PRIMARY_CONFIG = "sweep/base/primary"
_QUOTED = r"""'[^']*'|"[^"]*\""""
_QUOTED_LIST = re.compile(rf"({_QUOTED})(\s*,\s*({_QUOTED}))*")
_UNSPLIT_KEYS = ("advice", "root")


@dataclass(frozen=True)
class SweepRequest:
    fixed_overrides: Overrides
    axes: dict[str, list[str]]
    """The keys that distinguish the studies, each with its values in command-line syntax."""
    launcher: str
    launcher_settings: dict[str, Any]


def parse_sweep_request(arguments: Sequence[str]) -> SweepRequest:
    overrides = parse_overrides(arguments)
    name = parse_text(overrides.pop("sweep", None))
    hydra_keys = [key for key in overrides if key.startswith("hydra")]
    file_values = _compose_sweep_file(name, {key: overrides.pop(key) for key in hydra_keys})
    hydra = file_values.pop("hydra")
    params = flatten_keys(hydra["sweeper"]["params"] or {})
    fixed: Overrides = {
        key: format_value(key, value) for key, value in flatten_keys(file_values).items()
    }
    for key in (*fixed, *params):
        validate_key(key, f"In the file of sweep={name}: ")
    if file_values and not params:
        raise Stopped(f"The file of sweep={name} sweeps nothing: it has no hydra.sweeper.params.")
    if hydra["launcher"].get("n_jobs") == 0:
        raise Stopped("hydra.launcher.n_jobs, the number of concurrent studies, cannot be 0.")
    axes = {}
    for key, value in (params | overrides).items():
        validate_key(key)
        values = [] if value is None else _expand_values(key, value)
        # An axis of the file, or `seed`, stays in the study names even with a single value.
        if len(values) > 1 or (values and (key in params or key == "seed")):
            axes[key] = values
        else:
            fixed[key] = values[0] if values else None
    if "root" in axes:
        raise Stopped("root cannot be swept: all studies of a sweep have the same root.")
    launcher = hydra["runtime"]["choices"][_LAUNCHER_GROUP]
    return SweepRequest(fixed, axes, launcher, hydra["launcher"])


def _compose_sweep_file(name: str | None, hydra_overrides: Overrides) -> Any:
    """Return it unresolved, as the `hydra` node refers to values that exist only at run time."""
    selections = [f"sweep={quote_text(name)}"] if name else []
    settings = []
    for key, argument in zip(hydra_overrides, format_overrides(hydra_overrides), strict=True):
        reject_environment_interpolation(argument, key)
        if key == _LAUNCHER_GROUP:
            selections.append(argument)
        elif key.startswith("hydra.launcher."):
            # Hydra adds keys to Slurm's empty additional_parameters mapping only with ++.
            settings.append(f"++{argument}" if ".additional_parameters." in key else argument)
        else:
            raise Stopped(f"{key} cannot be set: a sweep takes hydra/launcher and hydra.launcher.*")
    # The bundled launcher defaults depend on the launcher, which the sweep file may select.
    launcher = compose_config(_PRIMARY_CONFIG, selections).hydra.runtime.choices[_LAUNCHER_GROUP]
    selections.append(f"sweep/base/launcher={launcher}")
    return OmegaConf.to_container(compose_config(_PRIMARY_CONFIG, selections + settings))


def _expand_values(key: str, value: str) -> list[str]:
    is_function_call = re.fullmatch(r"(glob|choice|range)\(.*\)", value)
    if TEXT_KEY.fullmatch(key) or (key in CONFIG_GROUPS and not is_function_call):
        if _QUOTED_LIST.fullmatch(value):
            return re.findall(_QUOTED, value)
        values = [value] if key in _UNSPLIT_KEYS else [text.strip() for text in value.split(",")]
        if len(values) > 1 and not all(values):
            raise Stopped(f"{key} has an empty value. Separate values with commas and no spaces.")
        return values
    with translate_hydra_errors():
        parser = OverridesParser.create(get_config_loader())
        (override,) = parser.parse_overrides([f"{key}={value}"])
        if not override.is_sweep_override():
            return [value]
        # One value beyond the limit suffices to reject range(0,1e12) without enumerating it.
        if not (values := list(islice(override.sweep_string_iterator(), MAX_STUDIES + 1))):
            raise Stopped(f"{key}={value} has no values.")
        return values
