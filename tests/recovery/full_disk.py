"""Run by test_study_directory.py, with a small tmpfs as the temporary directory."""

import tempfile
from contextlib import suppress
from pathlib import Path
from threading import Event

from inforsi.eval.recovery import checks
from inforsi.eval.recovery.study_process import open_study_process
from inforsi.eval.recovery.team import RequestMeter
from inforsi.ledger import records
from tests.recovery.support import (
    SMALL_STUDY_OVERRIDES,
    assert_run_fails,
    assert_run_succeeds,
    wait_until,
)

FILLER_PATH = Path(tempfile.gettempdir(), "filler")


def fill_disk():
    with suppress(OSError), FILLER_PATH.open("ab", buffering=0) as filler:
        while filler.write(bytes(2**20)):
            pass


def check_disk_full_during_reply():
    filled = Event()

    def fill_disk_once(parsed_request):
        if parsed_request.phase == "implement" and not filled.is_set():
            filled.set()
            fill_disk()

    with open_study_process(
        "sandbox=local", *SMALL_STUDY_OVERRIDES, "runs=3", meter=RequestMeter(fill_disk_once)
    ) as study:
        for _ in range(2):
            output = assert_run_fails(study)
            assert "space" in output and "same command" in output, output
        FILLER_PATH.unlink()
        kill = checks.Kill(0, study.read_history(), len(study.meter.requests))
        assert_run_succeeds(study)
        assert not list(checks.check_repeated_requests(study.meter.requests, [kill]))
        assert not list(checks.check_double_charges(study.read_history()))
        assert (
            study.read_history().get_required(records.Adoption, "r1-adopt").output.run_key
            == "r1a-repair"
        )


def check_low_disk_space():
    with open_study_process("sandbox=local", *SMALL_STUDY_OVERRIDES) as study:
        assert_run_succeeds(study, "until=baseline")
        FILLER_PATH.write_bytes(bytes(64 * 2**20))
        assert "less than 128 MB free" in assert_run_fails(study)
        assert not study.meter.requests
        FILLER_PATH.unlink()
        assert_run_succeeds(study)


def check_disk_full_during_run():
    with open_study_process("sandbox=local", "until=baseline", baseline_seconds=1) as study:
        with (study.task / "baseline" / "initial.py").open("a") as baseline:
            baseline.write("print('a report of many pages' * 5000)\n")
        study.kill_after_records(records.RunStarted, 1)
        fill_disk()
        wait_until(lambda: not study.list_job_pids())
        assert "space" in assert_run_fails(study)
        FILLER_PATH.unlink()
        assert_run_succeeds(study)
        assert study.read_history().get_required(records.RunResult, "base").score == 1
        assert study.read_history().started[records.Purpose.BASELINE] == 1


if __name__ == "__main__":
    check_disk_full_during_reply()
    check_low_disk_space()
    check_disk_full_during_run()
