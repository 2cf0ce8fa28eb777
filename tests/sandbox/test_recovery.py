import pickle
import random
import shutil
import subprocess
import sys
import uuid
from dataclasses import replace
from pathlib import Path
from threading import Event
from uuid import uuid4

import pytest

from inforsi.pipeline.sandbox import Status
from tests.sandbox.conftest import all_sandboxes, confined_sandboxes
from tests.sandbox.support import SLEEP_CODE, create_sandbox, find_processes, wait_until

KILL_COUNTS = {"local": 40, "unconfined": 20, "docker": 14}


@pytest.fixture
def run_until_killed(kind):
    """Yield a function that runs a job, kills the controller at a step and returns its progress."""
    with subprocess.Popen(
        [sys.executable, "-m", "tests.sandbox.controller", kind],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as controller:

        def run_job(job, fatal_step):
            pickle.dump((job, fatal_step), controller.stdin)
            controller.stdin.flush()
            return controller.stdout.readline().decode().split()

        yield run_job


@all_sandboxes
def test_status_is_correct_after_controller_kill_at_any_step(harness, run_until_killed):
    def create_job():
        code = "import shutil; shutil.copy('spec', 'answer')"
        return harness.create_job(code, read_only={"spec": b"42"}, outputs=("answer",))

    sandbox, statuses = harness.sandbox, set()
    step_count, kill_count = int(run_until_killed(create_job(), -1)[-1]), KILL_COUNTS[harness.kind]
    rng = random.Random(0)
    for kill_index in range(kill_count):
        job = create_job()
        progress = run_until_killed(job, int((kill_index + rng.random()) * step_count / kill_count))
        status = sandbox.get_status(job)
        statuses.add(status)
        if status is Status.CREATED:
            assert progress == []
            assert sandbox.wait(job, Event()).cause == "lost"
            assert sandbox.get_status(job) is Status.CREATED
        if status is Status.ABSENT:
            assert progress != ["started"]
        if "waited" not in progress:
            sandbox.start(job)
        if "waited" not in progress or status is Status.ENDED:
            assert sandbox.wait(job, Event()).code == 0
        assert (job.outputs / "answer").read_bytes() == b"42"
        sandbox.remove(job)
        assert harness.list_remaining_resources(job) == []
    assert {Status.ABSENT, Status.CREATED} < statuses


@all_sandboxes
def test_job_outlives_controller_and_keeps_time_limit(harness):
    job = harness.create_job(SLEEP_CODE, seconds=0.5)
    controller_code = (
        "import os, pickle, sys; from tests.sandbox.support import create_sandbox;"
        f"create_sandbox({harness.kind!r}).start(pickle.load(sys.stdin.buffer)); os.killpg(0, 9)"
    )
    controller = subprocess.run(
        [sys.executable, "-c", controller_code],
        cwd=Path(__file__).parents[2],
        input=pickle.dumps(job),
        start_new_session=True,
    )
    assert controller.returncode == -9
    wait_until(lambda: harness.sandbox.get_status(job) is Status.ENDED)
    assert harness.sandbox.wait(job, Event()).cause == "timeout"


@all_sandboxes
def test_job_is_found_after_directory_move(harness, tmp_path):
    marker = f"moving-{uuid4()}"
    sleep_code = f"subprocess.run([sys.executable, '-c', 'import time; time.sleep(3)', {marker!r}])"
    job = harness.create_job(
        f"import subprocess, sys; {sleep_code}; open('a', 'w').write('1')", outputs=("a",)
    )
    harness.sandbox.start(job)
    # Unconfined, Python opens its script by an absolute path, so wait until it has done so.
    wait_until(lambda: find_processes(marker))
    harness.jobs.append(moved := replace(job, directory=job.directory.rename(tmp_path / "moved")))
    assert create_sandbox(harness.kind).wait(moved, Event()).code == 0
    assert (moved.outputs / "a").read_text() == "1"


@all_sandboxes
def test_copied_directory_cannot_control_original_job(harness, tmp_path):
    sandbox, job = harness.sandbox, harness.create_job(SLEEP_CODE)
    sandbox.start(job)
    copy = replace(harness.create_job("print('copy')"), name=job.name, directory=tmp_path / "copy")
    harness.jobs.append(copy)
    shutil.copytree(job.directory, copy.directory)

    assert sandbox.wait(copy, Event()).cause == "lost"
    sandbox.remove(copy)
    sandbox.start(copy)
    assert sandbox.wait(copy, Event()).code == 0
    assert copy.stdout.read_text() == "copy\n"
    sandbox.remove(copy)
    assert sandbox.get_status(job) is Status.RUNNING


@confined_sandboxes
def test_externally_killed_job_is_lost(harness):
    job, marker = harness.create_job(SLEEP_CODE), uuid.uuid4().hex
    job = replace(job, command=replace(job.command, argv=(*job.command.argv, marker)))
    harness.sandbox.start(job)
    if harness.kind == "docker":
        subprocess.run(["docker", "kill", job.name], check=True, capture_output=True)
    else:
        wait_until(lambda: find_processes(marker))[0].parent().kill()
    exit = harness.sandbox.wait(job, Event())
    assert (exit.cause, exit.wall_seconds) == ("lost", None)
    assert harness.sandbox.get_status(job) is Status.ENDED
    assert find_processes(marker) == []
