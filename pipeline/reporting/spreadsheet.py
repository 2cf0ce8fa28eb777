"""Escaping the cells of CSV and TSV output."""

import re

from inforsi.pipeline.core.terminal_text import escape_control_characters

# Spreadsheets may skip leading whitespace, and some accept the full-width forms of = + - @.
_FORMULA_START = re.compile(r"[\s\ufeff]*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-](inf|(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?)", re.ASCII)


def escape_cell(text: str) -> str:
    """Escape control characters, and prefix `'` to what a spreadsheet would run as a formula."""
    text = escape_control_characters(text)
    is_formula = _FORMULA_START.match(text) and not _SIGNED_NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
