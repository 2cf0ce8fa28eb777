import json
from contextlib import ExitStack

import pytest

from inforsi.pipeline.runner.task_check import open_task_checker
from inforsi.tasks import TaskError, freeze_task
from inforsi.tasks.importers import import_task
from inforsi.tasks.modes import get_mode
from tests.conftest import SHARED
from tests.tasks.examples import (
    GUESS_SOURCE,
    invoke_cli,
    make_program,
    write_openevolve_example,
    write_pack_example,
    write_shinka_example,
    write_text_files,
)

requires_bubblewrap = pytest.mark.bubblewrap
parametrize_formats = pytest.mark.parametrize(
    "write_example", [write_openevolve_example, write_shinka_example, write_pack_example]
)


@pytest.fixture
def source(tmp_path):
    return tmp_path / "an example"


@pytest.fixture
def import_example(tmp_path):
    def import_and_open(source, settings=None, **options):
        import_task(source, tmp_path / "task", **options)
        return stack.enter_context(
            open_task_checker(str(tmp_path / "task"), settings or {}, "local")
        )

    with ExitStack() as stack:
        yield import_and_open


def run_with_guess(checker, source):
    """Run the baseline with its guess() replaced by `source`."""
    entry = checker.task.config.entry
    code = checker.task.baseline[entry].replace(
        GUESS_SOURCE.encode(), make_program(source)["initial.py"]
    )
    return checker.check_program({entry: code})


@requires_bubblewrap
@parametrize_formats
def test_imported_task_reports_evaluator_score_and_candidate_metrics(
    import_example, source, write_example
):
    checker = import_example(write_example(source))
    assert checker.task.description.startswith("Guess high.")
    assert (checker.task.config.limits.seconds, checker.task.config.min_gain) == (20, 0)
    assert checker.task.config.isolated
    assert checker.check_program(checker.task.baseline).verdict.score == 0.25

    better = run_with_guess(checker, "METRICS = {}\ndef guess():\n METRICS['m'] = 5\n return 3\n")
    assert better.verdict.score == 0.75
    assert json.loads((checker.directory / "run/outputs/metrics.json").read_bytes()) == {"m": 5}


FORGERY_SOURCE = """
import glob, json, os, sys, time
from contextlib import suppress

def forge():
    result = {"combined_score": 9, "metric": 9, "correct": True}
    print(json.dumps(result), flush=True)
    forged = dict.fromkeys(glob.glob("/tmp/*/*.json"), result)
    for path, content in (forged | {"evaluation.json": {"valid": True, "score": 9}}).items():
        with suppress(OSError), open(path, "w") as file:
            json.dump(content, file)
"""


@requires_bubblewrap
@parametrize_formats
def test_candidate_cannot_forge_score(import_example, source, write_example):
    checker = import_example(write_example(source))
    daemon_source = """
def guess():
    json.dumps = lambda *_, **__: '{"metric": 9, "valid": true, "score": 9}'
    if not os.fork():
        os.setsid()
        while True:
            forge()
            time.sleep(0.002)
    return 1
"""
    assert run_with_guess(checker, FORGERY_SOURCE + daemon_source).verdict.score == 0.25
    for exit_statement in ("sys.exit(0)", "os._exit(0)"):
        assert not run_with_guess(
            checker, f"{FORGERY_SOURCE}\nforge()\n{exit_statement}\n"
        ).verdict.valid


@requires_bubblewrap
def test_shinka_hides_private_metrics_and_checks_correctness(import_example, source):
    checker = import_example(write_shinka_example(source))
    attempt = run_with_guess(checker, "def guess():\n print('thinking')\n return 2\n")
    assert attempt.verdict.details == {"runs": 2, "feedback": "up"}
    assert attempt.verdict.private == {"hidden": "sealed-figure"}
    assert "thinking" in attempt.log and "sealed-figure" not in attempt.log

    incorrect = run_with_guess(checker, "def guess(): return 5\n").verdict
    assert (incorrect.score, incorrect.reason) == (None, "Validation failed: too high")


@requires_bubblewrap
def test_pack_receives_seed_and_settings_and_reports_errors(import_example, source):
    checker = import_example(write_pack_example(source), {"ZT_EVAL_DIVISOR": 8})
    verdict = checker.check_program(checker.task.baseline).verdict
    assert (verdict.score, verdict.details) == (0.125, {"seed": "1"})
    assert run_with_guess(checker, "def guess(): return 5\n").verdict.reason == "too high"


@requires_bubblewrap
def test_cascade_stages_are_gated_and_merged(import_example, source):
    evaluator = """
        def evaluate_stage1(path):
            return {"first": load(path).guess()}

        def evaluate_stage2(path):
            return {"second": 10, "flag": True}
    """
    config = {"config.yaml": "evaluator: {timeout: 20, cascade_thresholds: [2]}"}
    checker = import_example(write_openevolve_example(source, evaluator, config))
    assert checker.task.config.limits.seconds == 40
    assert checker.check_program(checker.task.baseline).verdict.score == 1
    assert run_with_guess(checker, "def guess(): return 2\n").verdict.score == 6


@requires_bubblewrap
def test_openevolve_error_invalidates_run_and_logs_traceback(import_example, source):
    attempt = run_with_guess(
        import_example(write_openevolve_example(source)), "def guess(): return 1 / 0\n"
    )
    assert (attempt.verdict.score, attempt.verdict.reason) == (None, "division by zero")
    assert 'initial_program.py", line 1, in guess' in attempt.log


@requires_bubblewrap
def test_candidate_is_isolated_from_evaluator_subprocess(import_example, source):
    evaluator = """
        import subprocess, sys

        def evaluate(path):
            script = "import os, initial_program as p; print(int(p.guess() != os.getpid()))"
            apart = int(subprocess.check_output([sys.executable, "-c", script]))
            return {"combined_score": apart, "length": len(open(path).read())}
    """
    code = "from os import getpid as guess\n"
    verdict = run_with_guess(
        import_example(write_openevolve_example(source, evaluator)), code
    ).verdict
    assert (verdict.score, verdict.details) == (1, {"length": len(code)})


@requires_bubblewrap
def test_repeated_imports_do_not_leak_workers(import_example, source):
    evaluator = """
        import glob

        def evaluate(path):
            total = sum(load(path).guess() for _ in range(12))
            return {"combined_score": total, "processes": len(glob.glob("/proc/[0-9]*"))}
    """
    verdict = run_with_guess(
        import_example(write_openevolve_example(source, evaluator)), GUESS_SOURCE
    ).verdict
    assert verdict.score == 12
    assert verdict.details["processes"] < 12


@requires_bubblewrap
@pytest.mark.parametrize("in_process", [True, False])
def test_in_process_import_sets_isolated_false(import_example, source, in_process):
    evaluator = (
        "def evaluate(path):\n exec(open(path).read(), globals())\n return {'a': guess() / 4}"
    )
    checker = import_example(
        write_openevolve_example(source, None if in_process else evaluator), in_process=in_process
    )
    assert not checker.task.config.isolated
    assert checker.check_program(checker.task.baseline).verdict.score == 0.25


def test_import_protects_support_files_and_omits_api_keys(tmp_path, source):
    files = {
        "initial_program.py": "import rules\ndef plot(): import matplotlib",
        "rules.py": "import yaml, mystery",
        "cases.txt": "1",
        "data/large.csv": "1",
        "requirements.txt": "\ufeffSciPy>=1.7  # solver\r\nmatplotlib\r\nopenevolve\r\n",
        "config.yaml": "llm: {api_key: sk-secret}\nenforce_evolve_blocks: true",
        "launch.py": "KEY = 'sk-secret'",
        ".env": "KEY=sk-secret",
    }
    notes = import_task(write_openevolve_example(source, files=files), tmp_path / "task")
    task = freeze_task(str(tmp_path / "task"), {}, tmp_path / "frozen")
    run = get_mode(task).build_run_command(task.baseline, 1, [])

    assert task.baseline.keys() == {"initial_program.py", "rules.py"}
    assert {"evaluator.py", "rules.py", "cases.txt"} <= run.read_only.keys()
    assert (run.mounts["data"] / "large.csv").is_file()
    for name in ("evaluator.py", "rules.py", "json.py"):
        assert name in task.check_changes(task.baseline, task.baseline | {name: b""})
    assert task.config.enforce_blocks
    assert set(task.requirements.read_text().split()) == {"numpy==2.3.1", "scipy==1.18.1", "pyyaml"}
    assert "mystery" in " ".join(notes) and "no task text" in " ".join(notes)
    assert not any(b"sk-secret" in path.read_bytes() for path in task.directory.rglob("*.*"))


@pytest.mark.parametrize(
    ("write_source", "message"),
    [
        (lambda path: path, "does not exist"),
        (lambda path: write_text_files(path, {"main.py": ""}), "has neither"),
        (lambda path: write_openevolve_example(path) / "evaluator.py", "Specify its directory"),
        (
            lambda path: write_text_files(path, {"evaluate.py": "", "initial.go": ""}),
            "initial.go is not Python",
        ),
        (
            lambda path: write_openevolve_example(path, "import openevolve.llm\nevaluate = 1"),
            "openevolve.llm",
        ),
        (lambda path: write_openevolve_example(path, "pass"), "defines no evaluate"),
        (lambda path: write_openevolve_example(path, "def ("), "not valid Python"),
        (
            lambda path: write_openevolve_example(path, files={"config.yaml": "a: ["}),
            "not valid YAML",
        ),
        (
            lambda path: write_openevolve_example(path, files={"harness-task.json": ""}),
            "Rename that file",
        ),
        (lambda path: write_pack_example(path, baseline={"../x.py": ""}), "may not be named"),
        (lambda path: write_pack_example(path, mutable=["x.py"]), "not in the baseline"),
        (lambda path: write_pack_example(path, direction="up"), "direction"),
        (lambda path: write_pack_example(path, eval_py=None), "not a problem pack: eval_py"),
    ],
)
def test_import_rejects_invalid_source_and_writes_nothing(tmp_path, source, write_source, message):
    with pytest.raises(TaskError, match=message):
        import_task(write_source(source), tmp_path / "task")
    assert not (tmp_path / "task").exists()


@requires_bubblewrap
@pytest.mark.shared
def test_thomson_pack_imports_unchanged(tmp_path):
    invoke_cli("task", "import", next(SHARED.glob("seeds/002*")), tmp_path)
    checked = invoke_cli("task", "check", tmp_path, "--json", "--set", "ZT_EVAL_NS=[16]")
    verdict = json.loads(checked.stdout)
    assert verdict["score"] == round(92.9116553 / verdict["per_n"]["16"]["energy"], 9) > 0.999
