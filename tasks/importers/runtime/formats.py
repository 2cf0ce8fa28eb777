"""Calls an evaluator and parses its result, following each source format's convention."""

import json
import os
import runpy
import sys
from contextlib import ExitStack, redirect_stdout
from importlib import import_module
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, cast

from .failures import find_failure  # noqa: TID251
from .streams import RoutedStream  # noqa: TID251
from .verdicts import (  # noqa: TID251
    Verdict,
    build_error_verdict,
    build_verdict,
    is_number,
    normalize_value,
)


def run_openevolve_evaluator(run: Any, plan: dict[str, Any]) -> Verdict:
    evaluator = import_module("harness").load_module("evaluation_module", Path(plan["evaluator"]))
    metrics: dict[str, Any] = {}
    feedback: dict[str, Any] = {}
    failure = None
    for stage, threshold in zip(plan["stages"], [None, *plan["thresholds"]], strict=False):
        if threshold is not None and not _passes_threshold(metrics, threshold):
            feedback["cascade"] = f"{stage} was not run: the score so far is below {threshold}."
            break
        stage_metrics, artifacts = _split_result(getattr(evaluator, stage)(str(run.entry)))
        metrics.pop("error", None)
        metrics |= stage_metrics
        feedback |= artifacts
        failure = find_failure(_get_stage_score(stage_metrics), stage_metrics, artifacts)
        if failure := failure or (None if stage_metrics else f"{stage} returned no metrics."):
            break
    details = {name: value for name, value in metrics.items() if name != "combined_score"}
    details |= {"feedback": feedback} if feedback else {}
    return build_verdict(_compute_fitness(metrics, plan["features"]), failure, details)


def _split_result(result: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the metrics and artifacts of an evaluator's return value, as JSON values."""
    if isinstance(result, dict) and isinstance(result.get("artifacts"), dict):
        other_fields = {name: value for name, value in result.items() if name != "artifacts"}
        parts = (
            other_fields["metrics"] if other_fields.keys() == {"metrics"} else other_fields,
            result["artifacts"],
        )
    else:
        parts = getattr(result, "metrics", result), getattr(result, "artifacts", {})
    metrics, artifacts = map(normalize_value, parts)
    return metrics if isinstance(metrics, dict) else {}, _to_dict(artifacts)


def _get_stage_score(metrics: dict[str, Any]) -> Any:
    """Return the score without the metric `error`, or None if there is none."""
    other_fields = {name: value for name, value in metrics.items() if name != "error"}
    return (
        _compute_fitness(other_fields, []) if any(map(is_number, other_fields.values())) else None
    )


def _passes_threshold(metrics: dict[str, Any], threshold: float) -> bool:
    score = _compute_fitness(metrics, ["error"])
    return is_number(score) and score >= threshold


def _compute_fitness(metrics: dict[str, Any], excluded_names: list[str]) -> Any:
    if "combined_score" in metrics:
        return metrics["combined_score"]
    numbers = {name: value for name, value in metrics.items() if is_number(value)}
    included_values = [value for name, value in numbers.items() if name not in excluded_names]
    try:
        return fmean(included_values or numbers.values()) if numbers else float("nan")
    except OverflowError:
        return float("inf")


def run_shinka_evaluator(run: Any, plan: dict[str, Any]) -> Verdict:
    with ExitStack() as stack:
        results_directory = Path(
            stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        )
        files = [results_directory / "metrics.json", results_directory / "correct.json"]
        if run.facts["isolated"]:
            files = [_create_private_file(path, stack) for path in files]
        arguments = ["--program_path", str(run.entry), "--results_dir", str(results_directory)]
        status = _run_script(plan["evaluator"], arguments)
        texts = [path.read_bytes() if path.exists() else b"" for path in files]
    if not all(texts):
        return build_error_verdict(
            f"The evaluator exited with {status or 0!r} and did not write both metrics.json and "
            "correct.json to --results_dir."
        )
    metrics, correct = map(json.loads, texts)
    details = _to_dict(metrics.get("public"))
    if metrics.get("text_feedback"):
        details["feedback"] = metrics["text_feedback"]
    private = _to_dict(metrics.get("private"))
    if correct.get("correct") != 1:
        failure = correct.get("error") or "The evaluator found the program incorrect."
        return build_verdict(None, failure, details, private)
    if status:
        return build_error_verdict(f"The evaluator exited with {status!r}.")
    score = metrics.get("combined_score")
    return build_verdict(score, find_failure(score, metrics, {}), details, private)


def _to_dict(value: object) -> dict[str, object]:
    return dict(value) if isinstance(value, dict) else {"value": value} if value else {}


def _create_private_file(path: Path, stack: ExitStack) -> Path:
    """Make `path` a symlink to an in-memory file that only this process can resolve."""
    descriptor = os.memfd_create(path.name)
    stack.callback(os.close, descriptor)
    target = Path(f"/proc/self/fd/{descriptor}")
    path.symlink_to(target)
    return target


def run_pack_evaluator(run: Any, plan: dict[str, Any]) -> Verdict:
    os.environ["ZT_EVAL_SEED"] = run.seed
    for name, value in run.settings.items():
        if value is not None:
            os.environ[name] = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    with TemporaryFile() as stdout_file:
        stream = RoutedStream(stdout_file.fileno(), cast(RoutedStream, sys.stdout).route)
        with redirect_stdout(stream):
            try:
                status = _run_script(plan["evaluator"], [])
            finally:
                stdout_file.seek(0)
                output = stdout_file.read().decode(errors="replace")
                preamble, _, last_line = output.strip().rpartition("\n")
                if preamble:
                    print(preamble, file=sys.stderr)
    try:
        result = dict(json.loads(last_line))
    except (TypeError, ValueError):
        return build_error_verdict(
            f"The evaluator exited with {status or 0!r}, and its last line of output is no JSON "
            f"object: {last_line!r}"
        )
    score = result.pop("metric", None)
    failure = result.get("error") or find_failure(score, result, {})
    result.pop("error", None)
    if status and not failure:
        if not isinstance(status, int):
            return build_error_verdict(f"The evaluator exited with {status!r}.")
        failure = f"The evaluator exited with {status}."
    return build_verdict(score, failure, result)


def _run_script(path: str, arguments: list[str]) -> object:
    """Run the script as `python PATH ARGUMENTS` would, and return its argument to `sys.exit`."""
    sys.argv = [path, *arguments]
    try:
        runpy.run_path(str(Path(path).resolve()), run_name="__main__")
    except SystemExit as error:
        return error.code
    return None


RUNNERS = {
    "openevolve": run_openevolve_evaluator,
    "shinka": run_shinka_evaluator,
    "pack": run_pack_evaluator,
}
