"""Writing the report on demand, outside the process that runs the study."""

import os
import secrets
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

from inforsi.ledger import Ledger
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.reporting.atomic_write import write_atomically
from inforsi.pipeline.reporting.report.file import REPORT_FILENAME, is_replaceable
from inforsi.pipeline.reporting.report.page import render_page
from inforsi.pipeline.reporting.report.pictures import PICTURE_DIRECTORY, PictureCache
from inforsi.pipeline.reporting.status import require_started
from inforsi.pipeline.sandbox import Sandbox


def write_report(
    ledger: Ledger,
    output_path: Path | None,
    warn: Callable[[str], None],
    get_sandbox: Callable[[], Sandbox],
    *,
    full: bool = False,
) -> Path:
    """Write the report and return its path. With `output_path`, the study is not modified."""
    require_started(ledger)
    if output_path and output_path.suffix.lower() not in (".html", ".htm"):
        raise Stopped(f"{output_path} is not an HTML file name. Pass an --out that ends in .html.")
    if output_path and not is_replaceable(output_path):
        raise Stopped(f"{output_path} exists and is not an inforsi report. Pass a different --out.")
    if not output_path and not os.access(ledger.directory, os.W_OK):
        raise Stopped(f"{ledger.directory} is read-only. Write the report elsewhere with --out.")
    path = output_path or ledger.directory / REPORT_FILENAME
    with TemporaryDirectory(prefix="inforsi-") as temp_directory:
        # Only a running study's own process may write to its pictures directory.
        picture_directory = (
            Path(temp_directory)
            if output_path or ledger.running
            else ledger.directory / PICTURE_DIRECTORY
        )
        pictures = PictureCache(ledger.directory, picture_directory.resolve())
        try:
            _render_pictures(ledger, pictures, get_sandbox)
        except Stopped as error:
            warn(f"The report lacks a picture, as drawing one needs the study's sandbox. {error}")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(
            path.resolve(), render_page(ledger, pictures, full=full), secrets.token_hex(4)
        )
    return path


def _render_pictures(
    ledger: Ledger, pictures: PictureCache, get_sandbox: Callable[[], Sandbox]
) -> None:
    for artifact in pictures.find_missing_artifacts(ledger.history):
        job_name = ids.make_job_name(ledger.history.frozen.id, f"picture-{secrets.token_hex(4)}")
        pictures.render_picture(artifact, get_sandbox(), job_name, Event())
