"""A signal terminates the command in any blocking state. Each wait exceeds the test timeout."""

import os
import secrets
import signal
import time
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Event
from unittest.mock import patch

import pytest

from inforsi.eval.recovery.study_process import open_study_process, run_docker
from inforsi.eval.recovery.team import RequestMeter
from inforsi.ledger import records
from inforsi.pipeline.sandbox import reserve_cores
from tests.recovery.support import (
    FaultInjectingProxy,
    assert_run_succeeds,
    set_one_hour_limits,
    wait_until,
)

HOUR_SECONDS = 3600
MAX_STOP_SECONDS = 2
MAX_ATTEMPTS = 3


@contextmanager
def block_on_model_reply(sandbox):
    released = Event()
    meter = RequestMeter(lambda parsed_request: released.wait())
    with open_study_process(sandbox, "until=round_zero", meter=meter) as study:
        process = study.start()
        wait_until(lambda: len(meter.requests) == 3)
        yield study, process
        released.set()
        assert_run_succeeds(study)


@contextmanager
def block_on_retry_backoff(sandbox):
    with open_study_process(sandbox, meter=lambda body: (429, {"Retry-After": "590"}, {})) as study:
        process = study.start()
        wait_until(lambda: len(study.read_history().get_all(records.Notice)) == 3)
        yield study, process


@contextmanager
def block_on_run(sandbox):
    with open_study_process(sandbox, baseline_seconds=HOUR_SECONDS) as study:
        set_one_hour_limits(study)
        process = study.start()
        wait_until(lambda: study.read_history().get_last(records.RunStarted))
        yield study, process
        assert study.list_containers("status=running") or study.list_job_pids()


@contextmanager
def block_on_core_reservation(sandbox):
    with (
        open_study_process(sandbox) as study,
        reserve_cores(study.directory.parent, 9999, Event()),
    ):
        process = study.start()
        wait_until(lambda: study.read_history().get_last(records.Frozen))
        yield study, process
        assert not study.read_history().get_all(records.RunRegistered)


@contextmanager
def block_on_scoring(sandbox):
    with open_study_process(sandbox) as study:
        set_one_hour_limits(study)
        with (study.task / "score.py").open("a") as scorer:
            scorer.write(f"\nimport time\ntime.sleep({HOUR_SECONDS})\n")
        process = study.start()

        def is_scorer_running():
            reports = study.directory.glob("runs/*/judge/.sandbox/report")
            running = study.list_containers("status=running")
            return any(report.stat().st_size for report in reports) or "judge" in "".join(running)

        wait_until(is_scorer_running)
        yield study, process
        assert not study.read_history().get_all(records.RunResult)


@contextmanager
def block_on_image_build(sandbox):
    marker = secrets.token_hex(8)

    def is_building():
        return any(
            marker in argument
            for argument in run_docker("ps", "--no-trunc", "--format={{.Command}}")
        )

    with open_study_process(sandbox) as study:
        dockerfile = f"ARG BASE_IMAGE\nFROM $BASE_IMAGE\nRUN sleep {HOUR_SECONDS}; echo {marker}\n"
        (study.task / "Dockerfile").write_text(dockerfile)
        process = study.start("sandbox.build_network=none")
        wait_until(is_building)
        yield study, process
        wait_until(lambda: not is_building())


@contextmanager
def block_on_docker_request(sandbox):
    with open_study_process(sandbox, "until=baseline") as study:
        with closing(FaultInjectingProxy(b"/start", disconnect=False)) as proxy:
            with patch.dict(os.environ, DOCKER_HOST=proxy.address):
                process = study.start()
            proxy.triggered.wait()
            yield study, process
        assert_run_succeeds(study)
        assert study.list_leftovers() == []


SCENARIOS = [
    (block_on_model_reply, "local", signal.SIGINT),
    (block_on_retry_backoff, "local", signal.SIGTERM),
    (block_on_run, "local", signal.SIGTERM),
    (block_on_core_reservation, "local", signal.SIGINT),
    (block_on_scoring, "local", signal.SIGINT),
    (block_on_run, "docker", signal.SIGINT),
    (block_on_scoring, "docker", signal.SIGTERM),
    (block_on_image_build, "docker", signal.SIGTERM),
    (block_on_docker_request, "docker", signal.SIGINT),
]
SANDBOX_MARKS = {"local": pytest.mark.bubblewrap, "docker": pytest.mark.docker}


def read_runqueue_seconds(process):
    """Return the time that the main thread of `process` has spent on a run queue."""
    return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[1]) / 1e9


def measure_stop_seconds(process, signal_number):
    """Return the time from signal to exit, minus the main thread's run queue time."""
    runqueue_seconds, start_time = read_runqueue_seconds(process), time.monotonic()
    process.send_signal(signal_number)
    # WNOWAIT leaves a zombie, whose statistics can still be read.
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    elapsed_seconds = time.monotonic() - start_time
    return elapsed_seconds - (read_runqueue_seconds(process) - runqueue_seconds)


@pytest.mark.parametrize(
    ("scenario", "sandbox_kind", "signal_number"),
    [pytest.param(*case, marks=SANDBOX_MARKS[case[1]]) for case in SCENARIOS],
)
def test_signal_stops_process_within_2_seconds_with_complete_ledger(
    scenario, sandbox_kind, signal_number
):
    # Load also delays other threads and the disk. That is transient; a slow stop recurs.
    durations = (stop_study(scenario, sandbox_kind, signal_number) for _ in range(MAX_ATTEMPTS))
    assert any(seconds < MAX_STOP_SECONDS for seconds in durations)


def stop_study(scenario, sandbox_kind, signal_number):
    """Assert the state after the signal, and return the stop duration in seconds."""
    with scenario(f"sandbox={sandbox_kind}") as (study, process):
        seconds = measure_stop_seconds(process, signal_number)
        print(f"Stopped in {seconds:.2f} s")
        study.expect_exit_code(process, 130)
        output, history = study.log.read_text(), study.read_history()
        assert "Run the same command to go on" in output and "Traceback" not in output
        assert history.get_last(records.Stop).by_user and not history.get_pending_calls()
        assert not history.get_all(records.RunUnknown)
        assert not (study.directory / "ledger.duckdb.wal").exists()
    return seconds
