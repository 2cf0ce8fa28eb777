"""Formatting a query result as a table, CSV or JSON."""

import csv
import io
import re
import textwrap

from pydantic_core import to_json

from inforsi.pipeline.core.terminal_text import escape_control_characters, to_single_line
from inforsi.pipeline.reporting.spreadsheet import escape_cell
from inforsi.pipeline.reporting.sql.query import QueryResult
from inforsi.pipeline.reporting.sql.views import VIEWS

MAX_CELL_WIDTH = 60


def format_json(result: QueryResult) -> str:
    columns, rows = result
    return _serialize_json([dict(zip(columns, row, strict=True)) for row in rows], indent=2) + "\n"


def format_csv(result: QueryResult) -> str:
    columns, rows = result
    buffer = io.StringIO()
    cells = ([escape_cell(_format_cell(value)) for value in row] for row in [columns, *rows])
    csv.writer(buffer, lineterminator="\n").writerows(cells)
    return buffer.getvalue()


def format_table(result: QueryResult) -> str:
    """Format one line per row. All columns but the last are truncated to MAX_CELL_WIDTH."""
    from rich.cells import cell_len, set_cell_size

    columns, rows = result
    cells = [[to_single_line(_format_cell(value)) for value in row] for row in [columns, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    widths = [min(width, MAX_CELL_WIDTH) for width in widths]
    cells.insert(1, ["-" * width for width in widths])

    def fit_cell(text: str, width: int) -> str:
        if cell_len(text) > width:
            return set_cell_size(text, width - 1) + "…"
        return set_cell_size(text, width)

    lines = ("  ".join([*map(fit_cell, row[:-1], widths), row[-1]]).rstrip() for row in cells)
    return "".join(f"{line}\n" for line in lines)


def format_view_list() -> str:
    columns_by_title = {
        f"{view.name}: {view.description}": ", ".join(view.columns) for view in VIEWS
    }
    columns_by_title["records: The ledger itself, with materials and replies"] = (
        "seq, kind, key, duty, body"
    )
    return "".join(
        f"{title}\n{textwrap.indent(textwrap.fill(columns, 76), '    ')}\n"
        for title, columns in columns_by_title.items()
    )


def _format_cell(value: object) -> str:
    if value is None:
        return ""
    return _serialize_json(value) if isinstance(value, bool | list | dict) else str(value)


def _serialize_json(value: object, indent: int | None = None) -> str:
    text = to_json(value, indent=indent, inf_nan_mode="null", bytes_mode="hex", fallback=str)
    # JSON requires escapes only below U+0020, but terminals also act on C1 and bidi controls.
    return re.sub(r"[^\x00-\x7e]", _escape_json_control, text.decode())


def _escape_json_control(match: re.Match[str]) -> str:
    character = match[0]
    return (
        character
        if escape_control_characters(character) == character
        else f"\\u{ord(character):04x}"
    )
