"""Hydra's config loader over the bundled and the user's config files, and its error messages."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from threading import Lock

from hydra import initialize_config_dir
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, MissingMandatoryValue
from omegaconf.errors import OmegaConfBaseException

from inforsi.pipeline.config.directories import BUNDLED_CONF_DIRECTORY, USER_CONF_DIRECTORY
from inforsi.pipeline.config.user_source import UserConfigSource, UserSearchPathPlugin
from inforsi.pipeline.core.errors import Stopped

# Hydra's state is process-wide and not thread-safe.
_HYDRA_LOCK = Lock()


@cache
def get_config_loader() -> ConfigLoader:
    """Create the loader once, and restore GlobalHydra, as the caller may be a Hydra app."""
    Plugins.instance().register(UserConfigSource)
    Plugins.instance().register(UserSearchPathPlugin)
    global_hydra = GlobalHydra.instance()
    caller_hydra = global_hydra.hydra
    global_hydra.clear()
    try:
        initialize_config_dir(str(BUNDLED_CONF_DIRECTORY), "inforsi", version_base="1.3")
        return global_hydra.config_loader()
    finally:
        global_hydra.hydra = caller_hydra


def compose_config(config_name: str, overrides: Sequence[str]) -> DictConfig:
    """Return the composed config, unresolved and including the `hydra` node."""
    with _HYDRA_LOCK, translate_hydra_errors():
        return get_config_loader().load_configuration(
            config_name, list(overrides), RunMode.RUN, from_shell=False
        )


@contextmanager
def translate_hydra_errors() -> Iterator[None]:
    try:
        yield
    except MissingMandatoryValue as error:
        raise Stopped(f"Give {error.full_key}=…: this preset has no default for it.") from None
    except MissingConfigException as error:
        message = _describe_missing_config(str(error.missing_cfg_file), error.options or ())
        raise Stopped(message) from None
    except OverrideParseException as error:
        key = error.override.lstrip("+~").partition("=")[0]
        raise Stopped(
            f"The value of {key} cannot be parsed. Quote text twice, as in \"{key}='some text'\"."
        ) from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        if "--multirun" in str(error):
            raise Stopped("A key has several values. Add -m to run a study for each.") from None
        cause = error.__cause__ or error
        full_key = getattr(cause, "full_key", None)
        reason = f"{full_key}: {str(cause).splitlines()[0]}" if full_key else str(cause)
        raise Stopped(f"The config cannot be composed. {reason}") from None


def _describe_missing_config(name: str, options: Sequence[str]) -> str:
    if name.startswith("hydra/launcher/submitit") and "submitit_slurm" not in options:
        return "This launcher requires the `slurm` extra: see docs/installing.md."
    expected = Path(name)
    for path in (USER_CONF_DIRECTORY / expected.parent).glob("*"):
        if path.name.casefold().startswith(f"{expected.name.casefold()}."):
            return f"There is no config {name}. Rename {path} to {expected.name}.yaml."
    choices = f" Choose from: {', '.join(options)}." if options else ""
    return f"There is no config {name}.{choices}"
