"""Hydra plugins that add the user's `conf/` directory to the bundled config groups."""

import os
import re
from pathlib import Path
from typing import Any

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from inforsi.pipeline.config.directories import (
    BUNDLED_CONF_DIRECTORY,
    USER_CONF_DIRECTORY,
    differs_from_bundled,
)
from inforsi.pipeline.config.overrides import format_value, reject_environment_interpolation
from inforsi.pipeline.core.dotted_keys import flatten_keys
from inforsi.pipeline.core.errors import Stopped

_PACKAGE_DIRECTIVE = re.compile(r"\s*#\s*@package +(\S+)")
_ALLOWED_HYDRA_KEY = re.compile(r"mode|launcher\..+|sweeper\.params\..+")


class UserSearchPathPlugin(SearchPathPlugin):
    """Put the user's directory first, so that a name conflict is detected instead of shadowed."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        # Plugins are process-wide: the search path of another Hydra app must not change.
        if any(element.path == str(BUNDLED_CONF_DIRECTORY) for element in search_path.get_path()):
            search_path.prepend("user", f"inforsi://{USER_CONF_DIRECTORY}", anchor="main")


class UserConfigSource(ConfigSource):
    """Unlike Hydra's file source, accepts a BOM and infers package lines and defaults lists."""

    @staticmethod
    def scheme() -> str:
        return "inforsi"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        # Unlike pathlib, os.path returns False on any OSError, such as a name that is too long.
        return os.path.isdir(Path(self.path, config_path))  # noqa: PTH112

    def is_config(self, config_path: str) -> bool:
        name = _to_file_name(config_path)
        return name != Path("config.yaml") and os.path.isfile(self.path / name)  # noqa: PTH113

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        pattern = "*/" if results_filter is ObjectType.GROUP else "*.yaml"
        return sorted(path.stem for path in Path(self.path, config_path).glob(pattern))

    def load_config(self, config_path: str) -> ConfigResult:
        name = _to_file_name(config_path)
        path, group = self.path / name, name.parent.name
        if differs_from_bundled(name):
            raise Stopped(
                f"{path} has the name of a bundled config. Rename it; to extend the bundled "
                f"config, start the file with `defaults: [{name.stem}]`."
            )
        content, package = _read_config_file(path)
        _validate_content(content, path)
        if not package and (group in ("study", "sweep") or group in content):
            package = "_global_"
        config = OmegaConf.create(_expand_shorthands(group, content))
        return ConfigResult(self.provider, self.full_path(), config, {"package": package})


def _to_file_name(config_path: str) -> Path:
    return Path(f"{config_path.removesuffix('.yaml')}.yaml")


def _read_config_file(path: Path) -> tuple[Any, str | None]:
    """Return the unresolved content, and the package that the file declares."""
    try:
        directive = _PACKAGE_DIRECTIVE.match(path.read_text(encoding="utf-8-sig"))
        return OmegaConf.to_container(OmegaConf.load(path)), directive[1] if directive else None
    except UnicodeDecodeError:
        raise Stopped(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (YAMLError, OmegaConfBaseException, ValueError, OSError) as error:
        raise Stopped(f"{path} cannot be read: {error}") from None


def _validate_content(content: Any, path: Path) -> None:
    # OmegaConf parses a file of plain text, such as `runs=5`, as one key with no value.
    if not isinstance(content, dict) or any(re.search("[=：]", str(key)) for key in content):
        raise Stopped(f"{path} must hold lines of the form `key: value`.")
    reject_environment_interpolation(str(content), str(path))
    for key in flatten_keys(content["hydra"]) if isinstance(content.get("hydra"), dict) else ():
        if not _ALLOWED_HYDRA_KEY.fullmatch(key):
            raise Stopped(
                f"{path}: hydra.{key} cannot be set. A sweep takes hydra.sweeper.params and "
                "hydra.launcher, and root= sets its output directory."
            )


def _expand_shorthands(group: str, content: dict[str, Any]) -> dict[str, Any]:
    """Rewrite the short forms that docs/installing.md and docs/sweeps.md allow as Hydra's own."""
    if group == "model":
        return {"defaults": ["compatible"]} | content
    if group == "study":
        for key in ("model", "sandbox"):
            if isinstance(content.get(key), str):
                override = {f"override /{key}": content.pop(key)}
                content["defaults"] = [*(content.get("defaults") or ()), override]
    if group == "sweep":
        for full_key, values in flatten_keys(content).items():
            key = full_key.removeprefix("hydra.sweeper.params.")
            if key != full_key and isinstance(values, list):
                # Hydra accepts a swept key's values only as one string, in command-line syntax.
                choices = ",".join(format_value(key, value) for value in values)
                content["hydra"]["sweeper"]["params"][key] = choices
    return content
