"""Checks of a program's changes against the task's edit rules."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from itertools import zip_longest
from pathlib import PurePosixPath

from inforsi.tasks.format.contract import (
    Files,
    find_changed_paths,
)

_BLOCK_START, _BLOCK_END = b"EVOLVE-BLOCK-START", b"EVOLVE-BLOCK-END"


def is_covered(path: str, patterns: Collection[str]) -> bool:
    """Return whether one of `patterns` matches `path` or one of its parent directories."""
    candidates = [path, *map(str, PurePosixPath(path).parents[:-1])]
    return any(fnmatchcase(candidate, pattern) for candidate in candidates for pattern in patterns)


def find_protected_change(baseline: Files, program: Files, patterns: Collection[str]) -> str | None:
    for path in find_changed_paths(baseline, program):
        if is_covered(path, patterns):
            remedy = "Restore it." if path in baseline else "Give your file another name."
            return f"{path} is protected and may not be added, changed or removed. {remedy}"
    return None


def find_change_outside_files(
    baseline: Files, program: Files, editable: Collection[str]
) -> str | None:
    for path in find_changed_paths(baseline, program):
        if not is_covered(path, editable):
            return f"{path} may not be added, changed or removed: only {', '.join(editable)} may."
    return None


def find_change_outside_blocks(baseline: Files, program: Files) -> str | None:
    for path, old_content in baseline.items():
        new_content = program.get(path, b"")
        if _BLOCK_START not in old_content or old_content == new_content:
            continue
        for old_line, new_line in zip_longest(
            _get_fixed_lines(path, old_content), _get_fixed_lines(path, new_content)
        ):
            if old_line != new_line:
                return (
                    f"{path} may change only between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END. "
                    "Outside them, the baseline has "
                    f"{_quote_line(old_line)} where yours has {_quote_line(new_line)}."
                )
    return None


def _get_fixed_lines(path: str, source: bytes) -> list[bytes]:
    """Return the lines outside the blocks, with the marker lines."""
    lines, is_editable = [], False
    for line in _split_significant_lines(path, source.removeprefix(b"\xef\xbb\xbf")):
        if not is_editable or _BLOCK_END in line:
            lines.append(line)
        if _BLOCK_START in line or _BLOCK_END in line:
            is_editable = line.rfind(_BLOCK_START) > line.rfind(_BLOCK_END)
    return lines


def _split_significant_lines(path: str, source: bytes) -> list[bytes]:
    """Ignore CRLF against LF and, only in Python, blank lines and trailing spaces."""
    if not path.endswith(".py"):
        return source.replace(b"\r\n", b"\n").removesuffix(b"\n").split(b"\n")
    return [line.rstrip() for line in source.splitlines() if line.strip()]


def _quote_line(line: bytes | None) -> str:
    return "nothing more" if line is None else repr(line.decode(errors="replace")[:200])
