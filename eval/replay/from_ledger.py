"""Conversion of a study's ledger to a recording."""

import json
from typing import Any

import inforsi
from inforsi import History, Ledger, records
from inforsi.eval.replay.comparison import extract_decision_fields
from inforsi.eval.replay.reconstruction import generate_code_calls, reconstruct_turn
from inforsi.eval.replay.recording import (
    METHOD_KEYS,
    Json,
    RecordedToolCall,
    Recording,
    Turn,
    parse_replay_label,
)


def build_recording(ledger: Ledger, about: str = "") -> Recording:
    """Include all of a finished study, or the complete rounds of an unfinished one."""
    history, is_finished = ledger.history, inforsi.status(ledger)["state"] == "finished"
    config = inforsi.get_stored_config(history)
    last_round = history.records[-1].round if is_finished else _find_last_complete_round(ledger)
    until = None if is_finished else f"round_{last_round or 'zero'}"
    included_records = [
        record for record in history.records if is_finished or record.round <= last_round
    ]
    duties = sorted(
        {
            (record.round, record.duty)
            for record in included_records
            if isinstance(record, records.CallStarted)
        }
    )
    default_label = "model-written" if config.uses_models else "catalogue"
    return Recording.model_validate(
        {
            "format": 1,
            "label": parse_replay_label(config.model.name) or default_label,
            "about": about,
            "config": config.model_dump(mode="json", include=set(METHOD_KEYS))
            | {"seed": history.frozen.seed, "until": until},
            "expected": {
                record.key: fields
                for record in included_records
                if (fields := extract_decision_fields(record))
            },
            "scores": {
                record.key: record.score
                for record in included_records
                if isinstance(record, records.RunResult) and record.score is not None
            },
            "duties": _read_steps(ledger, [duty for _, duty in duties]),
        }
    )


def _find_last_complete_round(ledger: Ledger) -> int:
    history = ledger.history
    if not history.get_last(records.Assignment):
        raise inforsi.Stopped(f"{ledger.directory} has not finished round zero: nothing to replay.")
    adoption_rounds = (adoption.round for adoption in history.get_all(records.Adoption))
    return max(
        (round_number for round_number in adoption_rounds if _is_analysed(history, round_number)),
        default=0,
    )


def _is_analysed(history: History, round_number: int) -> bool:
    stage = f"r{round_number}-{records.Phase.ANALYSE}"
    return bool(history.get(records.StageClosed, stage) or history.get_skip_reason(stage))


def _read_turns(ledger: Ledger, duty: str) -> list[Turn]:
    first_seq = ledger.history.get_conversation_start(duty)
    answers = [one for one in ledger.fetch_records(records.ToolAnswer, duty) if one.seq > first_seq]
    refused_calls = {(answer.turn, answer.index) for answer in answers if answer.refused}
    turns = []
    for reply in ledger.fetch_records(records.Reply, duty):
        if reply.seq < first_seq:
            continue
        message: Json = reply.message
        calls = [
            RecordedToolCall(
                tool=call["function"]["name"],
                arguments=_parse_arguments(call["function"]["arguments"]),
                refused=(reply.turn, index) in refused_calls,
            )
            for index, call in enumerate(message.get("tool_calls") or [])
        ]
        turns.append(Turn(text=message.get("content") or "", calls=calls))
    return turns


def _parse_arguments(arguments: str) -> Json | str:
    try:
        parsed: Any = json.loads(arguments)
        # NaN and overflowing numbers cannot be serialized as standard JSON.
        json.dumps(parsed, allow_nan=False)
    except ValueError:
        return arguments
    return parsed if isinstance(parsed, dict) else arguments


def _read_steps(ledger: Ledger, step_names: list[str]) -> dict[str, list[Turn]]:
    """Return the stored turns of each step, or else one that is built from its submission.

    The catalogue team stores no replies, and a migrated version's commits have none.
    """
    history, steps = ledger.history, {}
    with inforsi.copy_versions(ledger) as (repository, versions):
        # A version and the submission of its code are appended together.
        submitted_versions = {version.seq + 1: version for version in versions.values()}
        for name in step_names:
            steps[name] = turns = _read_turns(ledger, name)
            if not (submission := history.get(records.Submission, name)):
                continue
            version = submitted_versions.get(submission.seq)
            has_commits = any(call.tool == "commit" for turn in turns for call in turn.calls)
            if version and (not turns or (len(version.parts) > 1 and not has_commits)):
                runs = history.get_attempts(version.key)
                is_repair = runs and runs[0].purpose is records.Purpose.REPAIR
                start = versions[(runs[0].protocol if is_repair else version.parent) or ""]
                calls = generate_code_calls(repository, version, start)
                steps[name] = [reconstruct_turn(submission, calls)]
            elif not turns:
                steps[name] = [reconstruct_turn(submission)]
    return steps
