"""Successive halving of starts: each level's best are promoted to a longer hill climb."""

from bisect import insort
from dataclasses import dataclass, field

from .geometry import Packing

REDUCTION_FACTOR = 3
MAX_PENDING = 50
MAX_ELITES = 12


@dataclass
class Level:
    packing_count: int = 0
    promotion_count: int = 0
    pending: list[Packing] = field(default_factory=list)
    elites: list[Packing] = field(default_factory=list)
    scores: set[float] = field(default_factory=set)
    """Of every packing added, so that a duplicate optimum is not promoted twice."""


class SuccessiveHalving:
    """An anytime variant, which needs no total budget."""

    def __init__(self) -> None:
        self._levels: list[Level] = []

    def add_packing(self, packing: Packing, level_index: int) -> None:
        if level_index == len(self._levels):
            self._levels.append(Level())
        level, score = self._levels[level_index], round(packing.score, 6)
        level.packing_count += 1
        if score in level.scores:
            return
        level.scores.add(score)
        for queue, max_length in ((level.pending, MAX_PENDING), (level.elites, MAX_ELITES)):
            insort(queue, packing, key=lambda queued: -queued.score)
            del queue[max_length:]

    def promote_next(self) -> tuple[Packing, int, list[Packing]] | None:
        """Return the next packing with its level index and elites, or None if none is due."""
        for level_index, level in reversed(list(enumerate(self._levels))):
            if level.pending and level.promotion_count < level.packing_count // REDUCTION_FACTOR:
                level.promotion_count += 1
                return level.pending.pop(0), level_index, level.elites
        return None
