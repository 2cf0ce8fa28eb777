"""The harness saves a function's return value and metrics unchanged."""

import json
from collections import deque
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, IntEnum
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.pipeline.evaluation import auxiliary_jobs
from inforsi.pipeline.evaluation.metrics import ReportedMetrics
from inforsi.pipeline.runner.task_check import open_task_checker
from inforsi.pipeline.sandbox import Job
from inforsi.tasks.harness import harness
from inforsi.tasks.harness.harness import to_json_value
from inforsi.tasks.modes import get_mode
from tests.study.cli import CandidateTeam, copy_case, read_candidate, run_study_cli, write_task
from tests.tasks.examples import make_program

Color = Enum("Color", {"RED": "red"})
Level = IntEnum("Level", {"HIGH": 2})
SANDBOXES = [
    pytest.param("local", marks=pytest.mark.bubblewrap),
    pytest.param("docker", marks=pytest.mark.docker),
]


@dataclass
class Point:
    x: object


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({np.int64(1): np.bool_(True), np.str_("a"): np.str_("b")}, {"1": True, "a": "b"}),
        ({(0, np.int8(1)): 1, None: 2, 0.5: 3}, {"[0, 1]": 1, "null": 2, "0.5": 3}),
        ({10**5000: 1}, {"1" + "0" * 5000: 1}),
        ([{10, 9}, frozenset({1, "a"}), range(2), deque([1])], [[9, 10], [1, "a"], [0, 1], [1]]),
        ([{1: 2}.keys(), {1: 2}.values(), iter([3]), b"a", 1j], [[1], [2], [3], [97], [0.0, 1.0]]),
        ([Fraction(1, 4), Fraction(3**50), Decimal("0.1")], [0.25, 3**50, 0.1]),
        ([Decimal("1e400"), np.uint64(2**64 - 1)], [10**400, 2**64 - 1]),
        (Point({Color.RED: Level.HIGH}), {"x": {"red": 2}}),
        ([np.longdouble(1.5), np.ones(1, np.longdouble), np.array(2)], [1.5, [1.0], 2]),
        (np.array([Fraction(1, 2), {1}], object), [0.5, [1]]),
        (np.array(["2020-01-01T00:00"], "M8[m]"), ["2020-01-01T00:00"]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_ordinary_values_convert_exactly(value, expected, capfd):
    harness.log_rounding.cache_clear()
    assert repr(to_json_value(value)) == repr(expected)
    assert capfd.readouterr().err == ""


@given(
    st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
        lambda items: st.lists(items) | st.dictionaries(st.integers() | st.floats(0, 1), items),
        max_leaves=8,
    )
)
def test_conversion_preserves_json_serialization(value):
    assert json.dumps(to_json_value(value)) == json.dumps(value)


def test_rounding_is_logged(capfd):
    harness.log_rounding.cache_clear()
    assert to_json_value([Fraction(1, 3)] * 2) == [1 / 3] * 2
    assert capfd.readouterr().err.count("Fraction was rounded") == 1


def test_colliding_keys_raise_value_error():
    with pytest.raises(ValueError, match="both become the JSON key '1'"):
        to_json_value({np.int64(1): "a", "1": "b"})


def test_invalid_metric_does_not_discard_other_metrics():
    metrics = {"bad": object(), "nan": np.float32("nan"), "good": Fraction(1, 2)}
    assert harness.convert_metrics(metrics) == {"bad": None, "nan": None, "good": 0.5}


def test_huge_integer_metric_does_not_discard_other_metrics(tmp_path):
    path = tmp_path / "metrics.json"
    path.write_text(f'{{"huge": {"9" * 5000}, "large": {2**70}, "small": 3}}')
    metrics = [SimpleNamespace(id=name) for name in ("huge", "large", "small")]
    huge, large, small = ReportedMetrics.read(path).get_measurements(metrics).values()
    assert (huge.value, large.value, small.value) == (None, 2**70, 3)
    assert huge.missing_because == "not a finite number"


BACKGROUND_WORK_SOURCE = """
    import atexit, ctypes, multiprocessing, os, subprocess, sys, threading, time
    from concurrent.futures import ThreadPoolExecutor

    def solve(*arguments):
        global metrics_file, pool
        pool = multiprocessing.get_context("fork").Pool(1)
        multiprocessing.get_context("fork").Process(target=time.sleep, args=[999]).start()
        subprocess.Popen(["sleep", "999"], start_new_session=True)
        threading.Thread(target=time.sleep, args=[999]).start()
        ThreadPoolExecutor().submit(time.sleep, 999)
        atexit.register(os._exit, 3)
        atexit.register(time.sleep, 999)
        metrics_file = open("metrics.json", "w")
        metrics_file.write('{"m": NaN}')
        print("from Python")
        ctypes.CDLL(None).printf(b"from C")
        sys.stderr.close()
        os.chdir("/")
        return {range(1): 10**5000}

    run_experiment = solve
"""


def run_command(checker, command):
    job = Job(*checker.create_job_location("run"), command)
    exit = auxiliary_jobs.run_clean_job(checker.sandbox, job, checker.stop)
    assert auxiliary_jobs.describe_exit(job, exit) is None, auxiliary_jobs.read_log_excerpt(job)
    return job


@pytest.mark.parametrize("sandbox", SANDBOXES)
def test_answer_is_saved_despite_background_threads_and_processes(tmp_path, sandbox):
    files, expected = make_program(BACKGROUND_WORK_SOURCE), f'{{"[0]": 1{"0" * 5000}}}'
    with open_task_checker(str(write_task(tmp_path, smokeSeconds=10)), {}, sandbox) as checker:
        task = checker.task
        for command, directory in [
            (get_mode(task).build_run_command(files, 1, []), "."),
            (get_mode(task).build_smoke_command(files, 1, []), "."),
            (get_mode(task).build_diagnosis_command(files, 1, [], ["e"], b"1"), "answers/e"),
        ]:
            job = run_command(checker, command)
            assert (job.outputs / directory / "solution.json").read_text() == expected
            assert (job.outputs / directory / "metrics.json").read_text() == '{"m": null}'
            assert job.stdout.read_text() == "from Python\nfrom C"


@pytest.mark.bubblewrap
def test_closed_stdout_does_not_fail_run(tmp_path):
    files = make_program("import os\ndef solve():\n print('buffered')\n os.close(1)\n return 2")
    with open_task_checker(str(write_task(tmp_path)), {}, "local") as checker:
        assert checker.check_program(files).verdict.score == 2


@pytest.mark.bubblewrap
def test_experiment_inherits_no_output_or_process(tmp_path):
    files = make_program("""
        import os, subprocess, time
        def run_experiment(experiment_id, baseline_dir):
            if experiment_id == "first":
                os.makedirs("answers/second", exist_ok=True)
                open("answers/second/metrics.json", "w").write('{"m": 999}')
                script = "while :; do echo {} > metrics.json; sleep 0.02; done"
                subprocess.Popen(script, shell=True, start_new_session=True)
            if experiment_id == "third":
                time.sleep(0.2)
            return 1
    """)
    names = ["first", "second", "third"]
    with open_task_checker(
        str(write_task(tmp_path, limits={"seconds": 30})), {}, "local"
    ) as checker:
        job = run_command(
            checker, get_mode(checker.task).build_diagnosis_command(files, 1, [], names, b"1")
        )
        for output in get_mode(checker.task).read_experiments(job.outputs, names)[1:]:
            assert (output.state, output.metrics.exists()) == ("finished", False)


@pytest.mark.bubblewrap
@pytest.mark.shared
@pytest.mark.parametrize(
    ("case", "candidate", "score"),
    [("numpy-keys", "numpy-index", 3), ("large-integer-answer", "larger", 20001)],
)
def test_answer_with_numpy_keys_or_large_integer_is_adopted(tmp_path, case, candidate, score):
    directory = copy_case(case, tmp_path)
    study = run_study_cli(
        directory, CandidateTeam(candidates=[read_candidate(directory, candidate)])
    )
    assert study.exit_code == 0, study.output
    assert study.get_status()["best"] == score
