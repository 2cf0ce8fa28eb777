"""Compare scores in the task's optimization direction."""

from collections.abc import Sequence
from typing import Literal

from inforsi.ledger.submissions import FrozenModel


class ScoredVersion(FrozenModel):
    """A run that may be adopted."""

    run_key: str
    protocol: str
    score: float
    size: int


class Objective(FrozenModel):
    direction: Literal["maximize", "minimize"]
    min_gain: float

    def compute_gain(self, score: float, reference: float) -> float:
        """Return the difference, signed to be positive if `score` is better than `reference`."""
        return score - reference if self.direction == "maximize" else reference - score

    def is_better(self, score: float, other: float) -> bool:
        return self.compute_gain(score, other) > self.min_gain

    def find_winner(
        self, versions: Sequence[ScoredVersion], reference_score: float
    ) -> ScoredVersion | None:
        """Return the best version that beats `reference_score`; within `min_gain`, the first."""
        better = [run for run in versions if self.is_better(run.score, reference_score)]
        undominated = (
            run
            for run in better
            if not any(self.is_better(other.score, run.score) for other in better)
        )
        return next(undominated, None)
