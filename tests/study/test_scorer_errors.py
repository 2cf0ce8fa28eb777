"""Scorer exceptions: their visibility, when they stop a study, and how the study resumes."""

import json
import subprocess

import pytest

from tests.study.cli import (
    CandidateTeam,
    copy_case,
    read_candidate,
    run_cli,
    run_study_cli,
    write_task,
)

pytestmark = pytest.mark.bubblewrap

CORRECT_SCORER = "def score(answer):\n    return answer\n"


def make_program(expression):
    return {"initial.py": f"def solve():\n    return {expression}\n"}


def make_team(*expressions, repairs=None):
    return CandidateTeam(
        candidates=[make_program(expression) for expression in expressions],
        repairs={round: make_program(value) for round, value in (repairs or {}).items()},
    )


def get_scores(study):
    return {run["id"]: run["score"] for run in study.get_status()["runs"]}


def judge_answer(task, answer):
    (answer_path := task.parent / "answer.json").write_text(answer)
    return json.loads(run_cli("judge", task, answer_path).stdout)


@pytest.mark.shared
def test_scorer_bug_stops_study_until_fixed_without_repeating_runs(tmp_path):
    task = copy_case("scorer-bug", tmp_path)
    team = CandidateTeam(candidates=[read_candidate(task, "better")])
    for _ in range(2):
        stopped = run_study_cli(task, team)
        assert stopped.exit_code == 1
        assert "Traceback" in stopped.output and "name 'answr' is not defined" in stopped.output
    assert stopped.requests == []

    (task / "score.py").write_text(CORRECT_SCORER)
    resumed = run_study_cli(task, team)
    status = resumed.get_status()
    assert resumed.exit_code == 0, resumed.output
    assert (status["best"], status["best_run"], status["runs_used"]) == (2, "r1a-1", 2)
    assert "Changed: score.py" in resumed.output and "keeps its own copy" not in resumed.output
    assert resumed.query_rows("SELECT kind FROM records WHERE kind = 'task_revised'")
    assert (resumed.directory / "task/score.py").read_text() == CORRECT_SCORER


@pytest.mark.shared
def test_label_in_exception_is_shown_to_user_and_hidden_from_members(tmp_path):
    task = copy_case("label-in-error", tmp_path)
    team = CandidateTeam(
        candidates=[read_candidate(task, "empty")], repairs={1: make_program("{'any': 2.0}")}
    )
    study = run_study_cli(task, team, "runs=3")
    assert study.exit_code == 0 and study.get_status()["best"] == 2
    assert "KeyError: 'ochre'" in study.output and "an error in 1 run" in study.output
    assert "ochre" not in study.request_text and "lacks the key 'any'" in study.request_text
    assert "ochre" not in (study.directory / "report.html").read_text()


@pytest.mark.shared
def test_stale_verdict_is_not_scored(tmp_path):
    study = run_study_cli(copy_case("stale-verdict", tmp_path), make_team())
    assert study.exit_code == 1 and "wrote no verdict.json" in study.output
    assert study.get_status()["baseline"] is None


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("raise ValueError('too long')", "too long"),
        ("assert False, 'too long'", "too long"),
        ("__import__('rules').check()", "from a helper"),
        ("float(LABEL)", None),
        ("['red'].index(LABEL)", None),
        ("__import__('numpy.testing').testing.assert_equal(answer, LABEL)", None),
        ("raise RuntimeError(LABEL)", None),
        ("print(LABEL); raise SystemExit(LABEL)", None),
        ("return LABEL", None),
        ("return {'score': 1, 'private': {(LABEL,): 1, f'[\"{LABEL}\"]': 2}}", None),
    ],
)
def test_reason_quotes_only_explicit_rejection(tmp_path, statement, reason):
    files = {
        "score.py": f"LABEL = 'och' + 're'\ndef score(answer):\n    {statement}\n",
        "rules.py": "def check():\n    raise ValueError('from a helper')\n",
    }
    verdict = judge_answer(write_task(tmp_path / "task", files), "1")
    if reason:
        assert verdict == {"valid": False, "score": None, "reason": reason}
    else:
        assert "ochre" in verdict.pop("private")["validator-log"]
        assert "ochre" not in json.dumps(verdict) and not verdict["valid"]


def test_verdict_supports_numpy_values_long_integers_and_surrogates(tmp_path):
    scorer = (
        "import numpy as np\n"
        "def score(answer):\n"
        "    details = {'keys': {np.int64(1): np.bool_(True)}, 'long': answer, 'text': '\\ud800'}\n"
        "    return {'score': np.array(np.float32(1.5)), **details}\n"
    )
    verdict = judge_answer(write_task(tmp_path / "task", {"score.py": scorer}), "7" * 5000)
    assert (verdict["score"], verdict["keys"], verdict["long"]) == (1.5, {"1": True}, "7" * 5000)


def test_scorer_error_on_well_formed_answer_stops_once_and_can_be_accepted(tmp_path):
    scorer = "def score(answer):\n    return [0.5, 1.5, 2.5][answer]\n"
    files = {"score.py": scorer, "baseline/initial.py": make_program("0")["initial.py"]}
    task, team = write_task(tmp_path / "task", files), make_team("9", "8", repairs={1: "1", 2: "2"})
    stopped = run_study_cli(task, team, "runs=5")
    assert stopped.exit_code == 1 and "IndexError" in stopped.output
    assert get_scores(stopped) == {"base-1": 0.5, "r1a-1": None}

    (task / "nohup.out").write_text(stopped.output)
    resumed = run_study_cli(task, team, "runs=5")
    assert resumed.exit_code == 0 and resumed.get_status()["best"] == 2.5
    assert "an error in 2 runs" in resumed.output and "IndexError" not in resumed.request_text


def test_round_without_scored_candidate_stops_and_recovers_after_fix(tmp_path):
    task = write_task(tmp_path / "task", {"score.py": "def score(answer):\n    return answer + 0"})
    team = make_team("[1, 2]", repairs={1: "1 / 0"})
    stopped = run_study_cli(task, team, "runs=3")
    assert stopped.exit_code == 1 and "no candidate of this round has a score" in stopped.output

    (task / "score.py").write_text(
        "def score(answer):\n    return 10 * (sum(answer) if type(answer) is list else answer)"
    )
    resumed = run_study_cli(task, team, "runs=3")
    assert get_scores(resumed) == {"base-1": 10, "r1a-1": 30, "r1a-repair-1": None}
    (protocol,) = resumed.get_status()["protocols"]
    assert (protocol["adopted_version"], protocol["gain"]) == ("r1a", 20)


def test_fix_that_reverses_adoption_is_rejected(tmp_path):
    broken_scorer = "def score(answer):\n    return answer if answer < 3 else answr\n"
    task, team = write_task(tmp_path / "task", {"score.py": broken_scorer}), make_team("2.0", "3.0")
    assert run_study_cli(task, team, "runs=3").exit_code == 1

    (task / "score.py").write_text("def score(answer):\n    return -answer\n")
    refused = run_study_cli(task, team, "runs=3")
    assert refused.exit_code == 1 and "run r1a-1 is worse" in refused.output
    assert (refused.directory / "task/score.py").read_text() == broken_scorer

    (task / "score.py").write_text(CORRECT_SCORER)
    assert run_study_cli(task, team, "runs=3").get_status()["best"] == 3


def test_raising_judge_seconds_fixes_scorer_timeout(tmp_path):
    files = {"score.py": "import time\ndef score(a):\n    time.sleep(4 * (a > 1))\n    return a"}
    task, team = write_task(tmp_path / "task", files, judgeSeconds=3), make_team("2.0")
    assert "time limit of 3 seconds" in run_study_cli(task, team).output

    write_task(task, files, judgeSeconds=30, direction="minimize")
    resumed = run_study_cli(task, team)
    assert (resumed.get_status()["best"], resumed.get_status()["direction"]) == (2, "maximize")
    assert "files have changed: task.json" in resumed.output


@pytest.mark.parametrize(
    "broken_files",
    [
        {"baseline/initial.py": "def solve():\n    return 1 / 0\n"},
        {"score.py": "def score(answer):\n    return answr\n"},
        {"task.json": '{"direction": "minimize", "limits": {"seconds": 0.001}}'},
    ],
)
def test_study_resumes_after_failing_baseline_is_fixed(tmp_path, broken_files):
    task, team = write_task(tmp_path / "task", broken_files), make_team("2.0")
    stopped = run_study_cli(task, team)
    assert (stopped.exit_code, stopped.requests) == (1, [])
    assert "The baseline does not count" in stopped.output

    resumed = run_study_cli(write_task(task), team)
    assert resumed.exit_code == 0 and f"Changed: {next(iter(broken_files))}" in resumed.output
    assert get_scores(resumed) == {"base-2": 1, "r1a-1": 2}
    assert resumed.get_status()["runs_used"] == 2


def test_baseline_and_data_edits_are_ignored_with_one_notice(tmp_path):
    files = {"data/inputs.txt": "1", "heldout/labels.txt": "1"}
    task, team = write_task(tmp_path / "task", files), make_team("2.0")
    run_study_cli(task, team, "until=baseline")
    edits = dict.fromkeys(["baseline/initial.py", *files], "edited")
    resumed = run_study_cli(write_task(task, edits), team)
    assert resumed.output.count(f"The task's files have changed: {', '.join(edits)}.") == 1
    assert get_scores(resumed) == {"base-1": 1, "r1a-1": 2}


def test_study_resumes_after_imported_evaluator_is_fixed(tmp_path):
    evaluator = (
        "import importlib.util as util\n"
        "def evaluate(path):\n"
        "    spec = util.spec_from_file_location('program', path)\n"
        "    spec.loader.exec_module(program := util.module_from_spec(spec))\n"
        "    answer = program.solve()\n"
        "    return {'combined_score': answer if answer <= 1 else answr}\n"
    )
    source, task = tmp_path / "source", tmp_path / "task"
    source.mkdir()
    (source / "evaluator.py").write_text(evaluator)
    (source / "initial_program.py").write_text("def solve():\n    return 1.0\n")
    (source / "README.md").write_text("Return a large number.")
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / ".gitignore").write_text("*.json\n")
    assert run_cli("task", "import", source, task).returncode == 0
    team = CandidateTeam(candidates=[{"initial_program.py": "def solve():\n    return 2.0\n"}])
    stopped = run_study_cli(task, team)
    assert stopped.exit_code == 1 and "which no answer can cause" in stopped.output

    (task / "support/evaluator.py").write_text(evaluator.replace("answr", "answer"))
    resumed = run_study_cli(task, team)
    assert resumed.exit_code == 0 and get_scores(resumed) == {"base-1": 1, "r1a-1": 2}


def test_inapplicable_fix_does_not_accept_scorer_error(tmp_path):
    scorer = "def score(answer):\n    return float(open(f'data/{answer}').read())\n"
    task, team = (
        write_task(tmp_path / "task", {"score.py": scorer, "data/1.0": "1"}),
        make_team("2.0"),
    )
    assert run_study_cli(task, team).exit_code == 1
    (task / "data/2.0").write_text("2")
    refused = run_study_cli(task, team)
    assert refused.exit_code == 1 and "cannot apply the change to data/2.0" in refused.output
