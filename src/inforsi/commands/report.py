from pathlib import Path

import click


@click.command()
@click.argument("directory", type=click.Path(path_type=Path))
@click.option(
    "--out",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write this file instead of the study's own. Only an earlier report is replaced.",
)
@click.option(
    "--full",
    is_flag=True,
    help="Every diff, log and conversation, and private details, which may show held-out data.",
)
def generate_report(directory: Path, output_path: Path | None, full: bool) -> None:
    """Write a study's report.html, whether it is running, stopped or finished."""
    from inforsi.ledger import Ledger
    from inforsi.pipeline.core.terminal_text import escape_control_characters
    from inforsi.pipeline.reporting.report.writer import write_report
    from inforsi.pipeline.runner.backends import open_frozen_sandbox
    from inforsi.pipeline.state.resumed_config import get_stored_config

    with Ledger.open(directory) as ledger:
        path = write_report(
            ledger,
            output_path,
            lambda text: click.echo(escape_control_characters(text), err=True),
            lambda: open_frozen_sandbox(ledger.history, get_stored_config(ledger.history)),
            full=full,
        )
    click.echo(escape_control_characters(str(path)))
