"""Detect a program that hard-codes its artifact's numbers instead of computing them."""

import array
import math
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from inforsi.tasks import Files

# Fewer numbers than this are ordinary constants or a small table.
MIN_NUMBER_COUNT = 12
MIN_MATCH_FRACTION = 0.5
MIN_DIGITS, MAX_DIGITS = 3, 6

_NUMBER = re.compile(rb"(?<![\w.])(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][-+]?\d{1,3})?")


def _parse_numbers(content: bytes) -> Iterator[tuple[float, int]]:
    """Yield each number's absolute value and its count of significant digits."""
    if b"\0" in content:
        for code in "df":
            values = array.array(code)
            values.frombytes(content[len(content) % values.itemsize :])
            yield from ((abs(value), MAX_DIGITS) for value in values if math.isfinite(value))
        return
    for match in _NUMBER.finditer(content):
        if math.isfinite(value := float(match[0])):
            yield value, min(len(match[1].replace(b".", b"").lstrip(b"0")), MAX_DIGITS)


def _format_rounded(value: float, digits: int) -> str:
    return f"{value:.{digits - 1}e}"


def _contains_fractions(expected: set[float], literals: list[tuple[float, int]]) -> bool:
    exact = {value for value, _ in literals}
    rounded = {_format_rounded(value, digits) for value, digits in literals if digits >= MIN_DIGITS}

    def match_constants(values: Iterable[float]) -> Iterator[float]:
        for value in values:
            forms = (_format_rounded(value, digits) for digits in range(MIN_DIGITS, MAX_DIGITS + 1))
            if value in exact:
                yield value
            elif form := next((form for form in forms if form in rounded), None):
                yield float(form)

    matches = list(match_constants(expected))
    # Estimate a large table's chance matches with scaled values that it cannot contain.
    chance_matches = list(match_constants(value * 0.9371 for value in expected))
    # An optimiser perturbs one constant into many values, so count distinct constants too.
    is_table = len(set(matches)) - len(set(chance_matches)) >= MIN_NUMBER_COUNT
    return is_table and len(matches) - len(chance_matches) >= MIN_MATCH_FRACTION * len(expected)


def _get_windows(numbers: list[float]) -> set[tuple[float, ...]]:
    """Return the sliding windows of `numbers`, except those with at most two distinct steps."""
    windows = zip(*(numbers[start:] for start in range(MIN_NUMBER_COUNT)), strict=False)
    return {window for window in windows if len({b - a for a, b in pairwise(window)}) > 2}


def _contains_integers(answer: list[float], literals: Iterable[tuple[float, int]]) -> bool:
    # All code contains small integers, so only their order can identify an answer.
    expected = _get_windows([value for value in answer if value.is_integer()])
    if len(expected) < MIN_NUMBER_COUNT:
        return False
    actual = _get_windows([value for value, _ in literals if value.is_integer()])
    return len(expected & actual) >= MIN_MATCH_FRACTION * len(expected)


def contains_answer(program: Files, artifact: bytes, baseline: Files) -> bool:
    """Return whether `program` stores `artifact`. Numbers in `baseline` are inputs, and exempt."""
    answer = [value for value, _ in _parse_numbers(artifact)]

    def parse_files(files: Files) -> Iterator[tuple[float, int]]:
        return (number for content in files.values() for number in _parse_numbers(content))

    changed = {path: data for path, data in program.items() if baseline.get(path) != data}
    literals = list(parse_files(changed))
    fractions = {value for value in answer if not value.is_integer()}
    # A baseline's data files can contain millions of numbers, so stream them.
    fractions.difference_update(value for value, _ in parse_files(baseline))
    if _contains_fractions(fractions, literals):
        return True
    return _contains_integers(answer, literals) and not _contains_integers(
        answer, parse_files(baseline)
    )
