import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Lock, Timer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inforsi.pipeline.core.errors import Interrupted
from inforsi.pipeline.sandbox import cores, reserve_cores


@settings(max_examples=12)
@given(cpu_counts=st.lists(st.integers(1, 6), min_size=4, max_size=10))
def test_reserve_cores_serves_all_jobs_without_oversubscription(tmp_path_factory, cpu_counts):
    directory, reserved, totals, lock = tmp_path_factory.mktemp("root"), [], [], Lock()

    def hold_cores(cpus):
        with reserve_cores(directory, cpus, Event()):
            with lock:
                reserved.append(min(cpus, 4))
                totals.append(sum(reserved))
            time.sleep(0.005)
            with lock:
                reserved.remove(min(cpus, 4))

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(len(cpu_counts)) as pool:
        patch.setattr(cores, "get_usable_cores", lambda: [0, 1, 2, 3])
        list(pool.map(hold_cores, cpu_counts))
    assert len(totals) == len(cpu_counts) and max(totals) <= 4


def test_cores_are_released_when_holder_is_killed(tmp_path):
    code = (
        "import pathlib, sys, threading; from inforsi.pipeline.sandbox import reserve_cores\n"
        "with reserve_cores(pathlib.Path(sys.argv[1]), 10_000, threading.Event()):\n"
        " print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        stop = Event()
        Timer(0.1, stop.set).start()
        with pytest.raises(Interrupted), reserve_cores(tmp_path, 1, stop):
            pass
        holder.kill()
    with reserve_cores(tmp_path, 10_000, Event()):
        assert holder.returncode == -9


def test_cpu_quota_limits_usable_cores(tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "CPU_QUOTA_PATH", tmp_path / "cpu.max")
    unbounded = cores.get_usable_cores()
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert cores.get_usable_cores() == unbounded
    (tmp_path / "cpu.max").write_text("150000 100000\n")
    assert cores.get_usable_cores() == unbounded[:1]
