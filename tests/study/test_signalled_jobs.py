"""A study continues after SIGTERM ends a smoke run, a light check or its own process."""

import json
import signal
from threading import Event

import pytest

from inforsi.eval.loopback import calling
from inforsi.eval.recovery.study_process import open_study_process
from inforsi.ledger import Ledger, records
from inforsi.pipeline.evaluation import auxiliary_jobs
from inforsi.pipeline.runner.task_check import open_task_checker
from inforsi.pipeline.sandbox import Job
from inforsi.tasks.modes import get_mode
from tests.recovery.support import (
    SMALL_STUDY_OVERRIDES,
    assert_run_succeeds,
    parametrize_sandboxes,
    wait_until,
)
from tests.study.cli import CandidateTeam, run_study_cli, write_task
from tests.study.support import PROGRAM, SUBMIT_CALL, build_write_call, override_replies

KILL_SELF = "import os, signal\nos.kill(os.getpid(), signal.SIGTERM)\n"
KILL_GROUP = "import os, signal\nos.killpg(0, signal.SIGTERM)\n"


def build_team(*prefixes):
    """Return a team that smoke-runs the program with each prefix, then submits it without one."""
    turns = [calling(build_write_call(prefix + PROGRAM), ("smoke_run", {})) for prefix in prefixes]
    return override_replies({"r1a-code": [*turns, calling(build_write_call(PROGRAM), SUBMIT_CALL)]})


def enable_smoke_runs(study_process):
    path = study_process.task / "task.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"smokeSeconds": 10}))


def read_smoke_reports(study_process):
    with Ledger.open(study_process.directory) as ledger:
        answers = ledger.fetch_records(records.ToolAnswer)
    return [answer.text for answer in answers if answer.tool == "smoke_run"]


@parametrize_sandboxes
def test_self_signalled_smoke_run_is_reported_to_experimenter(sandbox):
    with open_study_process(
        sandbox, *SMALL_STUDY_OVERRIDES, meter=build_team(KILL_SELF, KILL_GROUP)
    ) as study_process:
        enable_smoke_runs(study_process)
        assert_run_succeeds(study_process)
        assert ["SIGTERM" in report for report in read_smoke_reports(study_process)] == [True, True]
        assert study_process.read_history().get_required(records.RunResult, "r1a").score == 2


@parametrize_sandboxes
def test_study_resumes_after_sigterm_during_smoke_run(sandbox):
    with open_study_process(
        sandbox, *SMALL_STUDY_OVERRIDES, meter=build_team("import time\ntime.sleep(2)\n")
    ) as study_process:
        enable_smoke_runs(study_process)
        process = study_process.start()
        wait_until((study_process.directory / "calls/r1a-code-check").exists)
        wait_until(
            lambda: study_process.list_containers("status=running") or study_process.list_job_pids()
        )
        process.send_signal(signal.SIGTERM)
        study_process.expect_exit_code(process, 130)
        assert read_smoke_reports(study_process) == []
        assert_run_succeeds(study_process)
        assert ["ran to its end" in report for report in read_smoke_reports(study_process)] == [
            True
        ]
        assert study_process.list_leftovers() == []


@pytest.mark.bubblewrap
def test_self_signalled_scorer_verdict_names_signal(tmp_path):
    task = write_task(tmp_path / "task", {"score.py": f"{KILL_SELF}def score(answer): return 1\n"})
    with open_task_checker(str(task), {}, "local") as checker:
        verdict = checker.score_artifact(b"1")
    assert not verdict.valid and "SIGTERM" in str(verdict)


@pytest.mark.bubblewrap
def test_externally_removed_job_is_retried_once(tmp_path, monkeypatch):
    with open_task_checker(str(write_task(tmp_path / "task")), {}, "local") as checker:
        sandbox, wait = checker.sandbox, checker.sandbox.wait

        def remove_then_wait(job, stop):
            monkeypatch.undo()
            sandbox.remove(job)
            return wait(job, stop)

        monkeypatch.setattr(sandbox, "wait", remove_then_wait)
        job = Job(
            *checker.create_job_location("check"),
            get_mode(checker.task).build_check_command(checker.task.baseline, False),
        )
        assert auxiliary_jobs.run_clean_job(sandbox, job, Event()).code == 0


@pytest.mark.bubblewrap
def test_candidate_lost_twice_is_charged_as_crash(tmp_path):
    program = "import os\ndef solve():\n    os.kill(os.getpid(), 15)\n"
    team = CandidateTeam(candidates=[{"initial.py": program}])
    status = run_study_cli(write_task(tmp_path / "task"), team).get_status()
    assert (status["runs"][-1]["id"], status["runs"][-1]["outcome"]) == ("r1a-2", "crashed")
    assert status["runs_used"] == 2
