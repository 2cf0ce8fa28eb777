"""The connection to the Docker engine that the `docker` command would use."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import Any

import docker
from docker.errors import APIError, DockerException

from inforsi.pipeline.sandbox.contract import SandboxUnreachableError

# `wait` holds one connection for each running job.
MAX_CONNECTIONS = 256


def connect_client() -> Any:
    """Return the low-level client, much of which has no type annotations."""
    with translate_errors():
        return docker.from_env(max_pool_size=MAX_CONNECTIONS).api


@contextmanager
def translate_errors() -> Iterator[None]:
    """Convert API and connection errors (all OSErrors) to SandboxUnreachableError."""
    try:
        yield
    except (DockerException, OSError) as error:
        raise SandboxUnreachableError(
            f"Docker API request failed: {get_error_message(error)}\n"
            "Install or start Docker, or check DOCKER_HOST, until `docker info` works. Then rerun. "
            "On Linux with bubblewrap, a new study can use sandbox=local instead."
        ) from error


def get_error_message(error: BaseException) -> str:
    """Return the engine's message, or the root cause without the HTTP library's wrappers."""
    if isinstance(error, APIError):
        return str(error.explanation)
    cause = error.__cause__ or error.__context__
    return get_error_message(cause) if cause else str(error)


def sanitize_container_name(name: str) -> str:
    """Return `name` if it is a valid container name and image tag, else a unique valid variant."""
    sanitized = re.sub(r"[^A-Za-z0-9_.-]+", "_", name).lstrip("_.-")[:110]
    return (
        name
        if sanitized == name and len(name) > 1
        else f"{sanitized or 'x'}-{compute_short_hash(name)}"
    )


def compute_short_hash(text: str) -> str:
    return sha256(text.encode(errors="surrogatepass")).hexdigest()[:10]
