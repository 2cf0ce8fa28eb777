"""User-defined tasks, through the command line."""

import json

import pytest

from inforsi.pipeline.runner.task_check import open_task_checker
from tests.conftest import BASE_IMAGE
from tests.tasks.examples import (
    invoke_cli,
    make_program,
    write_held_out_task,
    write_number_task,
    write_text_files,
)

requires_bubblewrap = pytest.mark.bubblewrap


def run_task_check(directory, *options):
    result = invoke_cli("task", "check", directory, "--json", *options)
    verdict = json.loads(result.stdout)
    assert result.exit_code == (0 if verdict["valid"] else 1)
    return verdict


@requires_bubblewrap
def test_task_new_writes_valid_task_and_never_overwrites(tmp_path):
    directory = tmp_path / "my 任务"
    invoke_cli("task", "new", directory)
    assert "tour-length: 69355.77" in invoke_cli("task", "check", directory).stdout

    (directory / "score.py").write_text("mine")
    second_result = invoke_cli("task", "new", directory)
    assert second_result.exit_code == 1 and "already in use" in second_result.output
    assert (directory / "score.py").read_text() == "mine"


@requires_bubblewrap
def test_tiny_negative_score_is_preserved(tmp_path):
    assert run_task_check(write_number_task(tmp_path))["score"] == -1e-12


@requires_bubblewrap
def test_held_out_data_is_validator_only_and_data_is_read_only(tmp_path):
    probing_program = make_program("""
        import glob
        def solve(train, inputs):
            print(glob.glob("**/*.*", recursive=True))
            open("data/points.json", "w")
    """)
    with open_task_checker(str(write_held_out_task(tmp_path)), {}, "local") as checker:
        verdict, log = (
            checker.check_program(checker.task.baseline).verdict,
            checker.check_program(probing_program).log,
        )
    assert (verdict.score, verdict.details, verdict.private) == (5, {"worst": 6}, {"each": [4, 6]})
    assert "data/points.json" in log and "Read-only file system" in log
    assert "labels" not in log and "score.py" not in log


@requires_bubblewrap
@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"baseline/initial.py": "def run(): ..."}, "must define solve()"),
        ({"baseline/initial.py": "import absent\ndef solve(): ..."}, "No module named 'absent'"),
        ({"baseline/initial.py": "def solve(): return print"}, "JSON cannot hold"),
        ({"score.py": "def score(a): raise ValueError('too long')"}, "too long"),
        ({"score.py": "def score(a): return float('nan')"}, "no finite number"),
        ({"score.py": "def score(a): pass"}, "score.py gave None"),
        ({"score.py": "def score(a): a[0]"}, "is not subscriptable"),
        ({"score.py": "def grade(a): ..."}, "no attribute 'score'"),
    ],
)
def test_task_check_reports_error_cause(tmp_path, files, message):
    result = invoke_cli("task", "check", write_number_task(tmp_path, files))
    assert result.exit_code == 1
    assert message in result.stdout


@requires_bubblewrap
def test_task_supports_metrics_variable_and_driver_check(tmp_path):
    driver = "def check(entry):\n return 'no files' if 'open' in entry.read_text() else None"
    directory = write_number_task(tmp_path, {"driver.py": driver}, metricsVariable="M")
    with open_task_checker(str(directory), {}, "local") as checker:
        assert "no files" in checker.check_program(make_program("def solve(): open")).verdict.reason
        checker.check_program(make_program("M = {}\ndef solve():\n M['a'] = 1e999\n return 1"))
        assert (checker.directory / "run/outputs/metrics.json").read_text() == '{"a": null}'


@pytest.mark.docker
def test_task_dockerfile_is_used(tmp_path):
    files = {
        "Dockerfile": f"FROM {BASE_IMAGE}\nRUN echo 7 > /seven\n",
        "baseline/initial.py": "def solve(): return int(open('/seven').read())",
    }
    directory = write_number_task(tmp_path, files)
    assert run_task_check(directory, "--sandbox", "docker", "--build-network", "host")["score"] == 7


def test_judge_prints_verdict_with_repair_details(tmp_path):
    solution = (
        write_text_files(tmp_path, {"a b.json": {"centers": [[0.5, 0.5]], "radii": [0.75]}})
        / "a b.json"
    )
    assert json.loads(invoke_cli("judge", "packing26", solution, "--set", "n=1").stdout) == {
        "valid": True,
        "score": 0.5,
        "reason": None,
        "raw-score": 0.75,
        "raw-violation": 0.25,
        "legalization-deduction": 0.25,
    }
    assert "list of 26" in json.loads(invoke_cli("judge", "packing26", solution).stdout)["reason"]


def test_judge_rejects_oversized_file(tmp_path):
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(2**33)
    result = invoke_cli("judge", "packing26", tmp_path / "huge")
    assert result.exit_code == 1 and "larger than" in result.output
