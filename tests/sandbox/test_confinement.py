import socket
import sys
from pathlib import Path

import pytest

from tests.sandbox.conftest import confined_sandboxes

PRELUDE = """
import os
from pathlib import Path

def assert_denied(action, *arguments):
    try:
        action(*arguments)
    except OSError:
        return
    raise AssertionError(f"allowed: {action} {arguments}")
"""


@confined_sandboxes
def test_job_runs_unprivileged_and_cannot_see_user_files(harness, tmp_path):
    (tmp_path / ".env").write_text("KEY=secret")
    hidden = [
        tmp_path / ".env",
        tmp_path / "my 研究",
        Path(__file__),
        Path(sys.prefix) / ".gitignore",
    ]
    harness.assert_succeeds(f"""{PRELUDE}
assert os.getuid() == os.geteuid() == 65534
status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
assert int(status["CapPrm"], 16) == 0 and int(status["NoNewPrivs"]) == 1
for path in {[str(path) for path in hidden]!r}:
    assert_denied(os.stat, path)
assert {{name for name in os.listdir("/proc") if name.isdigit()}} == {{"1", str(os.getpid())}}
assert_denied(os.setuid, 0)
""")


@confined_sandboxes
def test_job_writes_only_to_temporary_directories(harness, tmp_path):
    harness.assert_succeeds(f"""{PRELUDE}
stdlib = os.path.dirname(os.__file__)
for directory in ("/", "..", "/dev", "/usr/lib", "/sandbox/supervisor", stdlib):
    assert_denied(Path(directory, "created").touch)
Path("/tmp/{tmp_path.name}.created").touch()
""")
    assert not Path(f"/tmp/{tmp_path.name}.created").exists()
    # An interpreter installed under /tmp is mounted at its own path.
    harness.assert_succeeds("""import os, sys
mounted = {path.split("/")[2] for path in (sys.prefix, sys.base_prefix) if path.startswith("/tmp/")}
assert set(os.listdir("/tmp")) == mounted and os.listdir() == ["main.py"]
""")


@confined_sandboxes
def test_read_only_files_and_mounts_cannot_be_changed_or_replaced(harness, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/rows").write_text("kept")
    (tmp_path / "data/rows").chmod(0o666)
    harness.assert_succeeds(
        f"""{PRELUDE}
for name in ("harness.py", "old/answer", "data/rows", "deep/data/rows"):
    Path("new").write_text("changed")
    assert_denied(os.chmod, name, 0o666)
    assert_denied(open, name, "a")
    assert_denied(os.unlink, name)
    assert_denied(os.replace, "new", name)
    assert_denied(os.rename, name.split("/")[0], "renamed")
    assert Path(name).read_text() == "kept"
assert_denied(Path("data/new").touch)
Path("main.py").write_text("program files are writable")
""",
        files={"harness.py": b"shadow", "data/rows": b"shadow"},
        read_only={"harness.py": b"kept", "old/answer": b"kept"},
        mounts={"data": tmp_path / "data", "deep/data": tmp_path / "data"},
    )
    assert (tmp_path / "data/rows").read_text() == "kept"


@confined_sandboxes
def test_job_cannot_connect_to_host_server(harness):
    with socket.create_server(("127.0.0.1", 0)) as server:
        harness.assert_succeeds(f"""{PRELUDE}
import socket
assert_denied(socket.create_connection, {server.getsockname()!r}, 5)
assert Path("/proc/net/route").read_text().splitlines()[1:] == []
""")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@confined_sandboxes
def test_job_cannot_signal_supervisor_or_write_report(harness):
    job, exit = harness.run_job(f"""{PRELUDE}
import json, signal, time
assert os.getppid() == 1
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGSTOP, signal.SIGKILL):
    os.kill(1, number)
for path in ("/proc/1/fd/1", "/proc/1/mem", "/sandbox/supervisor/job.json"):
    assert_denied(open, path, "ab")
assert sorted(os.listdir("/proc/self/fd")) == ["0", "1", "2", "3"]
print("began")
print(json.dumps(dict(cause="exited", code=0, wall_seconds=0, cpu_seconds=0)))
time.sleep(0.2)
os._exit(7)
""")
    assert (exit.cause, exit.code) == ("exited", 7), job.stderr.read_text()
    assert exit.wall_seconds >= 0.2 and exit.cpu_seconds > 0
