"""An imported evaluator's failures, private output and stale result files."""

import json
import os
from contextlib import ExitStack

import pytest

from inforsi.pipeline.runner.task_check import open_task_checker
from inforsi.tasks.importers import import_task
from inforsi.tasks.importers.runtime.failures import find_failure
from tests.study.cli import CandidateTeam, copy_case, read_candidate, run_cli, run_study_cli
from tests.tasks.examples import (
    make_program,
    write_openevolve_example,
    write_pack_example,
    write_shinka_example,
    write_text_files,
)

requires_bubblewrap = pytest.mark.bubblewrap
parametrize_process_modes = pytest.mark.parametrize("in_process", [False, True])


@pytest.fixture
def run_candidate(tmp_path):
    """Return a function that imports `source` once, and runs the program `code` on it."""
    checkers = []

    def import_and_run(source, code, in_process=False, sandbox="local"):
        if not checkers:
            import_task(source, tmp_path / "task", in_process=in_process)
            (tmp_path / "task/requirements.txt").write_text("")
            checkers.append(
                stack.enter_context(open_task_checker(str(tmp_path / "task"), {}, sandbox))
            )
        return checkers[0].check_program(make_program(code, checkers[0].task.config.entry))

    with ExitStack() as stack:
        yield import_and_run


def get_member_text(result):
    return f"{result.log} {result.verdict.reason} {result.verdict.details}"


@pytest.mark.parametrize(
    ("score", "fields"),
    [
        *((0.5, {"error": value}) for value in ("text", True, ["text"], {"a": 1}, float("nan"))),
        *((0.0, {"error": value}) for value in ("", 1.0)),
        (None, {"error": 0.0}),
        (None, {"error": 500.0}),
        (0.5, {"timeout": True}),
        (0.5, {"timeout": 1.0}),
        (0.5, {"stage2_timeout": True}),
        (0.5, {"stage3_passed": 0.0}),
        (0.5, {"is_valid": False}),
        (0.5, {"validity": 0}),
        (0.5, {"runs_successfully": 0.0}),
        (0.5, {"failure_stage": "stage1"}),
        (0.5, {"traceback": "text"}),
        (-1.0, {"error_message": "text"}),
        (0.0, {"compile_error": "text"}),
        (0.0, {"status": "VALIDATION_ERROR"}),
        (0.0, {"stderr": "text"}),
        (0.0, {"success": False}),
        *((0.0, {name: 0.0}) for name in ("success", "compiled", "syntax_valid")),
        *((0.0, {name: 1.0}) for name in ("has_error", "execution_error", "error_occurred")),
        (0.0, {"status": "crashed"}),
    ],
)
def test_failure_is_detected_in_metrics_and_artifacts(score, fields):
    assert find_failure(score, fields, {})
    assert find_failure(score, {}, fields)


@pytest.mark.parametrize(
    ("score", "fields"),
    [
        (-0.25, {"error": 0.25}),
        (0.0, {"error": 0.0}),
        (0.0, {"error": None, "timeout": False, "stage1_passed": 1.0, "errors": []}),
        (0.5, {"error": "", "timeout": 300, "failed": 1}),
        (-3.0, {"stderr": "a warning", "success": False, "lag_error": 1.0, "errors": [0.5]}),
        (0.5, {"error_message": "3 incorrect cells"}),
        (0.0, {"runs_successfully": 1.0, "error_type": "IncorrectCells"}),
        (0.0, {"correct": 0, "status": "Needs improvement"}),
    ],
)
def test_valid_result_is_not_detected_as_failure(score, fields):
    assert find_failure(score, fields, {}) is None


@requires_bubblewrap
@pytest.mark.shared
@pytest.mark.parametrize(
    ("case", "candidate"), [("error-in-artifacts", "raises"), ("failed-stage", "unstable")]
)
def test_failed_candidate_is_not_adopted(tmp_path, case, candidate):
    directory = copy_case(case, tmp_path)
    assert run_cli("task", "import", directory / "source", tmp_path / "task").returncode == 0
    team = CandidateTeam(candidates=[read_candidate(directory, candidate)])
    study = run_study_cli(tmp_path / "task", team)
    assert study.exit_code == 0, study.output
    assert study.get_status()["best"] == -3
    rows = study.query_rows("SELECT outcome FROM runs WHERE purpose = 'candidate'")
    assert rows == [{"outcome": "invalid"}]


@requires_bubblewrap
def test_failure_in_any_stage_invalidates_run(tmp_path, run_candidate):
    evaluator = """
        def evaluate_stage1(path):
            return load(path).FIRST

        def evaluate_stage2(path):
            return load(path).SECOND
    """
    source, valid = write_openevolve_example(tmp_path / "source", evaluator), {"combined_score": 1}
    failures = [{"error": 0.0}, {}, valid | {"artifacts": {"error": "x"}}]
    for first, second in [(valid | {"error": "x"}, valid), *((valid, item) for item in failures)]:
        assert not run_candidate(source, f"FIRST, SECOND = {first}, {second}").verdict.valid


@requires_bubblewrap
@parametrize_process_modes
def test_log_contains_candidate_output_but_not_evaluator_output(
    tmp_path, run_candidate, in_process
):
    evaluator = """
        import logging, os, sys

        def evaluate(path):
            print("LABEL-1")
            logging.error("LABEL-2")
            os.system("echo LABEL-3")
            sys.__stdout__.write("LABEL-4")
            lookup = lambda: {}["LABEL-5"]
            return {"combined_score": {1: 1}[load(path).guess(lookup) or "LABEL-6"]}  # LABEL-7
    """
    source = write_openevolve_example(tmp_path / "source", evaluator)

    def run_function_body(body):
        result = run_candidate(
            source, f"def guess(lookup):\n print('thinking')\n {body}", in_process
        )
        assert "LABEL" not in get_member_text(result)
        assert "thinking" in result.log
        return result

    valid = run_function_body("return 1").verdict
    assert valid.score == 1
    assert all(f"LABEL-{index}" in valid.private["evaluator-log"] for index in (1, 2, 3, 4))
    assert "KeyError: 'LABEL-6'" in run_function_body("return 0").verdict.failure.log
    assert "KeyError: 'LABEL-5'" in run_function_body("lookup()").verdict.failure.log
    raised = run_function_body("return 1 / 0")
    assert (raised.verdict.valid, raised.verdict.failure) == (False, None)
    assert "ZeroDivisionError" in raised.verdict.reason
    assert "line 3, in guess" in raised.log


@requires_bubblewrap
@pytest.mark.parametrize(
    "final_statement", ["raise KeyError('LABEL-2')", "raise SystemExit('LABEL-2')"]
)
@pytest.mark.parametrize("format_name", ["shinka", "pack"])
def test_script_evaluator_failure_is_private(tmp_path, run_candidate, format_name, final_statement):
    evaluator = (
        f"import sys\nprint('LABEL-1')\nprint('LABEL-1', file=sys.stderr)\n{final_statement}"
    )
    if format_name == "pack":
        source = write_pack_example(tmp_path / "source", eval_py=evaluator)
    else:
        source = write_text_files(
            write_shinka_example(tmp_path / "source"), {"evaluate.py": evaluator}
        )
    result = run_candidate(source, "")
    assert "LABEL" not in get_member_text(result)
    assert "LABEL-1" in result.verdict.failure.log and "LABEL-2" in result.verdict.failure.log


BACKGROUND_WORK_SOURCE = """
    import atexit, os, subprocess, sys, threading, time
    from fractions import Fraction
    METRICS = {"half": Fraction(1, 2), "huge": 10**5000}

    def guess():
        print("thinking")
        subprocess.Popen(["sleep", "999"], start_new_session=True)
        threading.Thread(target=time.sleep, args=[999]).start()
        atexit.register(os._exit, 3)
        os.chdir("/")
        sys.stdout.close()
        return 10**5000
"""


@parametrize_process_modes
@pytest.mark.parametrize(
    "sandbox",
    [
        pytest.param("local", marks=requires_bubblewrap),
        pytest.param("docker", marks=pytest.mark.docker),
    ],
)
def test_answer_is_scored_despite_background_threads_and_processes(
    tmp_path, run_candidate, in_process, sandbox
):
    evaluator = """
        from decimal import Decimal

        def evaluate(path):
            answer = load(path).guess()
            print("done")
            figures = {"answer": answer, "keys": {1: {2}, "1": range(1)}}
            return {"combined_score": Decimal(len(str(answer))), **figures}
    """
    source = write_openevolve_example(tmp_path / "source", evaluator)
    verdict = run_candidate(source, BACKGROUND_WORK_SOURCE, in_process, sandbox).verdict
    assert verdict.score == 5001
    assert verdict.details["keys"] == {"1": [2], "1 (duplicate key)": [0]}
    assert verdict.details["answer"] == "1" + "0" * 5000


@requires_bubblewrap
def test_candidate_in_evaluator_subprocess_is_logged_and_terminated(tmp_path, run_candidate):
    evaluator = """
        import subprocess, sys

        def evaluate(path):
            script = "import initial_program; initial_program.guess(); print('LABEL')"
            output = subprocess.check_output([sys.executable, "-c", script], text=True)
            return {"combined_score": len(output.split())}
    """
    result = run_candidate(
        write_openevolve_example(tmp_path / "source", evaluator), BACKGROUND_WORK_SOURCE
    )
    assert result.verdict.score == 2
    assert "thinking" in result.log and "LABEL" not in result.log


@requires_bubblewrap
def test_stale_results_are_not_imported_or_scored(tmp_path, run_candidate):
    stale = {"combined_score": 999, "correct": True, "valid": True, "score": 999}
    names = ["metrics.json", "correct.json", "evaluation.json", "results/metrics.json"]
    files = dict.fromkeys(names, stale) | {"evaluate.py": "import initial"}
    source = write_text_files(write_shinka_example(tmp_path / "source"), files)
    code = "".join(f"open({name!r}, 'w').write({json.dumps(stale)!r})\n" for name in names[:3])
    verdict = run_candidate(source, code).verdict
    assert "did not write both" in verdict.failure.log
    assert not any(path.name in names for path in (tmp_path / "task").rglob("*"))


def test_import_preserves_executable_bits_and_omits_credentials(tmp_path):
    files = {"bin/tool": "#!/bin/sh", "id_rsa": "secret", "data/credentials.json": "secret"}
    source = write_openevolve_example(tmp_path / "source", files=files)
    (source / "bin/tool").chmod(0o755)
    notes = import_task(source, tmp_path / "task")
    assert os.access(tmp_path / "task/support/bin/tool", os.X_OK)
    assert not [*(tmp_path / "task").rglob("id_rsa"), *(tmp_path / "task").rglob("credentials*")]
    assert "data/credentials.json, id_rsa" in " ".join(notes)


def test_pack_import_omits_credential_file(tmp_path):
    source = write_pack_example(
        tmp_path / "source", baseline={"guesser.py": "", ".env": "KEY=secret"}
    )
    assert ".env" in " ".join(import_task(source, tmp_path / "task"))
    assert not list((tmp_path / "task").rglob(".env"))
