"""This interpreter as the local sandbox's environment: its files and its packages."""

import os
import platform
import site
import sys
from importlib.metadata import distributions
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import JsonValue

from inforsi.pipeline.core.errors import Stopped

USE_DOCKER = "use Docker: sandbox=docker, or --sandbox docker for `task check` and `judge`"


def get_package_directories() -> list[str]:
    """Return the package directories in sys.path. Its other entries may contain user files."""
    return [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]


def get_job_environment() -> dict[str, str]:
    """Return the only environment variables that a job gets from the host."""
    environment = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "LANG": "C.UTF-8"}
    if extra_paths := [
        path for path in get_package_directories() if path not in site.getsitepackages()
    ]:
        environment["PYTHONPATH"] = os.pathsep.join(extra_paths)
    # On clusters, the interpreter itself may not load without it.
    if library_path := os.environ.get("LD_LIBRARY_PATH"):
        environment["LD_LIBRARY_PATH"] = library_path
    return environment


def get_versions(requirements: str) -> dict[str, JsonValue]:
    packages = {name: _get_version(name) for name in _parse_requirement_names(requirements)}
    if missing := [name for name, version in packages.items() if version is None]:
        raise Stopped(
            f"The task needs {', '.join(missing)}, which {sys.executable} cannot find. Install "
            f"the missing packages, or {USE_DOCKER}."
        )
    return {"python": platform.python_version(), "packages": {**packages}}


def describe_drift(frozen: dict[str, JsonValue]) -> str | None:
    packages = frozen["packages"]
    assert isinstance(packages, dict)
    versions = [("Python", frozen["python"], platform.python_version())]
    versions += [(name, old, _get_version(name) or "missing") for name, old in packages.items()]
    changes = [f"{name} was {old} and is {new}" for name, old, new in versions if old != new]
    if not changes:
        return None
    return f"Since the study started, {'; '.join(changes)}. New runs may differ from earlier ones."


def _get_version(name: str) -> str | None:
    return next(
        (package.version for package in distributions(name=name, path=get_package_directories())),
        None,
    )


def _parse_requirement_names(requirements: str) -> list[str]:
    names: list[str] = []
    for line in requirements.replace("\\\n", " ").splitlines():
        # Comments, and pip's options such as --hash and --index-url, name no package.
        text = f" {line}".replace("\t", " ").partition(" #")[0].partition(" --")[0].strip()
        if not text:
            continue
        try:
            requirement = Requirement(text)
        except InvalidRequirement as error:
            raise Stopped(
                f"The local sandbox cannot check the requirement {text!r}. "
                f"Write it as name==version, or {USE_DOCKER}."
            ) from error
        if requirement.marker is None or requirement.marker.evaluate():
            names.append(canonicalize_name(requirement.name))
    return names
