import sys
from collections.abc import Sequence
from io import TextIOWrapper

import click

MULTIRUN_FLAGS = ("-m", "--multirun")
EXAMPLES = """\
  {0} study=packing26               a study, with no key and no cost
  {0} study=packing26 model=glm     by models, with ZAI_API_KEY set
  {0} task=FOLDER model=glm         your own task
  {0} -m study=packing26 seed=1,2   a study for each value, in parallel
  {0} study=packing26 sweep=seeds   a sweep from conf/sweep/"""


def run_study_or_sweep(arguments: Sequence[str]) -> int:
    """Run the study or sweep that `arguments` describe, and return the exit code."""
    if isinstance(sys.stdout, TextIOWrapper):
        # A character that the locale cannot encode must not abort the final status output.
        sys.stdout.reconfigure(errors="backslashreplace")
    if any(
        argument in MULTIRUN_FLAGS or argument.lstrip("+").startswith("sweep=")
        for argument in arguments
    ):
        from inforsi.pipeline.sweep.command import run_sweep

        return run_sweep([argument for argument in arguments if argument not in MULTIRUN_FLAGS])
    from inforsi.pipeline.config.compose import configure
    from inforsi.pipeline.runner.launch import launch_study

    return launch_study(configure(*arguments))


@click.command(
    context_settings={"ignore_unknown_options": True, "help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    epilog=f"\b\n{EXAMPLES.format('inforsi run')}",
)
@click.argument("arguments", nargs=-1, metavar="[-m] KEY=VALUE...")
def run_command(arguments: tuple[str, ...]) -> None:
    """Run a study or a sweep. The same command resumes it."""
    sys.exit(run_study_or_sweep(arguments))
