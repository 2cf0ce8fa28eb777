"""`inforsi task`"""

import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from inforsi.pipeline.core.terminal_text import escape_control_characters

if TYPE_CHECKING:
    from inforsi.pipeline.runner.task_check import CheckResult
    from inforsi.tasks import TaskConfig


def _parse_settings(_: click.Context, __: click.Parameter, pairs: list[str]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        key, _equals, value = pair.partition("=")
        try:
            settings[key] = json.loads(value)
        except ValueError:
            example = """n=30, sizes=[16,47] or 'mode="fast"'"""
            raise click.BadParameter(f"{pair!r} is not KEY=JSON, like {example}.") from None
    return settings


def add_task_check_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the click options that supply the keyword arguments of `open_task_checker`."""
    options = (
        click.option(
            "--sandbox",
            "kind",
            type=click.Choice(["local", "docker"], case_sensitive=False),
            default="local",
            show_default=True,
            help="Where the task's code runs.",
        ),
        click.option("--base-image", help="For Docker, as a study's sandbox.base_image."),
        click.option("--build-network", help="For Docker, as a study's sandbox.build_network."),
        click.option(
            "--set",
            "settings",
            metavar="KEY=JSON",
            multiple=True,
            callback=_parse_settings,
            help="Change one of the task's settings.",
        ),
    )
    for option in reversed(options):
        function = option(function)
    return function


@click.group()
def manage_tasks() -> None:
    """Write, import and check a task of your own."""


@manage_tasks.command("new")
@click.argument("directory", metavar="FOLDER", type=click.Path(path_type=Path))
def create_task(directory: Path) -> None:
    """Write a small working task into FOLDER, to be edited into yours."""
    from inforsi.tasks.format.writing import write_template_task

    _print_line(f"Wrote {', '.join(write_template_task(directory))} in {directory}.")
    _print_line(f"Edit them, then: inforsi task check {_quote_task_argument(directory)}")


@manage_tasks.command("import")
@click.argument("source", type=click.Path(path_type=Path))
@click.argument("directory", metavar="FOLDER", type=click.Path(path_type=Path))
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The example's config file, where it has several.",
)
@click.option(
    "--in-process",
    is_flag=True,
    help="Run the candidate in the evaluator's process, where it can change its own score.",
)
def import_example(source: Path, directory: Path, config: Path | None, in_process: bool) -> None:
    """Make a task in FOLDER from a problem pack, or an OpenEvolve or ShinkaEvolve example."""
    from inforsi.tasks.importers import import_task

    for note in import_task(source, directory, config, in_process):
        _print_line(f"Note: {note}")
    _print_line(f"Imported {source}. Next: inforsi task check {_quote_task_argument(directory)}")


@manage_tasks.command("check")
@click.argument("task")
@click.option("--json", "as_json", is_flag=True, help="Print the verdict as JSON.")
@add_task_check_options
def check_task(task: str, as_json: bool, **options: Any) -> None:
    """Run and score the baseline of TASK, a folder or a bundled name.

    The exit status is 1 unless the baseline is valid.
    """
    from inforsi.pipeline.runner.task_check import get_verdict_fields, open_task_checker
    from inforsi.tasks.format.omissions import format_omission_notice

    with open_task_checker(task, **options) as checker:
        if notice := format_omission_notice(checker.task.omitted_files):
            click.echo(escape_control_characters(notice), err=True)
        result = checker.check_program(checker.task.baseline)
        task_config = checker.task.config
    if as_json:
        run = {"isolated": task_config.isolated, "wall-seconds": result.seconds}
        log = {} if result.verdict.valid else {"log": result.log}
        click.echo(json.dumps(get_verdict_fields(result.verdict) | run | log, indent=2))
    else:
        _print_baseline_result(result, task_config)
        if result.verdict.valid:
            _print_line(f"Start a study: inforsi run task={shlex.quote(task)} model=openai")
    sys.exit(0 if result.verdict.valid else 1)


def _print_baseline_result(result: "CheckResult", task_config: "TaskConfig") -> None:
    verdict = result.verdict
    if verdict.valid:
        _print_line(f"The baseline of {task_config.name} is valid.")
        _print_line(f"  {task_config.metric}: {verdict.score} (to {task_config.direction})")
        if result.seconds is not None:
            _print_line(f"  seconds: {result.seconds:.2f} of {task_config.limits.seconds:g}")
    else:
        _print_line(f"The baseline of {task_config.name} has no score. {verdict.reason}")
    for name, value in verdict.details.items():
        _print_line(f"  {name}: {value}")
    for name, value in verdict.private.items():
        _print_line(f"  {name} (private): {value}")
    if result.log and not verdict.valid:
        _print_line(result.log)
    if not task_config.isolated:
        _print_line(
            "Candidates share a process with the evaluator, so they can change their own score."
        )


def _quote_task_argument(directory: Path) -> str:
    from inforsi.tasks import is_bundled

    return shlex.quote(f"./{directory}" if is_bundled(str(directory)) else str(directory))


def _print_line(text: str) -> None:
    click.echo(escape_control_characters(text))
