"""The recording model and its JSON file. docs/audit.md describes the format."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

import inforsi

Json = dict[str, Any]
Label = Literal["model-written", "catalogue", "hand-written"]

METHOD_KEYS = (
    *("task", "task_settings", "seed", "start_from", "until", "target", "advice", "language"),
    *("dev_entry", "toolbox", "researchers", "discussions", "runs", "batch_limit"),
    *("proposal_limit", "factor_limit", "confirm_runs", "evidence_share", "turn_limit"),
    "check_limit",
)
"""The config keys that a recording may set. Only the user sets output paths and endpoints."""

_BUNDLED_DIRECTORIES = (
    Path(__file__).with_name("fixtures"),
    Path(__file__).parents[1] / "recordings",
)
_MODEL_NAME_PATTERN = re.compile(r"replay:([a-z-]+):[0-9a-f]+")
_PREDECESSOR_ID_PATTERN = re.compile(r"^(researcher-\d+)-e(\d+)$")


class RecordingModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class RecordedToolCall(RecordingModel):
    tool: str
    arguments: Json | str
    """A string is sent verbatim, because a model may produce invalid JSON."""
    refused: bool = False


class Turn(RecordingModel):
    text: str = ""
    calls: list[RecordedToolCall] = []


class Recording(RecordingModel):
    format: Literal[1]
    label: Label
    about: str = ""
    config: Json
    expected: dict[str, Json] = {}
    """Maps a step's key to the fields that a replay must reproduce."""
    scores: dict[str, float] = {}
    round_zero: dict[str, list[Json]] = {}
    duties: dict[str, list[Turn]] = {}

    @model_validator(mode="after")
    def _validate_contents(self) -> Self:
        if unknown_keys := sorted(self.config.keys() - set(METHOD_KEYS)):
            raise ValueError(f"config.{unknown_keys[0]} is not a key that a recording may set")
        if not isinstance(self.config.get("task"), str):
            raise ValueError("config.task is required")
        if not (self.round_zero or self.duties):
            raise ValueError("neither `round_zero` nor `duties` is set")
        for member, submissions in self.round_zero.items():
            if len(submissions) < 2:
                raise ValueError(f"round_zero.{member} requires at least a draft and a claim")
        return self

    def get_turns_by_duty(self) -> dict[str, list[Turn]]:
        """Merge `round_zero` and `duties`."""
        turns = {}
        for member, submissions in self.round_zero.items():
            discussions = (f"discussion{number}" for number in range(1, len(submissions) - 1))
            for stage, submission in zip(
                ("draft", *discussions, "claim"), submissions, strict=True
            ):
                tool_call = RecordedToolCall(
                    tool=f"submit_{stage.rstrip('0123456789')}",
                    arguments=_convert_submission(submission),
                )
                turns[f"r0-{stage}-{member}"] = [Turn(calls=[tool_call])]
        return turns | self.duties

    @property
    def model_name(self) -> str:
        """Stored in the replay's frozen config, where it permanently identifies the recording."""
        digest = hashlib.sha256(self.model_dump_json(exclude={"about"}).encode()).hexdigest()
        return f"replay:{self.label}:{digest[:12]}"

    def write_file(self, path: Path) -> None:
        text = json.dumps(self.model_dump(exclude_defaults=True), ensure_ascii=False, indent=1)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text + "\n")


def parse_replay_label(model_name: str | None) -> str | None:
    """Return the recording's label if `model_name` identifies a replay, else None."""
    match = _MODEL_NAME_PATTERN.fullmatch(model_name or "")
    return match[1] if match else None


def load_recording(source: str) -> Recording:
    """Load `source`, which is a file path or the name of a bundled recording."""
    bundled_paths = {
        path.stem: path
        for directory in _BUNDLED_DIRECTORIES
        for path in sorted(directory.glob("*.json"))
    }
    path = Path(source) if Path(source).is_file() else bundled_paths.get(source)
    if not path:
        raise inforsi.Stopped(
            f"{source} is not a study, a file or a bundled recording ({', '.join(bundled_paths)})."
        )
    try:
        values = json.loads(path.read_bytes())
    except ValueError as error:
        raise inforsi.Stopped(f"{path} is not JSON: {error}") from None
    return inforsi.validate_settings(Recording, values, f"The recording {path}")


def _convert_submission(submission: Json) -> Json:
    """Convert the predecessor's format. Malformed values are left for the study to reject."""
    converters = {
        "entries": _convert_entry,
        "choices": _convert_entry_id,
        "withdraw": _convert_entry_id,
    }
    return {
        key: [*map(converters[key], value)]
        if key in converters and isinstance(value, list)
        else value
        for key, value in submission.items()
    }


def _convert_entry(entry: Any) -> Any:
    if not isinstance(entry, dict) or entry.keys() != {"name", "startFrom", "whyWorth"}:
        return entry
    body = f"从哪里开始看：{entry['startFrom']}\n\n为什么值得走：{entry['whyWorth']}"
    return {"name": entry["name"], "body": body}


def _convert_entry_id(entry_id: Any) -> Any:
    return (
        _PREDECESSOR_ID_PATTERN.sub(r"e-\1-\2", entry_id) if isinstance(entry_id, str) else entry_id
    )
