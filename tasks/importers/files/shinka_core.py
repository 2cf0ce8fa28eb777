"""The one function that ShinkaEvolve evaluators import from it."""

import json
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

Metrics = dict[str, Any]


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: Callable[[int], dict[str, Any]] | None = None,
    aggregate_metrics_fn: Callable[[list[Any]], Metrics] | None = None,
    validate_fn: Callable[[Any], tuple[bool, str | None]] | None = None,
    *ignored_arguments: object,
    **ignored_keywords: object,
) -> tuple[Metrics, bool, str | None]:
    """Execute all runs sequentially. Plots, workers and early stopping are ignored."""
    harness, verdicts = import_module("harness"), import_module("imported.verdicts")
    program = harness.load_module("program", Path(program_path))
    results, failures = [], []
    for index in range(num_runs):
        keywords = get_experiment_kwargs(index) if get_experiment_kwargs else {"seed": index + 1}
        results.append(getattr(program, experiment_fn_name)(**keywords))
        valid, reason = validate_fn(results[-1]) if validate_fn else (True, None)
        if not valid:
            failures.append(f"Validation failed: {reason}")
    metrics = aggregate_metrics_fn(results) if aggregate_metrics_fn else {}
    metrics.pop("extra_data", None)
    metrics |= {"num_valid_runs": num_runs - len(failures), "num_invalid_runs": len(failures)}
    error = failures[0] if failures else None
    files = {"metrics.json": metrics, "correct.json": {"correct": not failures, "error": error}}
    for name, content in files.items():
        Path(results_dir, name).write_text(json.dumps(verdicts.normalize_value(content)))
    return metrics, not failures, error
