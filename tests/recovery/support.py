"""Helpers for the recovery tests, which drive a study through the command line."""

import json
import time
from contextlib import contextmanager, suppress
from socket import AF_UNIX, SHUT_WR
from threading import Event

import pytest
from click.testing import CliRunner

import inforsi
from inforsi.cli import main
from inforsi.ledger import LedgerWriter
from inforsi.pipeline.evaluation.jobs import build_job
from inforsi.pipeline.runner.study import Study
from inforsi.pipeline.state.resumed_config import get_stored_config
from tests.sandbox.docker_proxy import DockerProxy

LOCAL = pytest.param("sandbox=local", marks=pytest.mark.bubblewrap, id="local")
DOCKER = pytest.param("sandbox=docker", marks=pytest.mark.docker, id="docker")
parametrize_sandboxes = pytest.mark.parametrize("sandbox", [LOCAL, DOCKER])
SMALL_STUDY_OVERRIDES = ("researchers=1", "runs=2", "confirm_runs=0")


def invoke_cli(*arguments):
    """Return the exit code and output of `inforsi`. Unhandled exceptions propagate."""
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.output


def assert_run_succeeds(study, *overrides):
    exit_code, output = invoke_cli("run", *study.overrides, *overrides)
    assert exit_code == 0, output
    return output


def assert_run_fails(study, *overrides):
    exit_code, output = invoke_cli("run", *study.overrides, *overrides)
    assert exit_code == 1, output
    return output


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


def list_record_keys(study, record_type):
    return [record.key for record in study.read_history().get_all(record_type)]


def set_one_hour_limits(study):
    path = study.task / "task.json"
    task_config = json.loads(path.read_text()) | {"limits": {"seconds": 3600}, "judgeSeconds": 3600}
    path.write_text(json.dumps(task_config))


@contextmanager
def open_latest_job(study):
    """Yield the sandbox and the latest job, to simulate the controller between two records."""
    with LedgerWriter(study.directory) as ledger:
        controller = Study(ledger, get_stored_config(ledger.history), Event())
        run = ledger.history.get_last(inforsi.records.RunRegistered)
        yield controller.sandbox, build_job(controller.evaluation, run)


class FaultInjectingProxy(DockerProxy):
    """Blocks a request that contains `marker`. With `disconnect`, it then closes the proxy."""

    def __init__(self, marker, *, disconnect):
        self.marker, self.disconnect, self.triggered = marker, disconnect, Event()
        super().__init__()
        self.address = f"tcp://127.0.0.1:{self.port}"

    def forward_bytes(self, source, target):
        if source.family == AF_UNIX:
            return super().forward_bytes(source, target)
        with suppress(OSError):
            while (chunk := source.recv(65536)) and self.marker not in chunk.partition(b"\r\n")[0]:
                target.sendall(chunk)
            if not chunk:
                return target.shutdown(SHUT_WR)
            self.triggered.set()
            if self.disconnect:
                self.close()
