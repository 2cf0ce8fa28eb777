"""`inforsi judge`"""

import json
from typing import Any, BinaryIO

import click

from inforsi.commands.task import add_task_check_options


@click.command()
@click.argument("task")
@click.argument("file", type=click.File("rb"))
@add_task_check_options
def validate_solution(task: str, file: BinaryIO, **options: Any) -> None:
    """Print the verdict on a solution FILE as JSON.

    TASK is a bundled name, such as packing26, or a folder. The exit status is 0 whenever there
    is a verdict, valid or not.
    """
    from inforsi.pipeline.runner.task_check import get_verdict_fields, open_task_checker
    from inforsi.pipeline.sandbox.supervisor import MAX_OUTPUT_BYTES

    artifact = file.read(MAX_OUTPUT_BYTES + 1)
    if len(artifact) > MAX_OUTPUT_BYTES:
        raise click.ClickException(f"FILE is larger than {MAX_OUTPUT_BYTES // 2**20} MB.")
    with open_task_checker(task, **options) as checker:
        click.echo(json.dumps(get_verdict_fields(checker.score_artifact(artifact)), indent=2))
