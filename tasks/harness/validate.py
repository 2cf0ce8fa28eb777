"""The validator of a task that has only a score.py.

`score(answer)` returns a number, or a dict with "score" and additional metrics. It rejects an
answer with a `raise ValueError` or `assert` statement of its own, whose message members see.
Any other exception ends this process, so that only the user sees it.
"""

import argparse
import dis
import json
import math
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

TASK_DIRECTORY = Path(__file__).resolve().parent
to_json_value = import_module("harness-library").to_json_value


def parse_finite_float(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"The answer holds the non-finite number {text}.")
    return number


def is_raised_by_task(error: Exception) -> bool:
    """Return whether `error` comes from a `raise` or `assert` statement in the task's files.

    The ValueError of `float(label)` or `labels.index(label)` quotes data unintentionally.
    """
    traceback = error.__traceback__
    assert traceback
    while traceback.tb_next:
        traceback = traceback.tb_next
    code = traceback.tb_frame.f_code
    source_path = Path(code.co_filename).resolve()
    is_task_file = source_path.is_file() and source_path.is_relative_to(TASK_DIRECTORY)
    return is_task_file and dis.opname[code.co_code[traceback.tb_lasti]] == "RAISE_VARARGS"


def compute_verdict(solution_path: Path) -> dict[str, Any]:
    score = import_module("score").score
    try:
        answer = json.loads(
            solution_path.read_bytes(),
            parse_float=parse_finite_float,
            parse_constant=parse_finite_float,
        )
    except (ValueError, RecursionError) as error:
        return {"valid": False, "reason": f"The answer cannot be read as JSON: {error}"}
    try:
        result = score(answer)
    except (ValueError, AssertionError) as error:
        if not is_raised_by_task(error):
            raise
        return {"valid": False, "reason": str(error) or f"score.py raised {error!r}."}
    result = to_json_value(result)
    details = result if isinstance(result, dict) else {"score": result}
    value, private = details.pop("score", None), details.pop("private", {})
    if type(value) not in (int, float):
        raise TypeError(f"score.py gave {value!r:.200} as the score, which must be a number.")
    if not abs(value) <= sys.float_info.max:
        return {"valid": False, "reason": "score.py gave no finite number."}
    return {"valid": True, "score": float(value), "details": details, "private": private}


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--solution", type=Path, required=True)
    parser.add_argument("--verdict", type=Path, required=True)
    options = parser.parse_args()
    verdict_path = options.verdict.resolve()  # The scorer may change the working directory.
    verdict_path.write_text(json.dumps(compute_verdict(options.solution)))
