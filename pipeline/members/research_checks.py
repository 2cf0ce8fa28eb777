"""Validation of a researcher's submission beyond its schema."""

from collections.abc import Collection, Iterable

from inforsi.ledger.submissions import (
    Analysis,
    Claim,
    Discussion,
    FrozenModel,
    Metric,
    Proposal,
    Proposals,
    Reviews,
)
from inforsi.pipeline.core import ids
from inforsi.pipeline.evaluation.metrics import ANSWER_PATH, MAIN_PATH, SAFEGUARD_TRIGGERS
from inforsi.pipeline.members.call import Call
from inforsi.pipeline.members.errors import ToolCallError


def check_research(call: Call, content: FrozenModel) -> None:
    match content:
        case Discussion():
            _check_discussion(call, content)
        case Claim():
            _check_claim(call, content)
        case Proposals():
            _check_proposals(call, content)
        case Reviews():
            _check_reviews(call, content)
        case Analysis():
            _check_analysis(call, content)


def check_allowed(values: Iterable[str], allowed: Collection[str], description: str) -> None:
    for value in values:
        if value not in allowed:
            raise ToolCallError(
                f"{value} is not one of {description}: {', '.join(allowed) or 'there are none'}."
            )


def _check_distinct(values: Iterable[str], description: str) -> None:
    seen = set()
    for value in values:
        if value in seen:
            raise ToolCallError(f"{value} cannot be used again among {description}.")
        seen.add(value)


def _check_discussion(call: Call, discussion: Discussion) -> None:
    member_entry_ids = [
        entry.id for entry in call.view.valid_entries if entry.author == call.step.member
    ]
    check_allowed(discussion.withdraw, member_entry_ids, "your valid entries")
    if set(discussion.withdraw) == set(member_entry_ids) and not discussion.entries:
        raise ToolCallError("You must keep at least one entry, or add a new one.")


def _check_claim(call: Call, claim: Claim) -> None:
    check_allowed(
        claim.choices, [entry.id for entry in call.view.valid_entries], "the valid entries"
    )
    _check_distinct(claim.choices, "your choices")
    if len(claim.choices) < (min_count := call.team.config.researchers):
        raise ToolCallError(f"Rank at least {min_count} entries.")


def _check_proposals(call: Call, submission: Proposals) -> None:
    config, view = call.team.config, call.view
    if len(submission.proposals) > config.proposal_limit:
        raise ToolCallError(f"The limit is {config.proposal_limit} proposals.")
    if not (submission.proposals or submission.diagnostics or submission.remark):
        raise ToolCallError("Propose something, or say in `remark` why nothing is worth a run.")
    if submission.diagnostics and not call.team.task.config.diagnostics:
        raise ToolCallError("This task has no diagnostic runs.")
    for proposal in submission.proposals:
        _check_proposal(proposal, config.factor_limit)
    for diagnostic in submission.diagnostics:
        _check_metrics(diagnostic.metrics)
    if submission.move:
        claimed_ids = view.get_entry_assignments(call.step.round).values()
        unclaimed_ids = [entry.id for entry in view.valid_entries if entry.id not in claimed_ids]
        check_allowed([submission.move.entry], unclaimed_ids, "the unclaimed entries")


def _check_proposal(proposal: Proposal, factor_limit: int) -> None:
    if len(proposal.factors) > factor_limit:
        raise ToolCallError(
            f"The limit is {factor_limit} factors. Merge those that belong together."
        )
    if proposal.predicted_low > proposal.predicted_high:
        raise ToolCallError("predicted_low is above predicted_high.")
    safeguards = (safeguard.name for safeguard in proposal.safeguards)
    _check_distinct([MAIN_PATH, *ids.get_factor_ids(proposal), *safeguards], "the answer paths")
    _check_metrics(proposal.metrics)


def _check_metrics(metrics: list[Metric]) -> None:
    metric_ids = (metric.id for metric in metrics)
    _check_distinct([ANSWER_PATH, SAFEGUARD_TRIGGERS, *metric_ids], "the keys of metrics.json")


def _check_reviews(call: Call, reviews: Reviews) -> None:
    expected_ids = [item.id for item in call.view.items_to_review]
    reviewed_ids = [review.id for review in reviews.reviews]
    if sorted(reviewed_ids) != sorted(expected_ids):
        raise ToolCallError(
            f"Review each of these once, and nothing else: {', '.join(expected_ids)}."
        )
    item_types = {
        item.id: type(item.content) for item in call.view.get_round(call.step.round).items
    }
    for review in reviews.reviews:
        same_type_ids = [
            id
            for id, item_type in item_types.items()
            if item_type is item_types[review.id] and id != review.id
        ]
        duplicate_ids = [review.duplicate_of] if review.duplicate_of else []
        check_allowed(duplicate_ids, same_type_ids, f"the items that {review.id} could duplicate")


def _check_analysis(call: Call, analysis: Analysis) -> None:
    view = call.view
    for finding in analysis.findings:
        for run_id in finding.runs:
            if not view.get_run(run_id):
                round_results = (
                    view.get_run(version) for version in view.get_versions(call.step.round)
                )
                run_ids = ", ".join(result.run for result in round_results if result)
                raise ToolCallError(f"There is no run {run_id}. This round's runs are {run_ids}.")
    run_protocol_ids = [
        result.protocol.id
        for result in view.get_round(call.step.round).protocol_results
        if result.result
    ]
    check_allowed(
        (objection.protocol for objection in analysis.voids),
        run_protocol_ids,
        "the protocols run this round",
    )
