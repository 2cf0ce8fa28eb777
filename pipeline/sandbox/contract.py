"""The interface that every sandbox implements."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from threading import Event
from typing import Literal, Protocol

from inforsi.pipeline.core.errors import Stopped
from inforsi.tasks import Command


class JobStartError(Stopped):
    """The job definitely did not start, so it is not charged."""


class SandboxUnreachableError(Stopped):
    """The sandbox did not respond, so the job's status is unknown."""


class Status(StrEnum):
    ABSENT = "absent"
    CREATED = "created"
    RUNNING = "running"
    ENDED = "ended"


@dataclass(frozen=True)
class Job:
    name: str
    """Unique on the machine. A restarted controller finds the job from an equal Job."""
    directory: Path
    command: Command

    @property
    def outputs(self) -> Path:
        """After `wait`, contains the outputs that are regular files within the size limit."""
        return self.directory / "outputs"

    @property
    def stdout(self) -> Path:
        return self.directory / "stdout.log"

    @property
    def stderr(self) -> Path:
        return self.directory / "stderr.log"


@dataclass(frozen=True)
class Exit:
    cause: Literal["exited", "timeout", "memory", "disk", "lost"]
    """`lost`: the job started and was terminated externally, for example by a reboot."""
    code: int | None
    wall_seconds: float | None
    cpu_seconds: float | None
    peak_memory_bytes: int | None
    output_errors: tuple[str, ...] = ()
    """One message for each output that exists but was not collected."""


class Sandbox(Protocol):
    def start(self, job: Job) -> None:
        """Return once the job is running. It outlives this process and enforces its own limits."""

    def get_status(self, job: Job) -> Status: ...

    def wait(self, job: Job, stop: Event) -> Exit:
        """Wait for the job to end, and write its outputs and logs. Idempotent until `remove`.

        If `stop` is set, raise Interrupted and leave the job running.
        """

    def remove(self, job: Job) -> None:
        """Kill the job, if any, and free its resources. Keep its outputs and logs."""
