"""Output that may contain text written by a model or a candidate program."""

from typing import TextIO

from inforsi.pipeline.core.terminal_text import escape_control_characters


def print_output(text: str, file: TextIO | None = None) -> None:
    """Print `text` to `file` (default: stdout) with control characters escaped, and flush."""
    print(escape_control_characters(text), file=file, flush=True)
