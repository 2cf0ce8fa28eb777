"""Recognizes a failure in an evaluator's metrics and artifacts.

Evaluators report a failure as a placeholder score, usually 0, plus a flag. Taken as a score, the
placeholder would beat any negative one.
"""

import math
import re
from collections.abc import Mapping
from typing import Any

from .verdicts import is_number  # noqa: TID251

_VALIDITY_FLAG = re.compile(r"valid|validity|is_valid|runs_successfully")
_SUCCESS_FLAG = re.compile(rf"{_VALIDITY_FLAG.pattern}|stage\d+_passed|compile_success")
_FAILURE_FLAG = re.compile(
    r"(stage\d+_)?(timeout|timed_out|failed)|crashed|invalid|(compile|compilation|runtime)_error"
)
_ERROR = re.compile(r"(stage\d+_)?(error|exception|(full_)?traceback)|failure_stage")
# The names below also accompany valid results, such as those with partial credit.
_DIAGNOSTIC = re.compile(r"errors|error_(message|msg|type)|\w+_errors?|(failure|invalid)_reason")
_OUTCOME_FLAG = re.compile(r"(stage\d+_)?success|ok|compiled|(is_)?feasible|\w+_valid")
_ERROR_FLAG = re.compile(r"\w+_error|error_occurred")
_STATUS = re.compile(
    r"(\w+_)?(error|exception|failed|failure|timeout|invalid|crashed)", re.IGNORECASE
)
_STDERR = re.compile(r"(stage\d+_)?stderr")


def find_failure(
    score: object, metrics: Mapping[str, Any], artifacts: Mapping[str, Any]
) -> str | None:
    """Return the reason if the evaluation failed. The arguments hold JSON values."""
    fields = [*metrics.items(), *artifacts.items()]
    failures = [(name, value) for name, value in fields if _is_failure(name, value, score)]
    if not any(_VALIDITY_FLAG.fullmatch(name) and value == 1 for name, value in fields):
        failures += [
            (name, value) for name, value in fields if _implies_failure(name, value, score)
        ]
    if not failures:
        return None
    for name, value in failures:
        if isinstance(value, str) and value and name not in ("failure_stage", "error_type"):
            return value
    name, value = failures[0]
    return f"The evaluator reports {name} = {value!r}."


def _is_failure(name: str, value: Any, score: Any) -> bool:
    if _SUCCESS_FLAG.fullmatch(name):
        return value in (0, "false", "False")
    if _FAILURE_FLAG.fullmatch(name):
        # Other numbers are counts or limits, such as a timeout in seconds.
        is_count = name.endswith(("failed", "invalid")) and is_number(value) and score != 0
        return value in (1, "true", "True") and not is_count
    if not _ERROR.fullmatch(name) or value is None:
        return False
    if is_number(value):
        # Beside a real score it is a measurement. OpenEvolve writes a lone 0.0 for a failure.
        is_finite = isinstance(value, int) or math.isfinite(value)
        return not is_finite or not is_number(score) or (score == 0 and value != 0)
    if value == "":
        # It is str() of an exception without a message, or else means "no error".
        return not is_number(score) or score == 0
    return bool(value)


def _implies_failure(name: str, value: Any, score: Any) -> bool:
    """Return whether an ambiguous field accompanies a score that may be a placeholder."""
    if is_number(score) and score > 0:
        return False
    if _DIAGNOSTIC.fullmatch(name):
        if isinstance(value, list):
            return any(isinstance(item, str) for item in value)
        if isinstance(value, str):
            return bool(value)
    if name == "status":
        return isinstance(value, str) and bool(_STATUS.fullmatch(value))
    if is_number(score) and score < 0:
        return False
    if _STDERR.fullmatch(name):
        return bool(value)
    if name in ("correct", "passed"):
        return value is False  # A number is a count or an accuracy.
    if _ERROR_FLAG.fullmatch(name):
        return bool(value == 1)
    return bool(_OUTCOME_FLAG.fullmatch(name) and value == 0)
