"""doit's entry point: `doit study=packing26`, `doit list study=packing26`, `doit eval_…`."""

import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from doit.exceptions import TaskFailed

from inforsi.doit_command import is_check_target, parse_overrides
from inforsi.pipeline.runner.exit_status import exit_on_user_error

# The ledger is the only state. A dependency file would let `doit ignore` override it.
DOIT_CONFIG = {"backend": "sqlite3", "dep_file": ":memory:", "verbosity": 2}

ARGUMENTS = sys.argv[1:]
CHECKS = {
    "eval_round_zero": ("round_zero", "Audit the quality of round zero"),
    "eval_recovery": ("recovery", "Kill studies, and check that nothing paid for is lost"),
    "bench_pipeline": ("pipeline_bench", "Time the controller beside the peers"),
    "bench_solvers": ("solver_bench", "Time the solvers beside scipy baselines"),
}


def _reject_direct_run() -> TaskFailed:
    """Fail. Only doit's built-in `run` calls this, as with `doit -f` from another directory."""
    return TaskFailed("Run doit in the repository root, or `inforsi run` in any directory.")


def task_all() -> Iterator[dict[str, Any]]:
    overrides = parse_overrides(ARGUMENTS)
    for name, (package, doc) in CHECKS.items():
        yield {"basename": name, "name": None, "doc": doc}
        if any(argument.partition(":")[0] == name for argument in ARGUMENTS):
            for target in import_module(f"inforsi.eval.{package}").build_targets(overrides):
                yield {"basename": name, "io": {"capture": False}} | target
    if overrides and not any(map(is_check_target, ARGUMENTS)):
        from inforsi import configure
        from inforsi.pipeline.runner.launch import list_targets

        with exit_on_user_error():
            targets = list_targets(configure(*overrides))
        for target in targets:
            yield {"basename": target.pop("name")} | target | {"actions": [_reject_direct_run]}
