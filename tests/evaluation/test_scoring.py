import pytest

from inforsi.pipeline.evaluation.scoring import _has_programming_error


def format_traceback(exception_line):
    return f'Traceback (most recent call last):\n  File "a.py", line 1\n    f()\n{exception_line}'


@pytest.mark.parametrize(
    ("exception_line", "expected"),
    [
        ("NameError: name 'x' is not defined", True),
        ("KeyError: 'x'", False),
        (f"RuntimeError: The program failed: {format_traceback('NameError: x')}", False),
    ],
)
def test_traceback_quoted_in_a_message_is_not_a_scorer_bug(exception_line, expected):
    assert _has_programming_error(format_traceback(exception_line)) is expected
