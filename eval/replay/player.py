"""Execution of a study against a loopback server that responds from a recording."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import inforsi
from inforsi import Config, Ledger, Stopped, records
from inforsi.eval.loopback import ModelServer, RawResponse, calling
from inforsi.eval.replay.comparison import ReplayComparison
from inforsi.eval.replay.recording import Json, Recording
from inforsi.eval.scripted import ParsedRequest

# Recorded replies ignore the material, so it need not be truncated or rejected for length.
CONTEXT_TOKENS = 1_000_000


@dataclass(frozen=True)
class ReplayResult:
    directory: Path
    divergences: list[str]
    """Empty if the study reproduced the complete recording."""
    score_changes: list[str]
    assignment: records.Assigned | None


class Player:
    """A responder that returns the recorded turn for each request, and HTTP 400 otherwise."""

    def __init__(self, recording: Recording) -> None:
        self._turns = recording.get_turns_by_duty()
        self.comparison = ReplayComparison(recording)

    def __call__(self, body: Json) -> Json | RawResponse:
        request, divergences = ParsedRequest.from_body(body), self.comparison.divergences
        turns = self._turns.get(request.duty, [])
        if not divergences and request.turn >= len(turns):
            divergences.append(
                f"{request.duty} requested turn {request.turn + 1}, which is not recorded."
            )
        if divergences:
            return RawResponse(
                400, {}, {"error": {"message": "The replay diverged from the recording."}}
            )
        turn = turns[request.turn]
        message = calling(*((call.tool, call.arguments) for call in turn.calls))
        return message | {"content": turn.text}

    @contextmanager
    def observe_study(self, study: Any) -> Iterator[None]:
        self.comparison.compare_records(
            [*study.history.records, *study.ledger.fetch_records(records.ToolAnswer)]
        )
        study.ledger.listeners.append(self.comparison.compare_records)
        yield


def replay_recording(
    recording: Recording, overrides: Sequence[str], stop_event: Event, observers: Sequence[Any] = ()
) -> ReplayResult:
    """Run or resume the replay. `overrides` take precedence over the recording's config."""
    player = Player(recording)
    with ModelServer(player) as server:
        config = _build_config(recording, overrides, server.base_url)
        directory = inforsi.get_study_directory(config)
        _check_output_directory(directory, recording)
        result = inforsi.run_study(
            directory, config, stop_event, [player.observe_study, *observers]
        )
    comparison = player.comparison
    if result.state == "interrupted":
        raise inforsi.Interrupted
    if result.state == "stopped" and not comparison.divergences:
        raise Stopped(result.reason)
    if not comparison.divergences and comparison.unreached and "until" not in config.typed:
        comparison.divergences.append(
            f"The study ended before {next(iter(comparison.unreached))}: {result.reason}"
        )
    with Ledger.open(directory) as ledger:
        assignment = ledger.history.get_last(records.Assignment)
    return ReplayResult(
        directory,
        comparison.divergences,
        comparison.score_changes,
        assignment.output if assignment else None,
    )


def _build_config(recording: Recording, overrides: Sequence[str], base_url: str) -> Config:
    overridden_keys = {
        override.lstrip("+~").partition("=")[0].partition(".")[0] for override in overrides
    }
    if forbidden_keys := overridden_keys & {"model", "members"}:
        raise Stopped(f"A replay uses recorded replies. Remove the {min(forbidden_keys)} override.")
    requested_config = inforsi.configure(
        *([] if "study" in overridden_keys else [f"task={recording.config['task']}"]),
        "model=compatible",
        f"model.name={recording.model_name}",
        f"model.base_url={base_url}",
        f"model.context_tokens={CONTEXT_TOKENS}",
        "max_tokens=null",
        *overrides,
    )
    recorded_config = {
        key: value for key, value in recording.config.items() if key not in overridden_keys
    }
    recorded_config.pop("task", None)
    values = requested_config.model_dump() | recorded_config | {"typed": requested_config.typed}
    return inforsi.validate_settings(Config, values, "The recording's config")


def _check_output_directory(directory: Path, recording: Recording) -> None:
    if not Ledger.exists(directory):
        return
    with Ledger.open(directory) as ledger:
        history = ledger.history
    if history.get_last(records.Frozen) and (
        inforsi.get_stored_config(history).model.name != recording.model_name
    ):
        raise Stopped(f"{directory} contains another study. Choose another name= or root=.")
