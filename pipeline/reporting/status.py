"""A study's status as JSON data."""

from typing import Any

from inforsi.ledger import Ledger, LedgerError
from inforsi.ledger.records import Assignment, Frozen, RunRefunded, RunRegistered, RunResult, Stop
from inforsi.pipeline.core import ids
from inforsi.pipeline.state import budget, lineage
from inforsi.pipeline.state.ending import get_end_record
from inforsi.pipeline.state.protocol_results import (
    ProtocolResult,
    get_confirmation,
    get_protocol_results,
)
from inforsi.pipeline.state.resumed_config import get_stored_config
from inforsi.pipeline.workflow.scorer_errors import iterate_scorer_errors

Json = dict[str, Any]


def get_study_state(ledger: Ledger) -> tuple[str, str | None]:
    """Return `running`, `stopped` or `finished`, and the reason."""
    history = ledger.history
    if end := get_end_record(history):
        return "finished", end.reason
    if ledger.running:
        return "running", None
    if history.records and isinstance(last := history.records[-1], Stop):
        return "stopped", last.reason
    return "stopped", "Its process was killed. Run the same command to go on."


def require_started(ledger: Ledger) -> None:
    if not ledger.history.get_last(Frozen):
        reason = get_study_state(ledger)[1] or "It is being set up."
        raise LedgerError(f"The study in {ledger.directory} has not started. {reason}")


def status(ledger: Ledger) -> Json:
    """Return the object that `inforsi status --json` prints. Unknown values are None, not 0."""
    require_started(ledger)
    history, config = ledger.history, get_stored_config(ledger.history)
    state, reason = get_study_state(ledger)
    best, assignment = lineage.get_best_run(history), history.get_last(Assignment)
    confirmation_result, usage = get_confirmation(history), history.usage
    return {
        "id": history.frozen.id,
        "state": state,
        "reason": reason,
        "team": "models" if config.uses_models else "catalogue",
        "seed": history.frozen.seed,
        "metric": history.frozen.task["metric"],
        "direction": history.frozen.task["direction"],
        "record": history.frozen.task["record"],
        "baseline": lineage.get_score(history.get(RunResult, ids.BASELINE)),
        "best": lineage.get_score(best),
        "best_run": best.run if best else None,
        "confirmation": confirmation_result
        and {
            "verdict": confirmation_result.verdict,
            "differences": list(confirmation_result.differences),
        },
        "runs_used": budget.count_used_runs(history),
        "runs_budget": config.runs,
        "assignment": assignment.output.entries if assignment else None,
        "runs": [
            _serialize_run(run, history.get_result(run))
            for run in history.get_all(RunRegistered)
            if not history.get(RunRefunded, run.key)
        ],
        "protocols": [
            _serialize_protocol(protocol_result)
            for protocol_result in get_protocol_results(history)
        ],
        "usage": {
            "requests": usage.requests,
            "input_tokens": usage.input_tokens,
            "cached_tokens": usage.cached_tokens,
            "output_tokens": usage.output_tokens,
            "cost": usage.cost,
        },
    }


def _serialize_run(run: RunRegistered, result: RunResult | None) -> Json:
    return {
        "id": run.key,
        "round": run.round,
        "purpose": run.purpose.value,
        "protocol": run.protocol,
        "outcome": result.outcome.value if result else None,
        "score": result.score if result else None,
        "scorer_failed": any(iterate_scorer_errors(result)) if result else None,
        "wall_seconds": result.wall_seconds if result else None,
    }


def _serialize_protocol(protocol_result: ProtocolResult) -> Json:
    return {
        "id": protocol_result.protocol.id,
        "round": protocol_result.round,
        "title": protocol_result.protocol.proposal.title,
        "adopted": bool(protocol_result.adopted),
        "adopted_version": protocol_result.adopted,
        "voided": bool(protocol_result.voided),
        "gain": protocol_result.gain,
        "factors": [
            {
                "id": effect.id,
                "name": effect.factor.name,
                "effect": effect.effect,
                "reading": effect.classification,
                "unequal_cpu": effect.unequal_cpu,
            }
            for effect in protocol_result.effects
        ],
    }
