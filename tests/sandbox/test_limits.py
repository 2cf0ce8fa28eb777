import uuid

import pytest

from inforsi.pipeline.sandbox.supervisor import MAX_LOG_BYTES, MAX_OUTPUT_BYTES
from inforsi.pipeline.sandbox.supervisor.monitor import ResourceMonitor
from tests.sandbox.conftest import all_sandboxes, confined_sandboxes, docker_only
from tests.sandbox.support import find_processes

# Each program ends soon after exceeding its limit, so a broken limit only fails the test.
VIOLATIONS = {
    "memory": ("kept = [b'x' * 2**24 for _ in range(60)]", "memory", "256 MB of memory"),
    "memory of forks": (
        "os.fork(); os.fork(); kept = b'x' * 100_000_000; time.sleep(30)",
        "memory",
        "256 MB of memory",
    ),
    "forks": (
        "for _ in range(400):\n if not os.fork(): break\ntime.sleep(30)",
        "memory",
        "processes and threads",
    ),
    "disk": (
        "for n in range(40): open(f'{os.environ[\"TMPDIR\"] if n % 2 else \".\"}/{n}', 'wb')"
        ".write(b'x' * 2**24)",
        "disk",
        "files took more",
    ),
    "files": ("for n in range(21_000): open(str(n), 'w').close()", "disk", "20000 files"),
    "log": ("for _ in range(100): print('x' * 2**20)", "disk", "printed more"),
}


@all_sandboxes
@pytest.mark.parametrize("limit", VIOLATIONS)
def test_job_is_killed_at_each_limit_with_cause(harness, limit):
    code, cause, message = VIOLATIONS[limit]
    job, exit = harness.run_job(f"import os, time\n{code}")
    assert exit.cause == cause
    assert message in job.stderr.read_text()
    assert job.stdout.stat().st_size < MAX_LOG_BYTES + 100
    assert harness.list_remaining_resources(job) == []


@all_sandboxes
def test_timeout_kills_job_that_ignores_sigterm_and_keeps_outputs(harness):
    job, exit = harness.run_job(
        """
        import signal
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print("so far")
        open("answer", "w").write("partial")
        while True: pass
        """,
        seconds=1.5,
        outputs=("answer",),
    )
    assert (exit.cause, exit.code) == ("timeout", -9)
    assert exit.wall_seconds >= 1.5
    assert job.stdout.read_text() == "so far\n"
    assert (job.outputs / "answer").read_text() == "partial"


@confined_sandboxes
def test_detached_process_is_killed_and_its_cpu_time_counted(harness):
    marker = uuid.uuid4().hex
    busy_loop = "import time\\nwhile time.process_time() < 0.3: pass\\nprint(); time.sleep(600)"
    _, exit = harness.run_job(f"""
        import subprocess, sys
        argv = [sys.executable, "-c", "{busy_loop}", "{marker}"]
        subprocess.Popen(argv, stdout=subprocess.PIPE, start_new_session=True).stdout.readline()
        """)
    assert (exit.cause, exit.code) == ("exited", 0)
    assert exit.cpu_seconds >= 0.3
    assert find_processes(marker) == []


@confined_sandboxes
def test_shared_pages_are_counted_once(harness):
    harness.assert_succeeds("""
        import os, time
        shared = b"x" * 100_000_000
        os.fork(); os.fork()
        time.sleep(0.3)
        """)


@docker_only
def test_cgroup_limits_unmapped_memory(harness):
    _, exit = harness.run_job(
        """
        import os
        for file in [os.memfd_create("") for _ in range(10)]:
            os.posix_fallocate(file, 0, 100_000_000)
        """,
        memory_mb=32,
    )
    assert exit.cause == "memory"


@confined_sandboxes
def test_long_log_keeps_head_and_tail(harness):
    log = harness.assert_succeeds("print('first', 'x' * 3_000_000, 'last')").stdout.read_text()
    assert log.startswith("first") and log.endswith("last\n")
    assert f"{3_000_012 - MAX_LOG_BYTES} bytes omitted" in log


@confined_sandboxes
def test_outputs_must_be_regular_files_within_size_limit(harness):
    job, exit = harness.run_job(
        f"""
        import os
        open("real", "w").write("fine")
        os.symlink("real", "link")
        os.symlink(".", "through")
        os.mkfifo("pipe")
        os.mkdir("directory")
        open("huge", "w").truncate({MAX_OUTPUT_BYTES})
        os.close(os.open("closed", os.O_CREAT, 0))
        """,
        outputs=("real", "link", "through/real", "pipe", "directory", "huge", "closed", "real/x"),
    )
    assert [path.name for path in job.outputs.iterdir()] == ["real"]
    assert exit.output_errors == (
        "link is a symlink.",
        "through/real is under a symlink.",
        "pipe is not a regular file.",
        "directory is not a regular file.",
        f"huge has {MAX_OUTPUT_BYTES} bytes, over the 32 MB total output limit.",
        "closed cannot be read: Permission denied.",
    )


def test_excess_cpu_time_is_timeout():
    monitor = ResourceMonitor(
        {"seconds": 10, "cpus": 2, "memory_mb": 32, "writable": []}, 0, confined=False
    )
    monitor.cpu_seconds = 20
    assert monitor.check_limits(elapsed=5, printed_bytes=0) is None
    monitor.cpu_seconds = 22
    assert monitor.check_limits(elapsed=5, printed_bytes=0)[0] == "timeout"
