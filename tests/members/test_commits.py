"""Factors as commits: reverted and supplied cells, repairs, resuming and the export's history."""

import subprocess

import pytest

from inforsi import records
from inforsi.eval.loopback import RawResponse, calling
from inforsi.eval.scripted import ScriptedTeam
from tests.study.cli import run_cli, write_task
from tests.study.running import StudyRun
from tests.study.support import override_replies

pytestmark = pytest.mark.bubblewrap
TEAM = ScriptedTeam(lambda *_: {"first": "1", "second": "2"})
OVERRIDES = ("researchers=1", "runs=4", "confirm_runs=0")
LOCATIONS = [{"id": id, "file": "initial.py", "where": "solve"} for id in ("p1", "p2")]
SUBMIT_CALL = ("submit_code", {"summary": "s", "locations": LOCATIONS})


def build_edit_call(old, new):
    return "edit_file", {"path": "initial.py", "old": old, "new": new}


def build_commit_call(part):
    return "commit", {"part": part}


def build_checkout_call(cell):
    return "checkout", {"cell": cell}


def run_turns(tmp_path, turns, *overrides, source="a = 1\n\nb = 0\n\n"):
    """Run a study whose baseline scores a + b, which `source` defines."""
    task = write_task(
        tmp_path / "task", {"baseline/initial.py": f"{source}solve = lambda: a + b\n"}
    )
    unauthorized = RawResponse(401, {}, {"error": {"message": "no"}})
    replies = {
        step_name: [calling(*calls) if calls else unauthorized for calls in step_turns]
        for step_name, step_turns in turns.items()
    }
    return StudyRun(
        override_replies(replies, TEAM), tmp_path, f"task={task}", *OVERRIDES, *overrides
    )


def get_scores(study):
    return {run["id"]: run["score"] for run in study.status["runs"]}


def get_return_reasons(study):
    return [returned.reason for returned in study.history.get_all(records.Returned)]


def export_history(study):
    """Return each commit's subject and entry file, oldest first."""
    output_directory = study.directory.with_name("export")
    assert run_cli("export", study.directory, output_directory).returncode == 0

    def run_git(*arguments):
        return subprocess.check_output(["git", "-C", output_directory, *arguments], text=True)

    assert run_git("status", "--short", "--untracked-files=no") == ""
    lines = run_git("log", "--reverse", "--format=%H %s").splitlines()
    return [
        (line[41:], run_git("show", f"{line[:40]}:initial.py").split()[2:6:3]) for line in lines
    ]


def test_cells_are_reverts_and_export_has_one_commit_per_part(tmp_path):
    calls = [
        build_edit_call("a = 1", "a = 3"),
        build_commit_call("p1"),
        build_edit_call("b = 0", "b = 10"),
        build_commit_call("p2"),
        SUBMIT_CALL,
    ]
    study = run_turns(tmp_path, {"r1a-code": [calls]})
    assert get_scores(study) == {"base-1": 1, "r1a-1": 13, "r1a-no-p1-1": 11, "r1a-no-p2-1": 3}
    cell = study.history.get_required(records.CodeVersion, "r1a-no-p1")
    assert (cell.parent, cell.omitted_factor) == ("r1a", "p1")
    assert export_history(study) == [
        ("The baseline", ["1", "0"]),
        ("r1a: first", ["3", "0"]),
        ("r1a: second", ["3", "10"]),
    ]


def test_export_of_adopted_cell_omits_factor_commit(tmp_path):
    calls = [
        build_edit_call("a = 1", "a = -3"),
        build_commit_call("p1"),
        build_edit_call("b = 0", "b = 10"),
        build_commit_call("p2"),
        SUBMIT_CALL,
    ]
    study = run_turns(tmp_path, {"r1a-code": [calls]})
    assert export_history(study) == [("The baseline", ["1", "0"]), ("r1a: second", ["1", "10"])]


def test_missing_commits_and_invalid_cells_are_returned_without_charge(tmp_path):
    turns = [
        [build_edit_call("a = 1", "a = 3"), SUBMIT_CALL],
        [build_commit_call("p1"), build_commit_call("p2"), build_commit_call("p9")],
        [build_edit_call("b = 0", "b = 10"), SUBMIT_CALL],
        [build_checkout_call("p1"), build_edit_call("a = 3", "a = ("), SUBMIT_CALL],
        [build_edit_call("a = (", "a = 2"), SUBMIT_CALL],
    ]
    study = run_turns(tmp_path, {"r1a-code": turns}, source="a = 1\nb = 0\n")
    causes = ["no commit: p1, p2", "conflicts with a later commit: p1", "In the cell without p1"]
    reasons = get_return_reasons(study)
    assert [cause in reason for cause, reason in zip(causes, reasons, strict=True)] == [True] * 3
    refusals = [answer.text for answer in study.answers if answer.tool == "commit"][1:]
    assert "p2 is empty" in refusals[0] and "p9 is not one of" in refusals[1]
    assert get_scores(study) == {"base-1": 1, "r1a-1": 13, "r1a-no-p1-1": 12, "r1a-no-p2-1": 3}


def test_repair_amends_its_part_and_propagates_to_other_cells(tmp_path):
    turns = {
        "r1a-code": [
            [
                build_edit_call("= 1", "= 1 / 0"),
                build_commit_call("p1"),
                build_edit_call("b = 0", "b = 10"),
                SUBMIT_CALL,
            ]
        ],
        "r1a-repair-code": [
            [build_edit_call("1 / 0", "3"), SUBMIT_CALL],
            [build_commit_call("p1"), SUBMIT_CALL],
        ],
    }
    study = run_turns(tmp_path, turns, "runs=5")
    assert "Call `commit` first" in get_return_reasons(study)[0]
    scores = get_scores(study)
    assert [scores[f"r1a-{key}-1"] for key in ("repair", "no-p1", "no-p2")] == [13, 11, 3]
    assert [values for _, values in export_history(study)] == [["1", "0"], ["3", "0"], ["3", "10"]]


def test_resume_restores_commits_and_checked_out_cell(tmp_path):
    first_turn = [
        build_edit_call("a = 1", "a = 3"),
        build_commit_call("p1"),
        build_edit_call("b = 0", "b = 10"),
        build_checkout_call("p2"),
    ]
    stopped = run_turns(tmp_path, {"r1a-code": [first_turn, None]})
    assert stopped.result.state == "stopped"
    study = run_turns(
        tmp_path, {"r1a-code": [None, [build_edit_call("b = 0", "b = 4"), SUBMIT_CALL]]}
    )
    assert get_scores(study) == {"base-1": 1, "r1a-1": 13, "r1a-no-p1-1": 11, "r1a-no-p2-1": 7}


def test_cell_edited_to_equal_candidate_is_returned(tmp_path):
    first = [build_edit_call("a = 1", "a = 3"), build_commit_call("p1")]
    second = [build_edit_call("b = 0", "b = 10"), build_checkout_call("p2")]
    turns = [[*first, *second, build_edit_call("b = 0", "b = 10"), SUBMIT_CALL], None]
    (reason,) = get_return_reasons(run_turns(tmp_path, {"r1a-code": turns}))
    assert reason == "The cell without p2 is identical to the candidate."
