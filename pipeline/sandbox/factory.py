"""Construct a sandbox from its settings. Docker modules are slow to import, so they load lazily."""

from importlib.resources import files
from threading import Event
from typing import Literal

from pydantic import JsonValue

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import SandboxSettings
from inforsi.pipeline.sandbox import bubblewrap, interpreter
from inforsi.pipeline.sandbox.contract import Sandbox
from inforsi.pipeline.sandbox.local import LocalSandbox
from inforsi.tasks import Task
from inforsi.tasks.format.reading import read_text


def load_default_settings(kind: Literal["local", "docker"]) -> SandboxSettings:
    import yaml

    text = (files("inforsi.conf") / "sandbox" / f"{kind}.yaml").read_bytes()
    return SandboxSettings.model_validate(yaml.safe_load(text))


def prepare_environment(
    settings: SandboxSettings, task: Task, study_id: str, stop: Event
) -> dict[str, JsonValue]:
    """Return the environment to freeze: a newly built image's id, or the interpreter's versions."""
    if settings.kind == "docker":
        from inforsi.pipeline.sandbox.image import build_image

        return {"image": build_image(settings, task, study_id, stop)}
    if task.dockerfile is not None:
        raise Stopped(f"The task has its own Dockerfile, so {interpreter.USE_DOCKER}.")
    return interpreter.get_versions(read_text(task.requirements))


def open_sandbox(
    settings: SandboxSettings, environment: dict[str, JsonValue], *, trusted: bool
) -> Sandbox:
    """Return the configured sandbox. `trusted` means that it will run only inforsi's own code."""
    if settings.kind == "docker":
        from inforsi.pipeline.sandbox.container import DockerSandbox

        return DockerSandbox(str(environment["image"]))
    unavailable_reason = bubblewrap.get_unavailable_reason()
    if unavailable_reason and not trusted:
        raise Stopped(
            "Code that does not ship with inforsi must run confined, but "
            f"{unavailable_reason}. On Linux, install bubblewrap 0.8 or later and allow it to "
            f"create user namespaces. Or {interpreter.USE_DOCKER}."
        )
    return LocalSandbox(confined=unavailable_reason is None)


def describe_environment_drift(
    settings: SandboxSettings, environment: dict[str, JsonValue]
) -> str | None:
    """Return a notice if the installed versions differ from `environment`. Images cannot drift."""
    return interpreter.describe_drift(environment) if settings.kind == "local" else None
