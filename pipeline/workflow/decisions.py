"""Collect each rule's inputs from the ledger, and build the record of its decision."""

from inforsi.ledger import History
from inforsi.ledger.records import End, FinalRunPlan, Phase, Record, RunResult, Selection
from inforsi.ledger.submissions import Claim
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.settings import Config
from inforsi.pipeline.state import board, budget, lineage
from inforsi.pipeline.state.objective import ScoredVersion
from inforsi.pipeline.workflow import steps
from inforsi.pipeline.workflow.rules.adoption import AdoptionRule
from inforsi.pipeline.workflow.rules.allocation import AllocationRule
from inforsi.pipeline.workflow.rules.assignment import AssignmentRule
from inforsi.pipeline.workflow.rules.final_runs import FinalRunsRule
from inforsi.pipeline.workflow.rules.selection import ReviewedItem, SelectionRule


def make_decision(history: History, config: Config, step: steps.Step) -> Record:
    """Return the record that completes a decision step."""
    key, round, seed = step.name, step.round, history.frozen.seed
    match step:
        case steps.Assign():
            return _build_assignment_rule(history).build_record(key, round)
        case steps.Select():
            return _build_selection_rule(history, config, round).build_record(key, round, seed)
        case steps.AllocateRuns():
            return _build_allocation_rule(history, config, round).build_record(key, round)
        case steps.Adopt():
            return _build_adoption_rule(history, round).build_record(key, round)
        case steps.PlanFinalRuns():
            return _build_final_runs_rule(history, config, round, step.reason).build_record(
                key, round, seed
            )
        case steps.Conclude():
            return End(key=key, round=round, reason=history.get_all(FinalRunPlan)[-1].output.reason)
    raise TypeError(f"{step.name} is not a decision step")


def _build_assignment_rule(history: History) -> AssignmentRule:
    claims = board.get_published(history, ids.make_stage_id(0, Phase.CLAIM), Claim)
    return AssignmentRule(
        entries=tuple(entry.id for entry in board.get_valid_entries(history)),
        choices={member: tuple(claim.choices) for member, claim in claims.items()},
    )


def _build_selection_rule(history: History, config: Config, round: int) -> SelectionRule:
    entry_assignments = board.get_entry_assignments(history, round)
    items = []
    for item in board.get_items(history, round):
        reviews = board.get_reviews(history, round, item.id).values()
        items.append(
            ReviewedItem(
                id=item.id,
                author=item.author,
                entry=entry_assignments[item.author],
                item=item.content,
                scores=tuple(review.score for review in reviews),
                duplicates=tuple(review.duplicate_of for review in reviews if review.duplicate_of),
            )
        )
    return SelectionRule(
        round=round,
        items=tuple(items),
        batch_limit=config.batch_limit,
        remaining_runs=budget.count_remaining_runs(history, config),
        last_selected={
            protocol.author: selection.round
            for selection in history.get_all(Selection)
            for protocol in selection.output.protocols
        },
    )


def _get_scored_candidates(history: History, round: int) -> tuple[ScoredVersion, ...]:
    results = [
        lineage.get_candidate_result(history, protocol.id)
        for protocol in lineage.get_protocols(history, round)
    ]
    return lineage.get_scored_versions(history, results)


def _get_scored_baseline(history: History, round: int) -> ScoredVersion:
    return lineage.get_scored_versions(history, [lineage.get_round_baseline(history, round)])[0]


def _build_allocation_rule(history: History, config: Config, round: int) -> AllocationRule:
    return AllocationRule(
        goal=lineage.get_objective(history),
        baseline=_get_scored_baseline(history, round).score,
        candidates=_get_scored_candidates(history, round),
        factors={
            protocol.id: ids.get_cell_factor_ids(protocol.proposal)
            for protocol in lineage.get_protocols(history, round)
        },
        has_experiments=bool(history.get_in_round(Selection, round)[0].output.experiments),
        affordable=budget.count_evidence_runs(history, config),
    )


def _build_adoption_rule(history: History, round: int) -> AdoptionRule:
    cells: list[RunResult | None] = [
        cell
        for protocol in lineage.get_protocols(history, round)
        for cell in lineage.get_cell_results(history, protocol).values()
    ]
    return AdoptionRule(
        goal=lineage.get_objective(history),
        prefer_simpler=bool(history.frozen.task["prefer_simpler"]),
        baseline=_get_scored_baseline(history, round),
        candidates=_get_scored_candidates(history, round),
        cells=lineage.get_scored_versions(history, cells),
    )


def _build_final_runs_rule(
    history: History, config: Config, round: int, reason: str
) -> FinalRunsRule:
    best = lineage.get_round_baseline(history, round + 1)
    replaced, missing_cells = None, list[str]()
    if protocol_id := lineage.get_registration(history, best).protocol:
        protocol = lineage.get_protocol(history, protocol_id)
        replaced = lineage.get_parent_run(history, best.key).key
        cells = lineage.get_cell_results(history, protocol)
        missing_cells = [
            factor for factor in ids.get_cell_factor_ids(protocol.proposal) if factor not in cells
        ]
    return FinalRunsRule(
        reason=reason,
        best=best.key,
        replaced=replaced,
        confirm_runs=config.confirm_runs,
        factors_without_cells=tuple(missing_cells),
    )
