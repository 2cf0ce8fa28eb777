"""Parsing the output files of a validator and of a diagnostic run."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    FiniteFloat,
    JsonValue,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from inforsi.tasks.format import layout
from inforsi.tasks.format.contract import ExperimentOutput, ScorerFailure, Verdict
from inforsi.tasks.format.layout import VERDICT
from inforsi.tasks.format.reading import format_validation_error

PROGRESS = f"{layout.ANSWERS}/progress.json"


class _VerdictFile(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, ser_json_inf_nan="null")

    valid: bool
    score: FiniteFloat | None = None
    reason: str | None = None
    details: dict[str, JsonValue] = {}
    private: dict[str, JsonValue] = {}
    repaired: str | None = None
    error: str | None = None

    @model_validator(mode="after")
    def _require_score(self) -> Self:
        if self.valid and self.score is None:
            raise ValueError("a valid artifact needs a score")
        return self


class _Progress(BaseModel):
    state: Literal["finished", "crashed", "timeout", "not_reached"]
    seconds: FiniteFloat | None = None


def read_verdict(output_directory: Path) -> Verdict:
    path = output_directory / VERDICT
    if not path.is_file():
        reason = f"The validator wrote no {VERDICT}."
        return Verdict(False, None, reason, failure=ScorerFailure(reason, is_scorer_bug=True))
    try:
        raw_verdict = _VerdictFile.model_validate_json(_normalize_json(path.read_bytes()))
    except (ValueError, RecursionError) as error:
        reason = f"The validator's {VERDICT} is malformed."
        cause = format_validation_error(error) if isinstance(error, ValidationError) else error
        failure = ScorerFailure(f"{reason} {cause}.", is_scorer_bug=False)
        return Verdict(False, None, reason, failure=failure)
    # The JSON round trip converts each non-finite number to null.
    verdict = _VerdictFile.model_validate_json(raw_verdict.model_dump_json())
    if verdict.error is not None:
        failure = ScorerFailure(verdict.error, is_scorer_bug=False)
        return Verdict(False, None, "The scorer failed.", private=verdict.private, failure=failure)
    if not verdict.valid:
        reason = verdict.reason or "The validator gave no reason."
        return Verdict(False, None, reason, verdict.details, verdict.private)
    return Verdict(
        True, verdict.score, verdict.reason, verdict.details, verdict.private, verdict.repaired
    )


def _normalize_json(content: bytes) -> bytes:
    """Rewrite the JSON that Python emits and pydantic rejects: long integers, lone surrogates."""

    def parse_integer(digits: str) -> int | str:
        return digits if len(digits) > sys.int_info.default_max_str_digits else int(digits)

    value = json.loads(content, parse_int=parse_integer)
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def read_experiments(
    output_directory: Path, experiments: Sequence[str], artifact: str
) -> list[ExperimentOutput]:
    path = output_directory / PROGRESS
    default_progress = _Progress(state="not_reached")
    progress: dict[str, _Progress] = {}
    if path.is_file():
        try:
            progress = TypeAdapter(dict[str, _Progress]).validate_json(path.read_bytes())
        except ValidationError:  # The experiments share the directory and can corrupt the file.
            default_progress = _Progress(state="crashed")
    return [
        ExperimentOutput(
            id=name,
            state=progress.get(name, default_progress).state,
            seconds=progress.get(name, default_progress).seconds,
            artifact=output_directory / layout.ANSWERS / name / artifact,
            metrics=output_directory / layout.ANSWERS / name / layout.METRICS,
        )
        for name in experiments
    ]
