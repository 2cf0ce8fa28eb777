"""The report file's header line, which identifies a report and shows whether it is current."""

import re
from pathlib import Path

from inforsi.ledger import Ledger
from inforsi.pipeline.reporting.report.pictures import PictureCache
from inforsi.pipeline.reporting.status import get_study_state

REPORT_FILENAME = "report.html"
_HEADER_PATTERN = re.compile(
    rb"<!doctype html><!-- \S+ \d+ (running|stopped|finished) \d+( \w+)? -->"
)


def format_header(ledger: Ledger, pictures: PictureCache, *, full: bool = False) -> str:
    """Return the page's first line, which identifies all inputs of the page."""
    history = ledger.history
    fields = (history.frozen.id, history.records[-1].seq, get_study_state(ledger)[0])
    variant = f"{len(pictures.find_missing_artifacts(history))} {'full' if full else 'default'}"
    return f"<!doctype html><!-- {' '.join(map(str, fields))} {variant} -->\n"


def is_replaceable(path: Path) -> bool:
    """Return whether `path` is absent, an empty file or a report."""
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as page:
        header = page.read(200)
    return not header or bool(_HEADER_PATTERN.match(header))


def is_current(path: Path, expected_header: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as page:
        return page.read(len(expected_header)) == expected_header.encode()
