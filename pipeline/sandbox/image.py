"""Build the image that a study's jobs run in."""

import json
import posixpath
import re
from collections import deque
from contextlib import suppress
from pathlib import Path
from threading import Event
from typing import IO, cast

from docker.errors import APIError
from docker.utils.build import create_archive

from inforsi.pipeline.core.cancellation import run_cancellable
from inforsi.pipeline.core.errors import Interrupted, Stopped
from inforsi.pipeline.core.settings import SandboxSettings
from inforsi.pipeline.sandbox import engine
from inforsi.tasks import Task
from inforsi.tasks.format import layout
from inforsi.tasks.format.omissions import format_omission_notice, format_paths
from inforsi.tasks.format.reading import read_text

DOCKERFILE = Path(__file__).with_name("Dockerfile")
# Candidates can read the image, and the scorer may use any top-level file. So the build context
# holds only what candidates or members get anyway, and the files that the Dockerfile names.
PUBLIC_NAMES = frozenset(
    {layout.DOCKERFILE, layout.REQUIREMENTS, layout.CONFIG, layout.DESCRIPTION, layout.DRIVER}
    | {layout.BASELINE, layout.SUPPORT, layout.DATA}
)
PRIVATE_NAMES = (layout.HELD_OUT, layout.VALIDATOR, layout.SCORER, "ideas.json")
COMMENT_OR_CONTINUATION = re.compile(r"^[ \t]*#.*\n|\\[ \t]*\n", re.MULTILINE)
COPY_INSTRUCTION = re.compile(
    r"^[ \t]*(?:COPY|ADD)[ \t]+(?P<flags>(?:--\S+[ \t]+)*)(?P<arguments>.*)",
    re.MULTILINE | re.IGNORECASE,
)
LOG_TAIL_LINES = 12
ANSI_COLOR = re.compile(r"\x1b\[[0-9;]*m")


def build_image(settings: SandboxSettings, task: Task, study_id: str, stop: Event) -> str:
    """Build the image and return its id. The tag protects it from `docker image prune`."""
    tag = f"inforsi:{engine.sanitize_container_name(study_id)}"
    return run_cancellable(lambda: _run_build(settings, task, tag, stop), stop)


def _run_build(settings: SandboxSettings, task: Task, tag: str, stop: Event) -> str:
    log_tail: deque[str] = deque(maxlen=LOG_TAIL_LINES)
    with (
        _create_build_context(task) as context,
        engine.connect_client() as api,
        engine.translate_errors(),
    ):
        try:
            for event in api.build(
                fileobj=context,
                custom_context=True,
                tag=tag,
                buildargs={"BASE_IMAGE": settings.base_image} if settings.base_image else {},
                network_mode=settings.build_network,
                rm=True,
                forcerm=True,
                decode=True,
            ):
                if stop.is_set():
                    raise Interrupted
                if "errorDetail" in event:
                    raise _create_build_error(
                        settings, task, *log_tail, event["errorDetail"]["message"]
                    )
                lines = ANSI_COLOR.sub("", event.get("stream", "")).splitlines()
                log_tail.extend(line for line in lines if line.strip())
        except APIError as error:
            raise _create_build_error(settings, task, engine.get_error_message(error)) from error
        return str(api.inspect_image(tag)["Id"])


def _create_build_context(task: Task) -> IO[bytes]:
    if task.dockerfile is not None:
        roots = [task.directory / name for name in _select_context_names(task.dockerfile)]
        paths = [path for root in roots for path in (root, *root.rglob("*"))]
        names = sorted(path.relative_to(task.directory).as_posix() for path in paths)
        return cast(IO[bytes], create_archive(str(task.directory), files=names))
    files = {"Dockerfile": DOCKERFILE, layout.REQUIREMENTS: task.requirements}
    texts = [(name, read_text(path)) for name, path in files.items()]
    return cast(IO[bytes], create_archive(str(task.directory), files=[], extra_files=texts))


def _select_context_names(dockerfile: Path) -> set[str]:
    """Return the top-level entries of the task that go into the build context."""
    allowed_names = PUBLIC_NAMES | _parse_copy_sources(read_text(dockerfile))
    names = {path.name for path in dockerfile.parent.iterdir()}
    return (names & allowed_names) - {*PRIVATE_NAMES, layout.RUNTIME}


def _parse_copy_sources(dockerfile_text: str) -> set[str]:
    """Return the sources of the COPY and ADD instructions that read the build context."""
    sources = set()
    for instruction in COPY_INSTRUCTION.finditer(COMMENT_OR_CONTINUATION.sub("", dockerfile_text)):
        if "--from" in instruction["flags"]:
            continue
        arguments = [token.strip("\"'") for token in instruction["arguments"].split()]
        if instruction["arguments"].startswith("["):
            # As in Docker, what is not a JSON array is split on whitespace.
            with suppress(ValueError):
                arguments = list(map(str, json.loads(instruction["arguments"])))
        sources |= {posixpath.normpath(source).lstrip("/") for source in arguments[:-1]}
    return sources


def _describe_withheld_files(task: Task) -> list[str]:
    if task.dockerfile is None:
        return []
    names = {path.name for path in task.directory.iterdir()} - {layout.RUNTIME}
    withheld_names = list(names - _select_context_names(task.dockerfile))
    lines = [
        f"Candidates can read the image, so the build context omits the scorer's files: "
        f"{format_paths(withheld_names)}. The scorer gets them without the image. If the build "
        "needs a top-level file, give its exact name in a COPY instruction, as in "
        f"`COPY setup.sh ./`. {', '.join(PRIVATE_NAMES)} can never be copied."
    ] * bool(withheld_names)
    notice = format_omission_notice(task.omitted_files)
    return [*lines, notice] if notice else lines


def _create_build_error(settings: SandboxSettings, task: Task, *lines: str) -> Stopped:
    return Stopped(
        "\n".join(("The task's image could not be built:", *lines, *_describe_withheld_files(task)))
        + f"\nIf {settings.base_image} cannot be pulled, name a mirror's copy in "
        "sandbox.base_image. If pip has no network, try sandbox.build_network=host. Otherwise "
        "correct the task's requirements.txt or Dockerfile."
    )
