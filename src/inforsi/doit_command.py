"""doit's `run` command, extended so that key=value arguments alone run a study."""

import re
import sys
from collections.abc import Sequence

from doit.cmd_base import DodoTaskLoader
from doit.cmd_run import Run

from inforsi.commands.run import EXAMPLES, run_study_or_sweep
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.runner.exit_status import exit_on_user_error

CHECK_PREFIXES = ("eval_", "bench_")
USAGE = f"""\
Run a study or a sweep. The same command resumes it.

{EXAMPLES.format("doit")}

`doit list study=packing26` shows a study's targets, and `doit help` doit's own commands."""

_TARGET_PATTERN = re.compile(r"(?P<start>freeze|base|baseline)|r(?P<round>\d+)[a-z]?(-[\w-]+)?")


def is_check_target(argument: str) -> bool:
    return argument.startswith(CHECK_PREFIXES) and "=" not in argument


def parse_overrides(arguments: Sequence[str]) -> list[str]:
    return [
        argument
        for argument in arguments
        if argument.startswith("~") or ("=" in argument and argument[0] != "-")
    ]


def _reject_study_target(argument: str) -> None:
    if target := _TARGET_PATTERN.fullmatch(argument):
        until = "baseline" if target["start"] else f"round_{int(target['round']) or 'zero'}"
        raise Stopped(
            f"A study's targets are not run one at a time. To run through {argument} and stop at "
            f"the next checkpoint, pass until={until} instead."
        )


class RunStudy(Run):  # type: ignore[misc]
    """Runs a study, whose graph grows and is recompiled after each batch of targets."""

    name = "run"
    doc_purpose = "run or resume a study or a sweep, or run a check"
    doc_description = USAGE

    def parse_execute(self, in_args: list[str]) -> int:
        with exit_on_user_error():
            if any(map(is_check_target, in_args)):
                return int(super().parse_execute(in_args))
            # doit removes key=value arguments from `in_args` and does not keep their order.
            arguments = [argument for argument in sys.argv[1:] if argument != self.name]
            if not arguments or {"-h", "--help"} & set(arguments):
                print(USAGE)
                return 0
            for argument in in_args:
                _reject_study_target(argument)
            return run_study_or_sweep(arguments)


class Loader(DodoTaskLoader):  # type: ignore[misc]
    """Rejects an empty argument, which doit cannot parse. doit constructs it before parsing."""

    def __init__(self) -> None:
        super().__init__()
        if "" in sys.argv[1:]:
            sys.exit("Error: An argument is empty. Is a variable in the command unset?")
