"""Recovery of a run without a result, from each state that it can have at startup."""

from contextlib import closing
from threading import Event

import pytest

from inforsi import records
from inforsi.eval.recovery.study_process import open_study_process
from inforsi.ledger.records import RunRefunded, RunRegistered, RunResult, RunStarted, RunUnknown
from tests.recovery.support import (
    SMALL_STUDY_OVERRIDES,
    FaultInjectingProxy,
    assert_run_fails,
    assert_run_succeeds,
    list_record_keys,
    open_latest_job,
    parametrize_sandboxes,
)


def assert_charged_once(study, run_id):
    history = study.read_history()
    assert (
        history.get_required(RunResult, "base").run,
        history.get_required(RunResult, "base").score,
    ) == (run_id, 1)
    assert history.started[records.Purpose.BASELINE] == 1
    assert study.list_leftovers() == []


@parametrize_sandboxes
def test_registered_unstarted_run_is_refunded(sandbox):
    with open_study_process(sandbox, "until=baseline") as study:
        study.kill_after_records(RunRegistered, 1)
        assert_run_succeeds(study)
        assert (list_record_keys(study, RunRefunded), list_record_keys(study, RunStarted)) == (
            ["base-1"],
            ["base-2"],
        )
        assert_charged_once(study, "base-2")


@parametrize_sandboxes
@pytest.mark.parametrize("last_record", [RunRegistered, RunStarted])
@pytest.mark.parametrize("ended", [False, True], ids=["running", "ended"])
def test_started_run_is_charged_once_and_scored(sandbox, last_record, ended):
    with open_study_process(sandbox, "until=baseline", baseline_seconds=0 if ended else 2) as study:
        study.kill_after_records(last_record, 1)
        with open_latest_job(study) as (sandbox_backend, job):
            sandbox_backend.start(job)
            if ended:
                sandbox_backend.wait(job, Event())
        assert_run_succeeds(study)
        assert list_record_keys(study, RunRegistered) == ["base-1"]
        assert_charged_once(study, "base-1")


@pytest.mark.docker
@pytest.mark.parametrize(
    ("blocked_request", "state", "charged", "final_run"),
    [
        (b"/containers/create", None, [], "base-2"),
        (b"/start", "created", [], "base-2"),
        (b"/logs", "running", [], "base-1"),
        (b"follow=1", "running", ["base-1"], "base-1"),
    ],
)
def test_run_stays_pending_while_docker_is_unreachable(
    monkeypatch, blocked_request, state, charged, final_run
):
    with open_study_process("sandbox=docker", "until=baseline", baseline_seconds=2) as study:
        with (
            closing(FaultInjectingProxy(blocked_request, disconnect=True)) as proxy,
            monkeypatch.context() as patch,
        ):
            patch.setenv("DOCKER_HOST", proxy.address)
            # The connection drops during the run, and is still down at the next startup.
            for attempt in (1, 2):
                assert "until `docker info` works" in assert_run_fails(study)
                assert [record.run for record in study.read_history().get_all(RunUnknown)] == [
                    "base-1"
                ] * attempt
        assert len(study.list_containers()) == bool(state)
        assert len(study.list_containers("status=created")) == (state == "created")
        assert (list_record_keys(study, RunStarted), list_record_keys(study, RunRefunded)) == (
            charged,
            [],
        )
        assert_run_succeeds(study)
        assert_charged_once(study, final_run)


@parametrize_sandboxes
def test_externally_killed_run_is_refunded_once(sandbox):
    with open_study_process(sandbox, "until=baseline", baseline_seconds=15) as study:
        for _ in range(2):
            study.kill_after_records(RunStarted, 1)
            study.kill_jobs()
        assert "ended from outside" in assert_run_fails(study)
        refunds = study.read_history().get_all(RunRefunded)
        assert [(record.key, record.baseline_failed) for record in refunds] == [
            ("base-1", False),
            ("base-2", True),
        ]
        assert study.list_leftovers() == []


@parametrize_sandboxes
def test_completed_job_is_removed_when_no_steps_remain(sandbox):
    with open_study_process(sandbox, "until=baseline") as study:
        study.kill_after_records(RunResult, 1)
        assert study.list_leftovers()
        assert_run_succeeds(study)
        assert_charged_once(study, "base-1")


@pytest.mark.bubblewrap
def test_budget_cannot_be_lowered_below_pending_runs():
    with open_study_process("sandbox=local", *SMALL_STUDY_OVERRIDES) as study:
        study.kill_after_records(RunRegistered, 2)
        with open_latest_job(study) as (sandbox_backend, job):
            sandbox_backend.start(job)
        assert "runs=1 is below the 2 runs" in assert_run_fails(study, "runs=1")
        assert_run_succeeds(study)
        assert list_record_keys(study, RunStarted) == ["base-1", "r1a-1"]


@pytest.mark.bubblewrap
def test_new_runs_wait_for_orphaned_run():
    with open_study_process(
        "sandbox=local", *SMALL_STUDY_OVERRIDES, "runs=3", "confirm_runs=2"
    ) as study:
        study.kill_after_records(RunStarted, 4)
        (orphaned_run,) = study.read_history().get_pending_runs()
        assert_run_succeeds(study)
        history = study.read_history()
        later_sequence_numbers = [
            run.seq for run in history.get_all(RunRegistered) if run.seq > orphaned_run.seq
        ]
        assert history.get_result(orphaned_run).seq < min(later_sequence_numbers)
