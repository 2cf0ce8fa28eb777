"""`doit bench_solvers`: CPU time to a best known value, compared with a scipy baseline."""

from collections.abc import Iterator
from typing import Any


def build_targets(arguments: list[str]) -> Iterator[dict[str, Any]]:
    """Yield a single target, because concurrent timings would interfere with each other."""

    def run_benchmark() -> object:
        from doit.exceptions import TaskFailed

        from inforsi import Stopped
        from inforsi.eval.solver_bench.comparison import compare_solvers, parse_options

        try:
            for line in compare_solvers(parse_options(arguments)):
                print(line, flush=True)
        except Stopped as error:
            return TaskFailed(str(error))
        return None

    yield {
        "name": "table",
        "doc": "Time the solvers beside scipy baselines. Keys: cases, seeds, seconds.",
        "actions": [run_benchmark],
        "uptodate": [False],
    }
