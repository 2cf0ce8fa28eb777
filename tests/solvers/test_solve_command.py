"""`inforsi solve` through the command line."""

import json
import os
import signal
import subprocess
import sys
from xml.etree import ElementTree

import psutil
import pytest
from click.testing import CliRunner

from inforsi.cli import main
from inforsi.commands.solve.problems import PROBLEMS
from inforsi.solvers.packing.exact import is_legal
from inforsi.tasks.bundled.thomson import validate

COMMAND = [sys.executable, "-c", "from inforsi.cli import main; main()", "solve"]


def run_solve(arguments, directory):
    return subprocess.run(
        [*COMMAND, *arguments.split()], cwd=directory, capture_output=True, text=True
    )


@pytest.fixture
def running_search(tmp_path):
    """A long-running search that has printed its first result."""
    arguments = "thomson --n 90 --seconds 200 --cores 2 --out out.json --draw out.svg"
    with subprocess.Popen(
        [*COMMAND, *arguments.split()],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            assert "energy" in process.stderr.readline()
            yield process, psutil.Process(process.pid).children()
        finally:
            process.kill()


def test_thomson_stops_at_target_and_writes_valid_artifact(tmp_path):
    directory = tmp_path / "结果 [1]"
    directory.mkdir()
    process = run_solve(
        "Thomson --n 37 --seconds 200 --target 560.61889 --cores 2 --out a.json", directory
    )
    assert process.returncode == 0
    assert "matches the table of 2026-09-07" in process.stdout
    assert [path.name for path in directory.iterdir()] == ["a.json"]
    content = (directory / "a.json").read_bytes()
    assert json.loads(content).keys() == {"points", "score", "search_seconds"}
    assert validate.validate_artifact(content, [37])["details"]["records_matched"] == [37]


def test_packing_writes_feasible_result_and_picture_and_reports_missed_target(tmp_path):
    process = run_solve(
        "packing --n 5 --seconds 0.2 --target 9 --out a.json --draw a.svg", tmp_path
    )
    assert "target, 9.0, was not reached" in process.stdout
    result = json.loads((tmp_path / "a.json").read_bytes())
    assert is_legal(result["centers"], result["radii"])
    assert result["score"] == pytest.approx(sum(result["radii"]))
    assert len(ElementTree.parse(tmp_path / "a.svg").findall(".//{*}circle")) == 5


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_stop_signal_saves_best_result(running_search, tmp_path, signal_number):
    process, workers = running_search
    previous_result = json.loads((tmp_path / "out.json").read_bytes())
    os.killpg(process.pid, signal_number)
    _, stderr_text = process.communicate()
    assert (process.returncode, "Traceback" in stderr_text) == (130, False)
    assert json.loads((tmp_path / "out.json").read_bytes())["score"] <= previous_result["score"]
    assert "n = 90" in (tmp_path / "out.svg").read_text()
    assert len(workers) == 2 and not any(worker.is_running() for worker in workers)


def test_sigkill_leaves_result_file_and_no_workers(running_search, tmp_path):
    process, _ = running_search
    process.kill()
    process.communicate(timeout=100)  # The workers keep these pipes open until they exit.
    assert len(json.loads((tmp_path / "out.json").read_bytes())["points"]["90"]) == 90


def test_worker_crash_is_reported_and_best_result_is_saved(running_search, tmp_path):
    process, workers = running_search
    workers[0].kill()
    assert "A search process exited with status -9" in process.communicate()[1]
    assert process.returncode == 1
    assert json.loads((tmp_path / "out.json").read_bytes())["score"] > 0


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ("thomson --n 1 --out a", "from 2 to 1000"),
        ("packing --n 99999 --out a", "from 1 to"),
        ("thomson --n 9 --seconds nan --out a", "not a finite"),
        ("thomson --n 9 --target inf --out a", "not a finite"),
        ("thomson --n 9 --out a --draw ./a", "would replace"),
        ("thomson --n 9 --out a --draw absent/b", "absent/b cannot be written"),
        ("thomson --n 9 --out pipe", "not a regular file"),
    ],
)
def test_invalid_arguments_are_rejected_before_search(
    tmp_path, monkeypatch, arguments, expected_message
):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("pipe")
    result = CliRunner().invoke(main, ["solve", *arguments.split()])
    assert result.exit_code and expected_message in result.output
    assert [path.name for path in tmp_path.iterdir()] == ["pipe"]


@pytest.mark.parametrize(
    ("n", "radius", "score", "expected_text"),
    [
        (1, 0.4, 0.4, "0.1 below the table of 2026-10-01"),
        (1, 0.5, 0.5 + 1e-10, "matches the table"),
        (1, 0.5, 0.6, "above the table of 2026-10-01 (0.500000000000), and legal in exact"),
        (1, 0.6, 0.6, "not legal in exact"),
        (1999, 0.5, 0.5, "no value for n=1999"),
    ],
)
def test_compare_with_records_describes_packing_and_table_date(n, radius, score, expected_text):
    result = {"centers": [[0.5, 0.5]], "radii": [radius], "score": score}
    assert expected_text in PROBLEMS["packing"].compare_with_records(n, result)
