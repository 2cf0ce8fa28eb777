"""Select the proposals and diagnostics that a round freezes."""

import random
from collections.abc import Sequence
from statistics import fmean

from inforsi.ledger.records import Experiment, Protocol, Selected, Selection
from inforsi.ledger.submissions import Diagnostic, FrozenModel, Proposal
from inforsi.pipeline.core import ids
from inforsi.pipeline.workflow.rules.rule import Rule

MAX_EXPERIMENTS = 3


class ReviewedItem(FrozenModel):
    id: str
    author: str
    entry: str
    item: Proposal | Diagnostic
    scores: tuple[int, ...]
    duplicates: tuple[str, ...]


class SelectionRule(Rule[Selected]):
    """Rank by mean score. The last of several picks goes to the least recently selected author."""

    name = "selectProposals"
    version = 1
    record = Selection

    round: int
    items: tuple[ReviewedItem, ...]
    batch_limit: int
    remaining_runs: int
    last_selected: dict[str, int]

    def compute_output(self, seed: int | None) -> Selected:
        shuffled = sorted(self.items, key=lambda item: item.id)
        random.Random(f"{seed}/{self.round}").shuffle(shuffled)
        ranked = sorted(shuffled, key=lambda item: -fmean(item.scores or [0]))
        proposals = self._select_items(
            [item for item in ranked if isinstance(item.item, Proposal)],
            min(self.batch_limit, self.remaining_runs),
            rotate_authors=True,
        )
        diagnostics = self._select_items(
            [item for item in ranked if isinstance(item.item, Diagnostic)],
            MAX_EXPERIMENTS,
            rotate_authors=False,
        )
        selected = proposals + diagnostics
        return Selected(
            protocols=tuple(
                Protocol(
                    id=ids.make_protocol_id(self.round, index),
                    proposal_id=item.id,
                    author=item.author,
                    entry=item.entry,
                    proposal=item.item,
                )
                for index, item in enumerate(proposals)
                if isinstance(item.item, Proposal)
            ),
            experiments=tuple(
                Experiment(id=item.id, author=item.author, diagnostic=item.item)
                for item in diagnostics
                if isinstance(item.item, Diagnostic)
            ),
            passed_over={
                item.id: f"duplicate of {duplicate}"
                if (duplicate := _find_duplicate(item, selected))
                else "no slot left"
                for item in ranked
                if item not in selected
            },
            spare_runs=self.remaining_runs - len(proposals),
        )

    def _select_items(
        self, ranked: list[ReviewedItem], limit: int, *, rotate_authors: bool
    ) -> list[ReviewedItem]:
        selected: list[ReviewedItem] = []
        while len(selected) < limit:
            remaining = [
                item
                for item in ranked
                if item not in selected and not _find_duplicate(item, selected)
            ]
            if not remaining:
                break
            if rotate_authors and selected and len(selected) == limit - 1:
                last_rounds = self.last_selected | {item.author: self.round for item in selected}
                remaining.sort(key=lambda item: last_rounds.get(item.author, 0))
            selected.append(remaining[0])
        return selected


def _find_duplicate(item: ReviewedItem, selected: Sequence[ReviewedItem]) -> str | None:
    duplicates = (
        other.id for other in selected if other.id in item.duplicates or item.id in other.duplicates
    )
    return next(duplicates, None)
