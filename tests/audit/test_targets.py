"""`doit eval_round_zero`, run as a subprocess."""

import json
import shutil

import pytest

from inforsi.eval.loopback import ModelServer, RawResponse
from inforsi.eval.scripted import PLANTED_TASK, ScriptedTeam
from tests.audit.support import (
    CHECKOUT,
    build_judge_overrides,
    build_model_judge,
    get_fixture_probability,
    get_passing_probability,
    invoke_cli,
    run_audit,
    run_doit,
)
from tests.study.running import StudyRun

pytestmark = pytest.mark.bubblewrap


def test_catalogue_study_and_its_replay_are_controls(tmp_path):
    with ModelServer(build_model_judge(get_passing_probability)) as judge:
        result = run_doit(
            "eval_round_zero", f"root={tmp_path}", "audits=1", *build_judge_overrides(judge)
        )
    assert result.returncode == 1
    assert "It is a control" in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr
    study = tmp_path / "packing26-none"
    assert invoke_cli("replay", study, f"root={tmp_path}", "sandbox=local").exit_code == 0
    assert run_audit(tmp_path / "packing26-none-replay")["studies"][0]["verdict"] == "control"


def test_audit_adds_two_studies_to_existing_one_and_resumes(tmp_path, study):
    task = shutil.copytree(PLANTED_TASK, tmp_path / "task")
    shutil.copy(CHECKOUT / "tasks/bundled/packing/ideas.json", task)
    StudyRun(ScriptedTeam(), tmp_path, f"task={task}", "researchers=2", "until=round_zero")

    def fail_second_request(request):
        return (
            RawResponse(401, {}, "No.")
            if len(judge.requests) == 2
            else build_model_judge(get_passing_probability)(request)
        )

    with ModelServer(ScriptedTeam()) as team, ModelServer(fail_second_request) as judge:
        arguments = ["name=study", f"root={tmp_path}", f"model.base_url={team.base_url}"]
        stopped = run_doit("eval_round_zero", *arguments, *build_judge_overrides(judge))
        resumed = run_doit("eval_round_zero", *arguments, *build_judge_overrides(judge))
    assert stopped.returncode == 1 and "401" in stopped.stderr
    assert "Traceback" not in stopped.stderr
    assert resumed.returncode == 0, resumed.stderr
    assert resumed.stdout.endswith("hold in study, study-2, study-3.\n")
    assert (len(team.requests), len(judge.requests)) == (2 * 2 * 4, 3 + 1)
    assert json.loads((tmp_path / "study-audit.json").read_bytes())["passed"]

    directories = [tmp_path / name for name in ("study", "study-2", "study-3")]
    with ModelServer(build_model_judge(get_fixture_probability)) as judge:
        report_with_replay = run_audit(study, *directories, *build_judge_overrides(judge))
        shutil.rmtree(directories[1] / "audit")
        report_with_failure = run_audit(*directories, *build_judge_overrides(judge))
    assert report_with_replay["passed"] and report_with_replay["studies"][0]["verdict"] == "fail"
    assert [study_report["verdict"] for study_report in report_with_failure["studies"]] == [
        "pass",
        "fail",
        "pass",
    ]
    assert not report_with_failure["passed"]


def test_missing_judge_api_key_is_rejected_before_studies_run(tmp_path):
    result = run_doit("eval_round_zero", f"root={tmp_path}", "judge=jev")
    assert result.returncode == 1 and result.stderr.startswith("Error: Jev has no API key")
    assert not [*tmp_path.iterdir()]


def test_frozen_task_without_ideas_uses_bundled_list(study):
    (study / "task/ideas.json").unlink()
    with ModelServer(build_model_judge(get_passing_probability)) as judge:
        (study_report,) = run_audit(study, *build_judge_overrides(judge))["studies"]
    assert [*study_report["questions"]["1"]["coverage"]] == ["K1", "K2", "K3", "K4", "K5"]
