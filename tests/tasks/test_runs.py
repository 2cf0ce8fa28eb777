"""The harnesses and the auxiliary jobs, in a real sandbox."""

import hashlib
import json
import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from threading import Event
from xml.etree import ElementTree

import numpy
import pytest

from inforsi.pipeline.core.errors import Interrupted
from inforsi.pipeline.evaluation import auxiliary_jobs
from inforsi.pipeline.evaluation.scoring import run_scorer
from inforsi.pipeline.reporting.export.standalone import collect_run_files, format_command
from inforsi.pipeline.runner.task_check import SEED, open_task_checker
from inforsi.pipeline.sandbox import Exit, Job, Status
from inforsi.tasks import freeze_task
from inforsi.tasks.modes import get_mode
from tests.tasks.examples import (
    make_program,
    write_held_out_task,
    write_number_task,
    write_text_files,
)

BASELINE_SCORE = 0.9597642169962064
ONE_CIRCLE = "[[0.5, 0.5]], [0.5], 0"


@pytest.fixture
def packing():
    with open_task_checker("packing1", {}, "local") as checker:
        yield checker


def run_job(checker, command):
    job = Job(*checker.create_job_location("run"), command)
    return job, auxiliary_jobs.run_clean_job(checker.sandbox, job, checker.stop)


def test_packing_baseline_has_published_score_and_picture():
    with open_task_checker("packing26", {}, "local") as checker:
        assert checker.check_program(checker.task.baseline).verdict.score == BASELINE_SCORE
        solution = (checker.directory / "run/outputs/solution.json").read_bytes()
        svg = auxiliary_jobs.draw_picture(
            checker.task, checker.sandbox, solution, *checker.create_job_location("draw"), Event()
        )
    assert len(ElementTree.fromstring(svg).findall(".//{*}circle")) == 26


@pytest.mark.parametrize("n", [1, 27, 1024])
def test_packing_baseline_is_valid_at_other_sizes(n):
    with open_task_checker(f"packing{n}", {}, "local") as checker:
        verdict = checker.check_program(checker.task.baseline).verdict
    assert verdict.score > 0
    assert verdict.details["raw-violation"] < 1e-15


def test_harness_seeds_generators_and_provides_program_files(packing):
    files = make_program("""
        import random, numpy, helper
        x, y = random.random(), numpy.random.random()
        def run_packing():
            return numpy.array([[x, y]]), [numpy.float32(helper.RADIUS)], 0
    """)
    files |= {"helper.py": b"RADIUS = open('tables/r').read()", "tables/r": b"0.125"}
    job, _ = run_job(packing, get_mode(packing.task).build_run_command(files, 77, []))

    seed = int(hashlib.sha256(b"77").hexdigest()[:8], 16)
    assert json.loads((job.outputs / "solution.json").read_bytes()) == {
        "centers": [[random.Random(seed).random(), numpy.random.RandomState(seed).random()]],
        "radii": [0.125],
        "reported_sum": 0,
    }


def test_non_finite_metrics_become_null_and_reserved_keys_are_preserved(packing):
    files = make_program(f"""
        import json
        def run_packing():
            metrics = {{spec["id"]: float("nan") for spec in json.load(open("metrics-spec.json"))}}
            metrics |= {{"zero": 0, "answer-path": "p1", "safeguard-triggers": {{"s": 2}}}}
            open("metrics.json", "w").write(json.dumps(metrics))
            return {ONE_CIRCLE}
    """)
    job, exit = run_job(
        packing, get_mode(packing.task).build_run_command(files, 1, [{"id": "间距"}])
    )
    assert exit.code == 0
    assert "间距 was nan" in job.stderr.read_text()
    assert json.loads((job.outputs / "metrics.json").read_bytes()) == {
        "间距": None,
        "zero": 0,
        "answer-path": "p1",
        "safeguard-triggers": {"s": 2},
    }


def test_unreadable_metrics_do_not_fail_run(packing):
    source = f"def run_packing():\n open('metrics.json', 'w').write('{{')\n return {ONE_CIRCLE}"
    assert packing.check_program(make_program(source)).verdict.score == 0.5


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return [[0.5, 0.5]], [0.5], float('nan')", "must be finite numbers"),
        ("raise SystemExit", "exited before it returned"),
        ("return 1 / 0", "ZeroDivisionError"),
    ],
)
def test_failed_run_leaves_no_stale_outputs(packing, body, message):
    files = make_program(f"def run_packing():\n {body}")
    files |= {"solution.json": b"{}", "metrics.json": b"{}", "harness.py": b""}
    job, exit = run_job(packing, get_mode(packing.task).build_run_command(files, 1, []))
    assert auxiliary_jobs.describe_exit(job, exit) == "It exited with status 1."
    assert message in auxiliary_jobs.read_log_excerpt(job)
    assert not list(job.outputs.glob("*"))


@pytest.mark.parametrize(
    ("files", "diagnostic", "reason"),
    [
        (make_program("raise SystemExit(3)\ndef run_packing(): ..."), False, None),
        (make_program("from solver import run_packing") | {"json.py": b"1/0"}, False, None),
        ({"initial.py": b"\xef\xbb\xbfdef run_packing(): ...\r\n"}, False, None),
        (make_program("class A:\n def run_packing(): ..."), False, "must define run_packing()"),
        (make_program("def run_packing(): ..."), True, "must define run_experiment()"),
        (make_program("def run_packing(): ...") | {"a/b.py": b"\nreturn"}, False, "a/b.py, line 2"),
        ({"other.py": b""}, False, "initial.py is missing"),
    ],
)
def test_light_check_reports_errors_without_executing_program(packing, files, diagnostic, reason):
    job_location = packing.create_job_location("check")
    actual_reason = auxiliary_jobs.run_light_check(
        packing.task, packing.sandbox, files, diagnostic, *job_location, Event()
    )
    assert actual_reason is None if reason is None else reason in actual_reason


@pytest.mark.bubblewrap
def test_experiments_have_separate_processes_timeouts_and_outputs(tmp_path):
    files = make_program("""
        import json, os, time
        def run_experiment(experiment_id, baseline_dir):
            if experiment_id != "plain":
                open("metrics.json", "w").write(json.dumps({experiment_id: 1}))
            if experiment_id == "hangs":
                time.sleep(99)
            if experiment_id == "overwrites":
                open(f"{baseline_dir}/solution.json", "w").write("0")
            return json.load(open(f"{baseline_dir}/solution.json")) + 1
    """)
    names = ["hangs", "overwrites", "plain", "measured"]
    with open_task_checker(
        str(write_number_task(tmp_path, limits={"seconds": 12})), {}, "local"
    ) as checker:
        job, exit = run_job(
            checker, get_mode(checker.task).build_diagnosis_command(files, 1, [], names, b"41")
        )
        hangs, crashes, plain, measured, last = get_mode(checker.task).read_experiments(
            job.outputs, [*names, "never begun"]
        )
        assert exit.code == 0
        assert (hangs.state, crashes.state, last.state) == ("timeout", "crashed", "not_reached")
        assert hangs.seconds >= 3
        assert last.seconds is None
        assert plain.state == measured.state == "finished"
        assert checker.score_artifact(plain.artifact.read_bytes()).score == 42
        assert not plain.metrics.exists()
        assert json.loads(measured.metrics.read_bytes()) == {"measured": 1}


@pytest.mark.bubblewrap
def test_smoke_run_has_timeout_and_returns_logs_without_score(tmp_path):
    def run_smoke_job(source):
        arguments = (make_program(source), 1, [], *checker.create_job_location("smoke"), Event())
        return auxiliary_jobs.run_smoke_test(checker.task, checker.sandbox, *arguments)

    with open_task_checker(
        str(write_number_task(tmp_path, smokeSeconds=2)), {}, "local"
    ) as checker:
        finished = run_smoke_job("def solve():\n print('first', 'x' * 99999, 'last')\n return 4711")
        assert "NameError" in run_smoke_job("def solve(): typo")
        assert "time limit of 2 seconds" in run_smoke_job("import time; time.sleep(99)")
    assert "first" in finished and "bytes omitted" in finished and finished.endswith("last")
    assert len(finished) < 5000
    assert "4711" not in finished


@pytest.mark.bubblewrap
def test_scorer_replaces_stale_job_and_removes_job_on_interrupt(tmp_path):
    slow_scorer_files = {
        "score.py": "import time\ndef score(answer):\n time.sleep(answer)\n return answer"
    }
    with open_task_checker(
        str(write_number_task(tmp_path, slow_scorer_files)), {}, "local"
    ) as checker:
        task, sandbox, job_location = (
            checker.task,
            checker.sandbox,
            checker.create_job_location("judge"),
        )
        stale_job = Job(*job_location, get_mode(task).build_validation_command(b"99"))
        sandbox.start(stale_job)
        assert run_scorer(task, sandbox, b"0", *job_location, checker.stop).score == 0

        checker.stop.set()
        with pytest.raises(Interrupted):
            run_scorer(task, sandbox, b"99", *job_location, checker.stop)
        assert sandbox.get_status(stale_job) is Status.ABSENT


@pytest.mark.parametrize(
    ("cause", "code", "expected"),
    [("memory", 137, "2048 MB"), ("exited", -11, "SIGSEGV"), ("exited", 139, "SIGSEGV")],
)
def test_exit_description_names_cause(tmp_path, cause, code, expected):
    job = Job(
        "job",
        tmp_path,
        get_mode(freeze_task("packing1", {}, tmp_path)).build_run_command({}, 1, []),
    )
    exit = Exit(cause, code, None, None, None)
    assert expected in auxiliary_jobs.describe_exit(job, exit)
    assert auxiliary_jobs.describe_exit(job, replace(exit, cause="exited", code=0)) is None


def test_standalone_files_run_with_data_and_exclude_held_out_files(tmp_path):
    task = freeze_task(str(write_held_out_task(tmp_path / "source")), {}, tmp_path / "task")
    run = get_mode(task).build_run_command(task.baseline, SEED, [])
    files, line = collect_run_files(run), format_command(run, ".")
    export = write_text_files(
        tmp_path / "my export", {name: text.decode() for name, text in files.items()}
    )
    environment = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    subprocess.run(line, shell=True, cwd=export, env=environment, check=True)
    assert json.loads((export / "solution.json").read_bytes()) == [3, 3]
    assert not any("heldout" in name or "score" in name for name in files)
