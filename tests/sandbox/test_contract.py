import json
import os
from dataclasses import replace
from threading import Event

import pytest

from inforsi.pipeline.core.errors import Interrupted
from inforsi.pipeline.sandbox import JobStartError, Status
from inforsi.tasks import SymlinkContent
from tests.sandbox.conftest import all_sandboxes, confined_sandboxes
from tests.sandbox.support import SLEEP_CODE


@all_sandboxes
def test_job_receives_files_and_returns_outputs_logs_and_usage(harness, tmp_path):
    (tmp_path / "data set").mkdir()
    (tmp_path / "data set" / "rows").write_bytes(b"D")
    job = harness.create_job(
        """
        import os, sys, time
        from pathlib import Path
        from lib.helper import NAME
        Path("out").mkdir()
        parts = ("数 据.bin", "spec.json", "old/answer", "data/rows")
        Path("out/all").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
        Path("unlisted").touch()
        allocation = b"x" * 60_000_000
        while time.process_time() < 0.1: pass
        print(NAME, os.environ["GREETING"])
        sys.stderr.buffer.write(b"\\xff")
        sys.exit(3)
        """,
        files={"lib/helper.py": b"NAME = 'helper'", "数 据.bin": bytes(range(256))},
        read_only={"spec.json": b"S", "old/answer": b"A"},
        mounts={"data": tmp_path / "data set"},
        outputs=("out/all", "never-written"),
        env={"GREETING": "你好"},
    )
    sandbox = harness.sandbox
    assert sandbox.get_status(job) is Status.ABSENT
    sandbox.start(job)
    exit = sandbox.wait(job, Event())
    assert sandbox.get_status(job) is Status.ENDED
    sandbox.start(job)
    assert sandbox.wait(job, Event()) == exit
    sandbox.remove(job)
    sandbox.remove(job)

    assert (sandbox.get_status(job), harness.list_remaining_resources(job)) == (Status.ABSENT, [])
    assert (exit.cause, exit.code, exit.output_errors) == ("exited", 3, ())
    assert exit.wall_seconds > 0.05 and exit.cpu_seconds >= 0.1
    assert 60e6 < exit.peak_memory_bytes < 120e6
    assert [path.name for path in job.outputs.iterdir()] == ["out"]
    assert (job.outputs / "out/all").read_bytes() == bytes(range(256)) + b"SAD"
    assert job.stdout.read_text(encoding="utf-8") == "helper 你好\n"
    assert job.stderr.read_bytes() == b"\xff"
    assert (tmp_path / "data set" / "rows").exists()


@all_sandboxes
def test_job_environment_is_fixed_and_excludes_controller_variables(harness, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    job = harness.assert_succeeds("import json, os; print(json.dumps(dict(os.environ)))")
    environment = json.loads(job.stdout.read_text())
    assert "secret" not in str(environment)
    cpu_count_names = (
        "PYTHON_CPU_COUNT",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "NUMBA_NUM_THREADS",
    )
    assert [environment[name] for name in (*cpu_count_names, "PYTHONHASHSEED")] == [
        "1",
        "1",
        "1",
        "1",
        "0",
    ]


@all_sandboxes
def test_stop_leaves_job_running_and_remove_kills_it(harness):
    job, stop = harness.create_job(SLEEP_CODE), Event()
    harness.sandbox.start(job)
    stop.set()
    with pytest.raises(Interrupted):
        harness.sandbox.wait(job, stop)
    assert harness.sandbox.get_status(job) is Status.RUNNING
    harness.sandbox.remove(job)
    assert (harness.sandbox.get_status(job), harness.list_remaining_resources(job)) == (
        Status.ABSENT,
        [],
    )
    assert harness.sandbox.wait(job, Event()).cause == "lost"


@confined_sandboxes
def test_job_can_use_process_pool(harness):
    harness.assert_succeeds("""
        from multiprocessing import Pool
        if __name__ == "__main__":
            with Pool(2) as pool:
                assert pool.map(abs, [-1, -2]) == [1, 2]
        """)


@confined_sandboxes
def test_job_runs_with_invalid_container_name(harness):
    job = harness.create_job("print('ran')")
    harness.jobs.append(job := replace(job, name=f"我的 study=1,{job.name}"))
    harness.sandbox.start(job)
    assert harness.sandbox.wait(job, Event()).code == 0


@confined_sandboxes
def test_start_rejects_missing_mount(harness):
    job = harness.create_job("", mounts={"data": harness.directory / "no"})
    with pytest.raises(JobStartError, match="is missing"):
        harness.sandbox.start(job)
    assert harness.sandbox.get_status(job) is Status.ABSENT


@confined_sandboxes
@pytest.mark.parametrize("path", ["../up", "/etc/x", "a//b", ""])
def test_start_rejects_paths_outside_working_directory(harness, path):
    for options in ({"files": {path: b""}}, {"outputs": (path,)}, {"read_only": {path: b""}}):
        with pytest.raises(ValueError, match="normalized relative path"):
            harness.sandbox.start(harness.create_job("", **options))


@all_sandboxes
def test_symlink_content_is_staged_as_symlink(harness):
    harness.assert_succeeds(
        """
        import os
        for name in ("link", "only/链接", "lib-link/a", "support/link", "support/b/link", "top"):
            assert open(name).read() == "A", name
        targets = {"link": "lib/a", "only/链接": "../link", "dangling": "none", "loop": "loop",
                   "lib-link": "lib", "support/link": "a", "support/b/link": "../a", "top": "lib/a"}
        assert {name: os.readlink(name) for name in targets} == targets
        os.unlink("link")
        """,
        files={
            "lib/a": b"A",
            "link": SymlinkContent(b"lib/a"),
            "only/链接": SymlinkContent(b"../link"),
            "dangling": SymlinkContent(b"none"),
            "loop": SymlinkContent(b"loop"),
            "lib-link": SymlinkContent(b"lib"),
            "support/link": SymlinkContent(b"a"),
        },
        read_only={
            "support/a": b"A",
            "support/b/link": SymlinkContent(b"../a"),
            "top": SymlinkContent(b"lib/a"),
        },
    )


@all_sandboxes
def test_staging_does_not_follow_symlinks_to_host_files(harness, tmp_path):
    host_directory, data_directory = tmp_path / "host", tmp_path / "data"
    host_directory.mkdir()
    data_directory.mkdir()
    host_file = host_directory / "private"
    host_file.write_text("host content")
    host_file.chmod(0o600)
    host_directory.chmod(0o700)
    absolute_link = SymlinkContent(os.fsencode(host_file))
    # Enough ".." to reach the host's root from any staging directory.
    directory_link = SymlinkContent(os.fsencode("../" * 40 + str(host_directory).lstrip("/")))
    harness.assert_succeeds(
        f"""
        import os
        for name in ("file", "directory", "support/file", "top"):
            assert os.path.islink(name), name
            assert os.path.exists(name) == {harness.kind == "unconfined"}, name
        for name in ("a/new", "b/private", "c/data"):
            assert os.path.exists(name) and not os.path.islink(os.path.dirname(name)), name
        """,
        files={
            **dict.fromkeys(("directory", "a", "b", "c"), directory_link),
            "file": SymlinkContent(b"directory/private"),
            "a/new": b"",
        },
        read_only={"top": absolute_link, "support/file": absolute_link, "b/private": b"new"},
        mounts={"c/data": data_directory},
    )
    assert list(host_directory.iterdir()) == [host_file]
    assert host_file.read_text() == "host content"
    assert [path.stat().st_mode & 0o777 for path in (host_directory, host_file)] == [0o700, 0o600]


@all_sandboxes
def test_start_rejects_read_only_symlink_outside_working_directory(harness):
    job = harness.create_job("", read_only={"support/link": SymlinkContent(b"../../other")})
    with pytest.raises(JobStartError, match="support/link points to"):
        harness.sandbox.start(job)
    assert harness.sandbox.get_status(job) is Status.ABSENT
