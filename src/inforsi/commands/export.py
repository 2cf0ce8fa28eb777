import shlex
from pathlib import Path

import click


@click.command()
@click.argument("directory", type=click.Path(path_type=Path))
@click.argument("output_directory", metavar="OUT", type=click.Path(file_okay=False, path_type=Path))
def export_study(directory: Path, output_directory: Path) -> None:
    """Write a study's best code, with its artifact, verdict, summary and git history."""
    from inforsi.ledger import Ledger
    from inforsi.pipeline.reporting.export.writer import write_export

    with Ledger.open(directory) as ledger:
        manifest = write_export(ledger, output_directory)
    click.echo(f"Exported run {manifest.run}, which scored {manifest.score}. To run it alone:")
    click.echo(f"  cd {shlex.quote(str(output_directory))} && {manifest.command}")
