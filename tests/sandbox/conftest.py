import subprocess
import uuid
from pathlib import Path
from textwrap import dedent
from threading import Event

import pytest

from inforsi.pipeline.sandbox import Job
from inforsi.tasks import Command, Limits
from tests.sandbox.support import create_sandbox

LOCAL = pytest.param("local", marks=pytest.mark.bubblewrap)
DOCKER = pytest.param("docker", marks=pytest.mark.docker)
confined_sandboxes = pytest.mark.parametrize("kind", [LOCAL, DOCKER])
docker_only = pytest.mark.parametrize("kind", [DOCKER])
all_sandboxes = pytest.mark.parametrize("kind", [LOCAL, DOCKER, "unconfined"])


class SandboxHarness:
    """A sandbox and the jobs that a test created for it."""

    def __init__(self, kind, directory):
        self.kind, self.directory, self.jobs = kind, directory, []
        self.sandbox = create_sandbox(kind)

    def create_job(self, code, *, seconds=60, memory_mb=256, cpus=1, files=(), **command):
        job = Job(
            f"inforsi-test-{uuid.uuid4().hex[:12]}",
            self.directory / "my 研究" / f"run-{len(self.jobs)}",
            Command(
                ("python", "main.py"),
                {"main.py": dedent(code).encode(), **dict(files)},
                Limits(seconds=seconds, memory_mb=memory_mb, cpus=cpus),
                **command,
            ),
        )
        self.jobs.append(job)
        return job

    def run_job(self, code, **options):
        job = self.create_job(code, **options)
        self.sandbox.start(job)
        exit = self.sandbox.wait(job, Event())
        self.sandbox.remove(job)
        return job, exit

    def assert_succeeds(self, code, **options):
        """Run `code`, which contains its own assertions, and assert that it exits with 0."""
        job, exit = self.run_job(code, **options)
        assert (exit.cause, exit.code) == ("exited", 0), job.stderr.read_text()
        return job

    def list_remaining_resources(self, job):
        if self.kind != "docker":
            return list(Path(job.directory).glob(".*"))
        listing = ["docker", "ps", "-aq", "--filter", f"label=inforsi.job={job.name}"]
        return subprocess.check_output(listing).split()


@pytest.fixture
def harness(kind, tmp_path):
    harness = SandboxHarness(kind, tmp_path)
    yield harness
    for job in harness.jobs:
        harness.sandbox.remove(job)
