"""The `Sandbox` interface, implemented from a supervisor's liveness and its report."""

import json
import time
from abc import ABC, abstractmethod
from base64 import b64decode
from collections.abc import Callable
from signal import SIGTERM, SIGUSR2
from threading import Event
from typing import TypeVar

from inforsi.pipeline.core.cancellation import run_cancellable
from inforsi.pipeline.sandbox.contract import (
    Exit,
    Job,
    JobStartError,
    SandboxUnreachableError,
    Status,
)
from inforsi.pipeline.sandbox.supervisor import GRACE_SECONDS, START_LINE
from inforsi.tasks.format.writing import write_files

POLL_SECONDS = 0.01

Result = TypeVar("Result")


class SupervisedSandbox(ABC):
    def start(self, job: Job) -> None:
        status = self.get_status(job)
        if status is Status.CREATED:
            self.remove(job)
        elif status is not Status.ABSENT:
            return
        self._launch_supervisor(job)
        if self._wait_for_start(job) in (Status.ABSENT, Status.CREATED):
            raise JobStartError(
                f"The sandbox could not start {job.name}: {self._read_stderr_text(job)}"
            )

    def get_status(self, job: Job) -> Status:
        status = self._poll_status(job)
        if status is None or status is Status.CREATED:
            # The controller died inside `start`, whose last request may still take effect.
            self._prevent_start(job)
            return self._wait_for_start(job)
        return status

    def wait(self, job: Job, stop: Event) -> Exit:
        timeout = job.command.limits.seconds + GRACE_SECONDS
        try:
            report = run_cancellable(lambda: self._wait_for_report(job), stop, timeout)
        except TimeoutError:
            raise SandboxUnreachableError(
                f"{job.name} has not ended {GRACE_SECONDS} s after its time limit. If it is "
                "paused, resume it; if its engine is unreachable, restore the connection. Then "
                "rerun."
            ) from None
        job.outputs.mkdir(parents=True, exist_ok=True)
        if not is_report_complete(report):
            job.stdout.touch()
            job.stderr.touch()
            if stderr_text := self._read_stderr_text(job):
                job.stderr.write_text(stderr_text, encoding="utf-8")
            return Exit("lost", None, None, None, None)
        result = json.loads(report.removeprefix(START_LINE))
        outputs = result["outputs"]
        write_files(
            job.outputs,
            {name: b64decode(outputs[name]) for name in job.command.outputs if name in outputs},
        )
        job.stdout.write_bytes(b64decode(result["stdout"]))
        job.stderr.write_bytes(b64decode(result["stderr"]))
        # The supervisor sends only SIGKILL. These signals come from a scheduler or a shutdown.
        killed_externally = result["cause"] == "exited" and result["code"] in (-SIGTERM, -SIGUSR2)
        return Exit(
            "lost" if killed_externally else result["cause"],
            result["code"],
            result["wall_seconds"],
            result["cpu_seconds"],
            result["peak_memory_bytes"],
            tuple(result["refused"]),
        )

    @abstractmethod
    def remove(self, job: Job) -> None: ...

    @abstractmethod
    def _launch_supervisor(self, job: Job) -> None:
        """Start the supervisor of an absent job."""

    @abstractmethod
    def _is_alive(self, job: Job) -> bool | None:
        """Return whether the supervisor is running, or None if the job is absent."""

    @abstractmethod
    def _prevent_start(self, job: Job) -> None:
        """Create the marker file that prevents the supervisor from starting the job."""

    @abstractmethod
    def _read_report(self, job: Job) -> bytes:
        """Return what the supervisor has written to stdout so far."""

    @abstractmethod
    def _wait_for_report(self, job: Job) -> bytes:
        """Return the report once it is complete or the supervisor has exited."""

    @abstractmethod
    def _read_stderr_text(self, job: Job) -> str:
        """Return the stderr of the supervisor and of its launcher."""

    def _poll_status(self, job: Job) -> Status | None:
        """Return None while the supervisor is starting and may or may not start the job."""
        alive = self._is_alive(job)
        if alive is None:
            return Status.ABSENT
        report = self._read_report(job)
        if report.startswith(START_LINE):
            return Status.RUNNING if alive and not is_report_complete(report) else Status.ENDED
        return None if alive else Status.CREATED

    def _wait_for_start(self, job: Job) -> Status:
        return poll_until(lambda: self._poll_status(job), f"{job.name} to start")


def is_report_complete(report: bytes | bytearray) -> bool:
    return len(report) > len(START_LINE) and report.endswith(b"\n")


def poll_until(get_result: Callable[[], Result | None], description: str) -> Result:
    deadline = time.monotonic() + GRACE_SECONDS
    while (result := get_result()) is None:
        if time.monotonic() > deadline:
            raise SandboxUnreachableError(
                f"Timed out after {GRACE_SECONDS} s waiting for {description}. Rerun when the "
                "system load is lower."
            )
        time.sleep(POLL_SECONDS)
    return result
