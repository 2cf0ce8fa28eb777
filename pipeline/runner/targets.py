"""Steps as doit targets. Whether a target is up to date is a query of the ledger."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from doit.control import TaskControl
from doit.dependency import Dependency, SqliteDB
from doit.exceptions import BaseFail, TaskError, UnmetDependency
from doit.reporter import ZeroReporter
from doit.runner import MThreadRunner
from doit.task import Task, dict_to_task

from inforsi.ledger import Ledger
from inforsi.pipeline.workflow.steps import Step

Target = dict[str, Any]


def build_target(step: Step, ledger: Ledger | None, action: Callable[[], bool] | None) -> Target:
    return {
        "name": step.name,
        "doc": type(step).__doc__,
        "actions": [action] if action else [],
        "task_dep": list(step.dependencies),
        "uptodate": [lambda: bool(ledger and ledger.has_any_record(*step.completion_keys))],
        # Capturing swaps sys.stdout for all threads at once.
        "io": {"capture": False},
    }


class _CrashReporter(ZeroReporter):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(os.devnull, {})
        self.reports: list[str] = []

    def add_failure(self, task: Task, fail_info: BaseFail) -> None:
        if isinstance(fail_info, TaskError) and not isinstance(fail_info, UnmetDependency):
            self.reports.append(f"{task.name}: {fail_info.get_msg()}")


def run_targets(targets: Iterable[Target], thread_count: int) -> None:
    """Run every runnable target. An action that returns False blocks only its dependents."""
    control = TaskControl([dict_to_task(target) for target in targets])
    control.process(None)
    reporter = _CrashReporter()
    # The ledger is the only state, so doit keeps none.
    dependencies = Dependency(SqliteDB, ":memory:")
    runner = MThreadRunner(dependencies, reporter, continue_=True, num_process=thread_count)
    runner.run_all(control.task_dispatcher())
    if reporter.reports:
        raise RuntimeError("\n".join(reporter.reports))
