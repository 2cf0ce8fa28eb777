"""Rendering the page. Template values are HTML-escaped, with control characters made visible."""

import json
from base64 import b64encode
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from inforsi.ledger import Ledger, records
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.formatting import (
    format_cost,
    format_count,
    format_duration,
    format_gain,
    format_score,
    truncate_middle,
)
from inforsi.pipeline.core.terminal_text import escape_control_characters
from inforsi.pipeline.reporting import messages
from inforsi.pipeline.reporting.progress.activity import get_activity
from inforsi.pipeline.reporting.report.chart import build_charts
from inforsi.pipeline.reporting.report.details import ProtocolDetails
from inforsi.pipeline.reporting.report.file import format_header
from inforsi.pipeline.reporting.report.pictures import PictureCache
from inforsi.pipeline.reporting.study_summary import StudySummary
from inforsi.pipeline.state import board

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
FILTERS = {
    "score": format_score,
    "gain": format_gain,
    "truncate_middle": truncate_middle,
    "cost": format_cost,
    "duration": format_duration,
    "quantity": format_count,
}


def render_page(ledger: Ledger, pictures: PictureCache, *, full: bool = False) -> Iterator[str]:
    summary = StudySummary(ledger, full=full)
    yield format_header(ledger, pictures, full=full)
    is_running = summary.state == "running"
    template = _get_environment().get_template("page.html")
    yield from template.generate(
        summary=summary,
        details=ProtocolDetails(ledger, summary, full=full),
        charts=build_charts(summary),
        pictures=pictures,
        activity=get_activity(summary.history, summary.config) if is_running else None,
    )


def compile_templates() -> None:
    for name in _get_environment().list_templates(["html"]):
        _get_environment().get_template(name)


@cache
def _get_environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
        finalize=_escape_value,
    )
    script = (TEMPLATE_DIRECTORY / "links.js").read_text(encoding="utf-8")
    environment.filters.update(
        FILTERS, excerpt=_truncate_end, json_value=_format_json_value, timestamp=_format_timestamp
    )
    environment.globals.update(
        style=Markup((TEMPLATE_DIRECTORY / "style.css").read_text(encoding="utf-8")),
        script=Markup(script),
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        board=board,
        ids=ids,
        records=records,
        messages=messages,
    )
    return environment


def _escape_value(value: object) -> object:
    return escape_control_characters(value.replace("\r\n", "\n")) if type(value) is str else value


def _truncate_end(text: str, max_characters: int) -> str:
    """Return the start of a text that appears in full elsewhere on the page."""
    return text if len(text) <= max_characters else f"{text[:max_characters].rstrip()}…"


def _format_json_value(value: object) -> str:
    """Format one of a validator's details, which may be any JSON value."""
    if isinstance(value, float):
        return format_score(value)
    return truncate_middle(
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 2000
    )


def _format_timestamp(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp, UTC):%Y-%m-%d %H:%M} UTC"
