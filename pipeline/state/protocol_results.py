"""Compute gains, effects and confirmation from run results, never from a member's statements."""

from dataclasses import dataclass
from statistics import stdev
from typing import Literal

from inforsi.ledger import History
from inforsi.ledger.records import (
    Adoption,
    CodeVersion,
    FinalRunPlan,
    Protocol,
    RunResult,
    Submission,
)
from inforsi.ledger.submissions import Code, Factor, GiveUp, Proposal
from inforsi.pipeline.core import ids
from inforsi.pipeline.state import board, lineage
from inforsi.pipeline.state.lineage import get_score
from inforsi.pipeline.state.objective import Objective

# An effect is the difference of two noisy runs, and a few seeds estimate the noise poorly.
NOISE_DEVIATIONS = 3

Prediction = Literal["held", "too low", "too high"]
Verdict = Literal[
    "confirmed",
    "within seed noise",
    "no gain claimed",
    "failed on a fresh seed",
    "the earlier program failed",
]
Classification = Literal["helps", "hurts", "no effect", "within seed noise", "not measured"]


@dataclass(frozen=True)
class Confirmation:
    best: RunResult
    replaced: RunResult
    pairs: tuple[tuple[float | None, float | None], ...]
    """For each fresh seed, the scores of the best program and of the one it replaced."""
    differences: tuple[float | None, ...]
    verdict: Verdict
    deviation: float | None
    """The standard deviation of the best program's score across all its seeds."""


@dataclass(frozen=True)
class Effect:
    id: str
    factor: Factor
    cell: RunResult | None
    """The run without this factor. For a single factor that is the baseline."""
    effect: float | None
    classification: Classification
    unequal_cpu: bool
    """The two runs had similar wall time and different CPU time, as on a loaded machine."""


@dataclass(frozen=True)
class ProtocolResult:
    """The runs, effects and adoption of one protocol."""

    protocol: Protocol
    round: int
    baseline: RunResult
    runs: tuple[RunResult, ...]
    """The first run and any repair. The last is the protocol's result."""
    code: Code | None
    no_result_because: str | None
    gain: float | None
    prediction: Prediction | None
    effects: tuple[Effect, ...]
    adopted: str | None
    """The key of the adopted run, which may be a cell."""
    adopted_gain: float | None
    voided: dict[str, str]
    """Evidence that the code deviates from the protocol, by researcher."""

    @property
    def result(self) -> RunResult | None:
        return self.runs[-1] if self.runs else None


def get_confirmation(history: History) -> Confirmation | None:
    """Return the confirmation of the last gain, or None until all its runs have results."""
    plan, best = history.get_last(FinalRunPlan), lineage.get_best_run(history)
    if not (plan and best and plan.output.best == best.key and plan.output.seeds):
        return None
    replaced, objective = lineage.get_parent_run(history, best.key), lineage.get_objective(history)
    results = [
        [
            history.get(RunResult, ids.make_confirmation_key(run.key, number))
            for run in (best, replaced)
        ]
        for number in range(1, len(plan.output.seeds) + 1)
    ]
    if not all(map(all, results)):
        return None
    pairs = tuple((get_score(new), get_score(old)) for new, old in results)
    differences = tuple(_compute_gain(objective, new, old) for new, old in pairs)
    scores = [score for score in (best.score, *(new for new, _ in pairs)) if score is not None]
    verdict: Verdict = "confirmed"
    if any(new is None for new, _ in pairs):
        verdict = "failed on a fresh seed"
    elif (_compute_gain(objective, best.score, replaced.score) or 0) <= objective.min_gain:
        verdict = "no gain claimed"
    elif any(gain is not None and gain <= objective.min_gain for gain in differences):
        verdict = "within seed noise"
    elif None in differences:
        verdict = "the earlier program failed"
    deviation = stdev(scores) if len(scores) > 1 else None
    return Confirmation(best, replaced, pairs, differences, verdict, deviation)


def _compute_gain(
    objective: Objective, score: float | None, reference: float | None
) -> float | None:
    return None if score is None or reference is None else objective.compute_gain(score, reference)


def _classify_prediction(proposal: Proposal, score: float) -> Prediction:
    if score > proposal.predicted_high:
        return "too low"
    return "too high" if score < proposal.predicted_low else "held"


def _has_unequal_cpu(candidate: RunResult | None, cell: RunResult | None) -> bool:
    if not (candidate and cell):
        return False
    min_wall, max_wall = sorted((candidate.wall_seconds or 0, cell.wall_seconds or 0))
    min_cpu, max_cpu = sorted((candidate.cpu_seconds or 0, cell.cpu_seconds or 0))
    return min_wall > max(5, 0.9 * max_wall) and min_cpu < 0.8 * max_cpu


def _classify_effect(objective: Objective, effect: float | None, noise: float) -> Classification:
    if effect is None:
        return "not measured"
    if abs(effect) <= objective.min_gain:
        return "no effect"
    if abs(effect) <= noise:
        return "within seed noise"
    return "helps" if effect > 0 else "hurts"


def _compute_effects(
    history: History, protocol: Protocol, baseline: RunResult, confirmation: Confirmation | None
) -> tuple[Effect, ...]:
    objective, factor_ids = lineage.get_objective(history), ids.get_factor_ids(protocol.proposal)
    is_single_factor = not ids.get_cell_factor_ids(protocol.proposal)
    cells = (
        {factor_ids[0]: baseline}
        if is_single_factor
        else lineage.get_cell_results(history, protocol)
    )
    candidate = lineage.get_candidate_result(history, protocol.id)
    effects = []
    for id, factor in zip(factor_ids, protocol.proposal.factors, strict=True):
        cell = cells.get(id)
        effect = _compute_gain(objective, get_score(candidate), get_score(cell))
        noise = NOISE_DEVIATIONS * (confirmation.deviation or 0) if confirmation else 0
        if confirmation and is_single_factor:
            # A single factor's effect equals the gain, which the fresh seeds tested in pairs.
            noise = abs(effect or 0) if confirmation.verdict == "within seed noise" else 0
        classification = _classify_effect(objective, effect, noise)
        effects.append(
            Effect(id, factor, cell, effect, classification, _has_unequal_cpu(candidate, cell))
        )
    return tuple(effects)


def get_protocol_result(
    history: History, protocol: Protocol, confirmation: Confirmation | None = None
) -> ProtocolResult:
    """Return the result. If `confirmation` tested `protocol`, compare effects with seed noise."""
    round, proposal = history.get_selection(protocol.id).round, protocol.proposal
    objective = lineage.get_objective(history)
    if history.get(CodeVersion, protocol.id):
        baseline = lineage.get_parent_run(history, protocol.id)
    else:
        baseline = lineage.get_round_baseline(history, round)
    run_keys = (protocol.id, ids.make_repair_key(protocol.id))
    runs = tuple(result for key in run_keys if (result := history.get(RunResult, key)))
    if runs and runs[-1] is not lineage.get_candidate_result(history, protocol.id):
        runs = runs[::-1]
    score = get_score(runs[-1]) if runs else None
    submission = history.get(
        Submission, ids.make_coding_step_id(runs[-1].key if runs else protocol.id)
    )
    content = submission.content if submission else None
    adoption = history.get_decision(Adoption, round)
    adopted = adoption.output.run_key if adoption else None
    if adopted and history.get_attempts(adopted)[-1].protocol != protocol.id:
        adopted = None
    if confirmation and confirmation.best.key != adopted:
        confirmation = None
    return ProtocolResult(
        protocol=protocol,
        round=round,
        baseline=baseline,
        runs=runs,
        code=content if isinstance(content, Code) else None,
        no_result_because=(
            content.reason if isinstance(content, GiveUp) else history.get_skip_reason(protocol.id)
        ),
        gain=_compute_gain(objective, score, baseline.score),
        prediction=None if score is None else _classify_prediction(proposal, score),
        effects=_compute_effects(history, protocol, baseline, confirmation),
        adopted=adopted,
        adopted_gain=_compute_gain(
            objective, get_score(history.get(RunResult, adopted or "")), baseline.score
        ),
        voided={
            author: objection.evidence
            for author, analysis in board.get_analyses(history, round).items()
            for objection in analysis.voids
            if objection.protocol == protocol.id
        },
    )


def get_protocol_results(history: History) -> list[ProtocolResult]:
    """Return all results with the final runs applied. For the user, not for members."""
    confirmation = get_confirmation(history)
    return [
        get_protocol_result(history, protocol, confirmation)
        for round in range(1, len(history.get_all(Adoption)) + 2)
        for protocol in lineage.get_protocols(history, round)
    ]
