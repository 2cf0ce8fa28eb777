import json
from pathlib import Path

import click


@click.command()
@click.argument("directory", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print all of it, as JSON.")
def print_status(directory: Path, as_json: bool) -> None:
    """Say where a study stands, and what it is doing now."""
    from inforsi.ledger import Ledger
    from inforsi.pipeline.core.terminal_text import escape_control_characters
    from inforsi.pipeline.reporting.progress.activity import format_activity, get_activity
    from inforsi.pipeline.reporting.status import status
    from inforsi.pipeline.reporting.status_text import format_status
    from inforsi.pipeline.state.resumed_config import get_stored_config

    with Ledger.open(directory) as ledger:
        study_status, history = status(ledger), ledger.history
    now = (
        get_activity(history, get_stored_config(history))
        if study_status["state"] == "running"
        else None
    )
    if as_json:
        click.echo(json.dumps(study_status | {"now": now}, indent=2))
    else:
        lines = [format_status(study_status, directory), *(format_activity(now) if now else ())]
        click.echo(escape_control_characters("\n".join(lines)))
