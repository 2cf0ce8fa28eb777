"""The chain of baselines, and the runs of each protocol."""

from inforsi.ledger import History
from inforsi.ledger.records import (
    Adoption,
    CodeVersion,
    Outcome,
    Protocol,
    RunRegistered,
    RunResult,
    Selection,
)
from inforsi.pipeline.core import ids
from inforsi.pipeline.state.objective import Objective, ScoredVersion


def get_objective(history: History) -> Objective:
    task = history.frozen.task
    return Objective.model_validate({key: task[key] for key in Objective.model_fields})


def get_score(result: RunResult | None) -> float | None:
    """Return the score of a valid run, or None for any other outcome."""
    return result.score if result and result.outcome is Outcome.VALID else None


def get_round_baseline(history: History, round: int) -> RunResult:
    adoption = history.get_decision(Adoption, round - 1)
    return history.get_required(RunResult, adoption.output.baseline if adoption else ids.BASELINE)


def get_parent_run(history: History, version_name: str) -> RunResult:
    """Return the run of the baseline that a candidate, or a cell's candidate, was built on."""
    version = history.get_required(CodeVersion, version_name)
    assert version.parent
    if version.omitted_factor:
        return get_parent_run(history, version.parent)
    return history.get_required(RunResult, version.parent)


def get_best_run(history: History) -> RunResult | None:
    """Return the last adopted run, else the task's baseline if it has a score."""
    if get_score(history.get(RunResult, ids.BASELINE)) is None:
        return None
    return get_round_baseline(history, len(history.get_all(Adoption)) + 1)


def get_registration(history: History, result: RunResult) -> RunRegistered:
    return history.get_required(RunRegistered, result.run)


def get_protocols(history: History, round: int) -> tuple[Protocol, ...]:
    return (
        selection.output.protocols if (selection := history.get_decision(Selection, round)) else ()
    )


def get_protocol(history: History, id: str) -> Protocol:
    return next(
        protocol for protocol in history.get_selection(id).output.protocols if protocol.id == id
    )


def get_candidate_result(history: History, protocol: str) -> RunResult | None:
    """Return the repair's result, else the first run's; the first wins if only it has a score.

    Rescoring can make the first run valid after its repair has run.
    """
    first, repair = (
        history.get(RunResult, run_key) for run_key in (protocol, ids.make_repair_key(protocol))
    )
    return first if get_score(first) is not None and get_score(repair) is None else repair or first


def get_cell_results(history: History, protocol: Protocol) -> dict[str, RunResult]:
    return {
        factor: result
        for factor in ids.get_factor_ids(protocol.proposal)
        if (result := history.get(RunResult, ids.make_cell_key(protocol.id, factor)))
    }


def get_scored_versions(
    history: History, results: list[RunResult | None]
) -> tuple[ScoredVersion, ...]:
    return tuple(
        ScoredVersion(
            run_key=result.key,
            protocol=get_registration(history, result).protocol or "",
            score=score,
            size=history.get_required(CodeVersion, result.key).size,
        )
        for result in results
        if result and (score := get_score(result)) is not None
    )
