"""The Thomson task's rules, in a real sandbox."""

import json
import re
from importlib.resources import files
from random import Random
from textwrap import dedent

import pytest
from omegaconf import OmegaConf

from inforsi.pipeline.evaluation import auxiliary_jobs
from inforsi.pipeline.runner.task_check import SEED, open_task_checker
from inforsi.pipeline.sandbox import Job
from inforsi.tasks import TaskError, freeze_task
from inforsi.tasks.bundled.thomson import driver
from inforsi.tasks.modes import get_mode

RING = """
import math
def ring(n):
    return [(math.cos(k), math.sin(k), k / n) for k in range(n)]
"""


def make_sphere_program(source):
    return {"sphere.py": (RING + dedent(source)).encode()}


@pytest.fixture
def thomson():
    with open_task_checker("thomson", {"sizes": [37, 16], "seconds": 0.2}, "local") as checker:
        yield checker


def test_baseline_has_known_score_and_picture():
    with open_task_checker("thomson", {"sizes": [16]}, "local") as checker:
        verdict = checker.check_program(checker.task.baseline).verdict
        artifact = (checker.directory / "run/outputs/solution.json").read_bytes()
        svg = auxiliary_jobs.draw_picture(
            checker.task,
            checker.sandbox,
            artifact,
            *checker.create_job_location("draw"),
            checker.stop,
        )
    assert verdict.score == 0.999906386
    assert verdict.details["records_matched"] == verdict.details["records_beaten"] == []
    assert "n = 16" in svg


def test_driver_passes_settings_and_saves_metrics(thomson):
    attempt = thomson.check_program(
        make_sphere_program("""
        METRICS = {"calls": [], "unmeasured": math.nan}
        def place(n, time_budget, seed):
            print("placing", n)
            METRICS["calls"].append([n, time_budget, seed])
            return ring(n)
        """)
    )
    seed = Random(f"thomson|{SEED}").getrandbits(32)
    metrics = json.loads((thomson.directory / "run/outputs/metrics.json").read_bytes())
    assert metrics == {"calls": [[37, 0.2, seed], [16, 0.2, seed]], "unmeasured": None}
    assert list(attempt.verdict.details["per_n"]) == ["37", "16"]
    assert "placing 16" in attempt.log


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("import numpy", "numpy may not be imported"),
        ("def f():\n  from os.path import join", "line 2: os.path may not"),
        ("from __future__ import annotations", "__future__ may not"),
        ("import toolbox", "toolbox may not"),
        ("from . import math", "relative imports"),
        ("open('x')", "the name open"),
        ("import sys; sys.builtins", "the name builtins"),
        ("def (", "line 1"),
    ],
)
def test_check_reports_forbidden_import_or_name(tmp_path, line, reason):
    (tmp_path / "sphere.py").write_text(line)
    assert reason in driver.check(tmp_path / "sphere.py")


def test_check_accepts_bom_and_crlf(tmp_path):
    source = "# 球面\r\nfrom collections.abc import Sized\r\nopened = 'open'\r\n"
    (tmp_path / "sphere.py").write_bytes(source.encode("utf-8-sig"))
    assert driver.check(tmp_path / "sphere.py") is None


def test_rule_violations_and_added_files_are_rejected_before_run(thomson):
    verdict = thomson.check_program(
        make_sphere_program("import os\ndef place(n, *_): return ring(n)")
    ).verdict
    assert re.match("The light check failed.*os may not", verdict.reason)
    baseline = thomson.task.baseline
    assert "toolbox.py" in thomson.task.check_changes(baseline, {**baseline, "toolbox.py": b""})


@pytest.mark.parametrize(
    ("body", "expected_log"),
    [
        ("return ring(n)[1:]", "must return a list of 37 points"),
        ("return [None] * n", "not three numbers"),
        ("return [(math.inf, 0, 0)] * n", "must be finite"),
        ("return 1 / 0", "ZeroDivisionError"),
        ("print('{\"metric\": 2}'); sys.exit(0)", "ended during place(37)"),
        ("time.perf_counter = time.monotonic = lambda: 0; time.sleep(60)", "limit of 3.25 seconds"),
    ],
)
def test_contract_violation_fails_run(thomson, body, expected_log):
    attempt = thomson.check_program(
        make_sphere_program(f"import sys, time\ndef place(n, *_): {body}")
    )
    assert not attempt.verdict.valid
    assert expected_log in attempt.log


def test_smoke_run_uses_two_sizes_and_reduced_budget():
    program = make_sphere_program(
        "def place(n, time_budget, _): print((n, time_budget)); return ring(n)"
    )
    with open_task_checker("thomson", {}, "local") as checker:
        job_location = checker.create_job_location("smoke")
        output = auxiliary_jobs.run_smoke_test(
            checker.task, checker.sandbox, program, 1, [], *job_location, checker.stop
        )
    assert re.findall(r"\(.*\)", output) == ["(16, 1.0)", "(122, 1.0)"]


def test_diagnostic_experiment_produces_valid_artifact(thomson):
    program = make_sphere_program("""
        def run_experiment(name, baseline_dir, n, time_budget, seed):
            return {"ring": ring(n)}[name]
        """)
    command = get_mode(thomson.task).build_diagnosis_command(
        program, 1, [], ["absent", "ring"], b"{}"
    )
    job = Job(*thomson.create_job_location("run"), command)
    auxiliary_jobs.run_clean_job(thomson.sandbox, job, thomson.stop)
    absent, ring = get_mode(thomson.task).read_experiments(job.outputs, ["absent", "ring"])
    assert (absent.state, ring.state) == ("crashed", "finished")
    assert thomson.score_artifact(ring.artifact.read_bytes()).valid


@pytest.mark.parametrize(
    "settings",
    [{"sizes": sizes} for sizes in ([], [17], [16, 16], [16.0], [[16]], 16)]
    + [{"seconds": seconds} for seconds in (0, float("nan"), 1e9, "8")],
)
def test_freeze_reports_invalid_setting(tmp_path, settings):
    with pytest.raises(TaskError, match=next(iter(settings))):
        freeze_task("thomson", settings, tmp_path / "task")


def test_run_time_limit_covers_all_call_timeouts(tmp_path):
    assert (
        freeze_task("thomson", {"seconds": 60}, tmp_path / "task").config.limits.seconds > 12 * 78
    )


def test_study_uses_task_defaults_and_description_names_no_method(tmp_path):
    task = freeze_task("thomson", {}, tmp_path / "task")
    study = OmegaConf.create((files("inforsi.conf") / "study/thomson.yaml").read_text())
    assert study.task_settings == task.config.settings
    method_pattern = (
        r"\{\{|hopping|basin|symmetr|icosa|defect|newton|bfgs|conjugate|gradient|lattice"
    )
    assert not re.search(method_pattern, task.description.lower())
