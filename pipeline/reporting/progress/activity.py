"""A running study's current activity, derived only from the ledger so any process can read it."""

import time
from collections.abc import Iterator

from inforsi.ledger import History
from inforsi.ledger.records import (
    Adoption,
    CallStarted,
    FinalRunPlan,
    Frozen,
    Phase,
    RunResult,
    RunStarted,
    StageClosed,
    StageOpened,
    Submission,
    Usage,
)
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.formatting import format_duration
from inforsi.pipeline.core.settings import Config
from inforsi.pipeline.reporting.status import Json
from inforsi.pipeline.state import lineage
from inforsi.pipeline.state.protocol_results import get_protocol_result

PHASE_LABELS = {
    Phase.DRAFT: "drafting entries",
    Phase.DISCUSSION: "discussing",
    Phase.CLAIM: "claiming entries",
    Phase.PROPOSE: "proposing",
    Phase.REVIEW: "reviewing",
    Phase.IMPLEMENT: "implementing",
    Phase.REPAIR: "repairing",
    Phase.DIAGNOSE: "coding the diagnostics",
    Phase.ANALYSE: "analysing",
}


def get_activity(history: History, config: Config) -> Json:
    """Return the `now` field of `inforsi status --json`."""
    now, stage = time.time(), history.get_last(StageOpened)
    is_open = stage and not history.get(StageClosed, stage.key)
    return {
        "stage": _describe_stage(history, config),
        "calls": [
            {
                "member": call.member,
                "step": call.duty,
                "doing": _describe_call(call),
                "turn": len(history.get_for_step(Usage, call.duty)) + 1,
                "seconds": round(now - call.at, 1),
            }
            for call in sorted(history.get_pending_calls(), key=lambda call: call.duty)
        ],
        "submitted": [
            member
            for member in (stage.members if stage and is_open else ())
            if stage and history.get(Submission, ids.make_step_id(stage.key, member))
        ],
        "runs": [
            {
                "id": run.key,
                "purpose": run.purpose.value,
                "seconds": round(now - (history.get(RunStarted, run.key) or run).at, 1),
                "limit_seconds": get_time_limit(history),
            }
            for run in history.get_pending_runs()
        ],
    }


def _describe_call(call: CallStarted) -> str:
    if call.phase in (Phase.IMPLEMENT, Phase.REPAIR):
        return f"{PHASE_LABELS[call.phase]} {call.duty.partition('-')[0]}"
    return PHASE_LABELS[call.phase]


def find_pending_best(history: History) -> RunResult | None:
    """Return the best candidate result that beats the baseline in the undecided round."""
    round, objective = len(history.get_all(Adoption)) + 1, lineage.get_objective(history)
    protocol_results = (
        get_protocol_result(history, protocol) for protocol in lineage.get_protocols(history, round)
    )
    improvements = [
        result for result in protocol_results if (result.gain or 0) > objective.min_gain
    ]
    return max(improvements, key=lambda result: result.gain or 0).result if improvements else None


def get_time_limit(history: History) -> float:
    task: Json = history.frozen.task
    return float(task["limits"]["seconds"])


def _describe_stage(history: History, config: Config) -> str:
    if not history.get_last(Frozen):
        return describe_setup(config)
    stage, final_plan = history.get_last(StageOpened), history.get_last(FinalRunPlan)
    if final_plan and (not stage or final_plan.seq > stage.seq):
        return "Closing runs"
    if not stage:
        return "Running the baseline"
    if not history.get(StageClosed, stage.key):
        return f"Round {stage.round}: {PHASE_LABELS[stage.phase]}"
    precedes_runs = stage.phase in (Phase.PROPOSE, Phase.REVIEW)
    return f"Round {stage.round}{': coding and running' * precedes_runs}"


def describe_setup(config: Config) -> str:
    if config.sandbox.kind == "docker":
        return "Building the task's image, which can take minutes the first time"
    return "Setting up"


def format_activity(activity: Json) -> Iterator[str]:
    yield f"Now: {activity['stage']}"
    for call in activity["calls"]:
        yield f"  {call['member']}: {format_call(call)}, for {format_duration(call['seconds'])}"
    for member in activity["submitted"]:
        yield f"  {member}: submitted"
    for run in activity["runs"]:
        yield f"  run {run['id']}: {format_run_time(run)}"


def format_call(call: Json) -> str:
    return f"{call['doing']}, turn {call['turn']}"


def format_run_time(run: Json) -> str:
    return f"{run['seconds']:.0f} of {run['limit_seconds']:g} s"
