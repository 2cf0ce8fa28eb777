"""Runs an imported evaluator, and separates its public results from the private ones."""

import json
import os
import traceback
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from . import apart, formats, processes  # noqa: TID251
from .origins import FrameClassifier  # noqa: TID251
from .streams import capture_evaluator_output  # noqa: TID251
from .verdicts import MAX_TEXT_LENGTH, Verdict, build_error_verdict, build_verdict  # noqa: TID251


def run_evaluator(run: Any, plan: dict[str, Any]) -> Verdict:
    harness = import_module("harness")
    run.entry = run.entry.resolve()  # A candidate in this process may change the directory.
    candidate_paths = [str(Path(name).resolve()) for name in run.facts["editableFiles"]]
    classifier = FrameClassifier(candidate_paths, run.facts["isolated"])
    harness.seed_generators(run.seed)
    harness.become_subreaper()
    if run.facts["isolated"]:
        os.environ[apart.PATHS_VARIABLE] = json.dumps(candidate_paths)
        apart.install_import_hook()
        processes.disable_process_inspection()
    candidate_traceback = ""
    with TemporaryFile() as private_log:
        with capture_evaluator_output(classifier, private_log):
            try:
                result = formats.RUNNERS[plan["format"]](run, plan)
            except BaseException as error:  # noqa: BLE001 - uncaught, it would reach the run's log
                if description := classifier.describe_candidate_error(error):
                    reason, candidate_traceback = description
                    result = build_verdict(None, reason)
                else:
                    result = build_error_verdict(traceback.format_exc())
            apart.stop_workers()
        private_log.seek(max(0, private_log.seek(0, os.SEEK_END) - MAX_TEXT_LENGTH))
        output = private_log.read().decode(errors="replace")
    if candidate_traceback:
        harness.log_message(candidate_traceback)
    if "error" in result:
        result["error"] = f"{output}\n{result['error']}".lstrip()
    # A ShinkaEvolve evaluator prints its metrics, which a valid verdict already holds.
    elif output and not (plan["format"] == "shinka" and result["valid"]):
        result["private"]["evaluator-log"] = output
    return result
