from pathlib import Path

import click


@click.command()
@click.argument("directory", type=click.Path(path_type=Path))
@click.argument("query", required=False)
@click.option("--csv", "output_format", flag_value="csv", help="Print CSV instead of a table.")
@click.option("--json", "output_format", flag_value="json", help="Print a JSON list of objects.")
def query_study(directory: Path, query: str | None, output_format: str | None) -> None:
    """Answer one read-only SQL query about a study. Without a QUERY, list the views.

    \b
    inforsi sql studies/packing26-none "SELECT id, purpose, score FROM runs"
    """
    from inforsi.ledger import Ledger
    from inforsi.pipeline.reporting.sql import formats
    from inforsi.pipeline.reporting.sql.query import QueryExecutor

    with Ledger.open(directory) as snapshot:
        if query is None:
            text = formats.format_view_list()
        else:
            formatter = {"csv": formats.format_csv, "json": formats.format_json}.get(
                output_format or ""
            )
            text = (formatter or formats.format_table)(QueryExecutor(snapshot).execute_query(query))
    click.echo(text, nl=False)
