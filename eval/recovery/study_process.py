"""A study under test, run as an `inforsi` subprocess and observed as a black box."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import inforsi
from inforsi.eval.loopback import ModelServer
from inforsi.eval.recovery.team import RequestMeter
from inforsi.eval.scripted import PLANTED_TASK

INFORSI_EXECUTABLE = str(Path(sysconfig.get_path("scripts"), "inforsi"))
TASK_NAME = "planted"
EXIT_TIMEOUT_SECONDS = 5
"""A job's process may exit shortly after it writes its report."""


class TrialError(Exception):
    """A trial could not be completed."""


class StudyProcess:
    def __init__(
        self, root: Path, name: str, meter: RequestMeter, overrides: Sequence[str]
    ) -> None:
        self.name, self.meter, self.directory = name, meter, root / name
        self.overrides = [f"root={root}", f"name={name}", *overrides]
        self.task = root / TASK_NAME
        self.uses_docker = "sandbox=docker" in overrides
        self.log = root / f"{name}.log"
        self._processes: list[subprocess.Popen[bytes]] = []

    def start(
        self, *overrides: str, command: Sequence[str] = (INFORSI_EXECUTABLE, "run")
    ) -> subprocess.Popen[bytes]:
        with self.log.open("wb") as log:
            process = subprocess.Popen(
                [*command, *self.overrides, *overrides], stdout=log, stderr=log
            )
        self._processes.append(process)
        return process

    def expect_exit_code(self, process: subprocess.Popen[bytes], expected_code: int) -> None:
        if process.wait() != expected_code:
            raise TrialError(
                f"{self.name} exited with code {process.returncode}, expected {expected_code}:\n"
                f"{self.log.read_text()}"
            )

    def run_to_completion(self) -> None:
        self.expect_exit_code(self.start(), 0)

    def kill_after_records(
        self, record_type: type[inforsi.records.Record], record_count: int
    ) -> None:
        injector_command = (
            sys.executable,
            "-m",
            f"{__package__}.crash_injector",
            record_type.kind,
            str(record_count),
        )
        self.expect_exit_code(self.start(command=injector_command), -signal.SIGKILL)

    def read_history(self) -> inforsi.History:
        if not inforsi.Ledger.exists(self.directory):
            return inforsi.History()
        with inforsi.Ledger.open(self.directory) as ledger:
            return ledger.history

    def list_containers(self, *filters: str) -> list[str]:
        if not self.uses_docker:
            return []
        filter_options = (
            f"--filter={condition}" for condition in (f"name=inforsi-{self.name}-", *filters)
        )
        return run_docker("ps", "--all", "--format={{.Names}}", *filter_options)

    def list_job_pids(self) -> list[int]:
        """Find local jobs by the study directory, in bwrap's arguments or a child's mounts."""
        path_fragment, pids = f"{self.directory.parent.name}/{self.name}/".encode(), []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                arguments = (process / "cmdline").read_bytes()
                is_bubblewrap = (
                    arguments.split(b"\0")[0].endswith(b"bwrap") and path_fragment in arguments
                )
                if is_bubblewrap or path_fragment in (process / "mountinfo").read_bytes():
                    pids.append(int(process.name))
        return pids

    def list_leftovers(self) -> list[str]:
        deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
        while self.list_job_pids() and time.monotonic() < deadline:
            time.sleep(0.05)
        processes = (f"Process {pid}" for pid in self.list_job_pids())
        return [*self.list_containers(), *processes, *map(str, self.directory.rglob(".sandbox"))]

    def kill_jobs(self) -> None:
        for pid in self.list_job_pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        if containers := self.list_containers():
            run_docker("rm", "--force", "--volumes", *containers)

    def clean_up(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()
        self.kill_jobs()
        list_arguments = ("images", "--format={{.Repository}}:{{.Tag}}", f"inforsi:{self.name}-*")
        if self.uses_docker and (tags := run_docker(*list_arguments)):
            run_docker("rmi", "--force", "--no-prune", *tags)


def run_docker(*arguments: str) -> list[str]:
    result = subprocess.run(["docker", *arguments], capture_output=True, text=True)
    if result.returncode:
        raise TrialError(f"docker {arguments[0]} failed: {result.stderr.strip()}")
    return result.stdout.split()


@contextmanager
def open_study_process(
    *overrides: str,
    meter: RequestMeter | None = None,
    baseline_seconds: float = 0.2,
    name: str | None = None,
) -> Iterator[StudyProcess]:
    """Yield an unstarted study of the planted task, with its own model server."""
    meter = meter or RequestMeter()
    with TemporaryDirectory(prefix="inforsi-") as temp_directory, ModelServer(meter) as server:
        root = Path(temp_directory).resolve()
        task = shutil.copytree(PLANTED_TASK, root / TASK_NAME)
        with (task / "baseline" / "initial.py").open("a") as baseline:
            baseline.write(f"\n\nimport time\n\ntime.sleep({baseline_seconds})\n")
        model_overrides = (
            "model=compatible",
            "model.name=scripted",
            f"model.base_url={server.base_url}",
        )
        name = name or f"trial{secrets.token_hex(4)}"
        study = StudyProcess(
            root, name, meter, [f"task={task}", "seed=7", *model_overrides, *overrides]
        )
        try:
            yield study
        finally:
            study.clean_up()
