"""Sweeps of the planted task, started through the command line."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil

import inforsi
from inforsi.eval.scripted import PLANTED_TASK, ScriptedTeam

INFORSI = [Path(sys.executable).with_name("inforsi"), "run"]
DOIT = [Path(sys.executable).with_name("doit")]
CHECKOUT = Path(__file__).parents[2]


def build_study_overrides(server, *overrides):
    return [
        f"task={PLANTED_TASK}",
        "name=s",
        "model=compatible",
        "model.name=scripted",
        f"model.base_url={server.base_url}",
        "sandbox=local",
        "researchers=1",
        "discussions=1",
        "runs=2",
        "confirm_runs=0",
        *overrides,
    ]


def start_command(argv, cwd, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    return subprocess.Popen(argv, cwd=cwd, start_new_session=True, **pipes, **options)


def run_command(argv, cwd, **options):
    process = start_command(argv, cwd, **options)
    output = process.communicate()[0]
    assert "Traceback" not in output, output
    return process.returncode, output


def wait_until(condition):
    """Poll without a timeout, as pytest-timeout fails a test that hangs."""
    while not (result := condition()):
        time.sleep(0.05)
    return result


def have_exited(processes):
    def has_exited(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_exited, processes))


def read_status(directory):
    with inforsi.Ledger.open(directory) as ledger:
        return inforsi.status(ledger)


def read_comparison(root):
    (path,) = root.glob("sweep-*/comparison.json")
    return json.loads(path.read_bytes())


class BlockingTeam:
    """Blocks the requests that match `should_block` until `released` is set."""

    def __init__(self, should_block=lambda request: True):
        self.should_block = should_block
        self.blocked_requests, self.released = [], threading.Event()

    def __call__(self, request):
        if not self.released.is_set() and self.should_block(request):
            self.blocked_requests.append(request)
            self.released.wait()
        return ScriptedTeam()(request)
