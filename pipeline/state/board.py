"""The researchers' published submissions. Only closing a stage publishes them."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import TypeVar

from inforsi.ledger import History
from inforsi.ledger.records import Assignment, Moved, Phase, StageClosed, StageOpened, Submission
from inforsi.ledger.submissions import (
    Analysis,
    Diagnostic,
    Discussion,
    Draft,
    FrozenModel,
    Proposal,
    Proposals,
    Review,
    Reviews,
)
from inforsi.pipeline.core import ids

S = TypeVar("S", bound=FrozenModel)


@dataclass(frozen=True)
class Entry:
    id: str
    author: str
    name: str
    body: str
    stage: str
    withdrawn_in: str | None = None


@dataclass(frozen=True)
class Item:
    """A proposal or a diagnostic."""

    id: str
    author: str
    content: Proposal | Diagnostic


def get_published(history: History, stage: str, content_type: type[S]) -> dict[str, S]:
    """Return the submissions of `stage` by member, in team order and not in arrival order."""
    if not history.get(StageClosed, stage):
        return {}
    members = history.get_required(StageOpened, stage).members
    submissions = {
        member: history.get(Submission, ids.make_step_id(stage, member)) for member in members
    }
    return {
        member: submission.content
        for member, submission in submissions.items()
        if submission and isinstance(submission.content, content_type)
    }


def get_entries(history: History) -> list[Entry]:
    """Return all published entries, including withdrawn ones."""
    entries: dict[str, Entry] = {}
    entry_counts: Counter[str] = Counter()
    for stage in history.get_in_round(StageClosed, 0):
        for author, content in get_published(history, stage.key, FrozenModel).items():
            if isinstance(content, Discussion):
                for id in content.withdraw:
                    entries[id] = replace(entries[id], withdrawn_in=stage.key)
            if isinstance(content, Draft | Discussion):
                for text in content.entries:
                    entry_counts[author] += 1
                    id = ids.make_entry_id(author, entry_counts[author])
                    entries[id] = Entry(id, author, text.name, text.body, stage.key)
    return list(entries.values())


def get_valid_entries(history: History) -> list[Entry]:
    return [entry for entry in get_entries(history) if not entry.withdrawn_in]


def get_proposals(history: History, round: int) -> dict[str, Proposals]:
    return get_published(history, ids.make_stage_id(round, Phase.PROPOSE), Proposals)


def get_items(history: History, round: int) -> list[Item]:
    items = []
    for author, submitted in get_proposals(history, round).items():
        for number, proposal in enumerate(submitted.proposals, 1):
            items.append(Item(ids.make_proposal_id(round, author, number), author, proposal))
        for number, diagnostic in enumerate(submitted.diagnostics, 1):
            items.append(Item(ids.make_diagnostic_id(round, author, number), author, diagnostic))
    return items


def get_reviews(history: History, round: int, item: str) -> dict[str, Review]:
    return {
        reviewer: review
        for reviewer, submission in get_published(
            history, ids.make_stage_id(round, Phase.REVIEW), Reviews
        ).items()
        for review in submission.reviews
        if review.id == item
    }


def get_analyses(history: History, round: int) -> dict[str, Analysis]:
    return get_published(history, ids.make_stage_id(round, Phase.ANALYSE), Analysis)


def get_entry_assignments(history: History, round: int) -> dict[str, str]:
    """Return each researcher's entry, after the moves published up to and including `round`."""
    if not (assignment := history.get_last(Assignment)):
        return {}
    assignments = dict(assignment.output.entries)
    for move in history.get_all(Moved):
        if move.round <= round:
            assignments[move.member] = move.entry
    return assignments
