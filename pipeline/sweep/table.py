"""The comparison in the terminal."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from rich.console import Console
from rich.table import Table

from inforsi.pipeline.core.terminal_text import escape_control_characters
from inforsi.pipeline.sweep import text
from inforsi.pipeline.sweep.comparison import Comparison

# Wider than any table, so that rich never truncates a name or a score.
CONSOLE_WIDTH = 1000


def print_comparison(comparison: Comparison, page_path: Path) -> None:
    print()
    _print_table(text.ROW_HEADERS, map(text.format_row, comparison.rows))
    if text.has_multiple_seeds(comparison):
        print(f"\n{text.GROUP_TITLE}")
        _print_table(text.GROUP_HEADERS, map(text.format_group, comparison.groups))
    if page_path.is_relative_to(Path.cwd()):
        page_path = page_path.relative_to(Path.cwd())
    notes = "\n".join(["", *text.list_notes(comparison), f"Page: {page_path}"])
    print(escape_control_characters(notes), flush=True)
    stop_reasons = text.list_stop_reasons(comparison)
    last_lines = "\n".join([*stop_reasons, text.format_progress(comparison)])
    print(escape_control_characters(last_lines), file=sys.stderr if stop_reasons else sys.stdout)


def _print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, pad_edge=False)
    for index, header in enumerate(headers):
        table.add_column(header, justify="right" if index > 1 else "left")
    for row in rows:
        table.add_row(*map(escape_control_characters, row))
    Console(width=CONSOLE_WIDTH, markup=False, emoji=False, highlight=False).print(table)
