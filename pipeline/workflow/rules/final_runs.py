"""Plan a study's final runs: confirmation on fresh seeds, and missing cells."""

from hashlib import sha256

from inforsi.ledger.records import FinalRunPlan, FinalRuns
from inforsi.pipeline.workflow.rules.rule import Rule


def derive_seed(text: str) -> int:
    return int(sha256(text.encode()).hexdigest()[:8], 16)


class FinalRunsRule(Rule[FinalRuns]):
    name = "planClosing"
    version = 1
    record = FinalRunPlan

    reason: str
    best: str
    replaced: str | None
    confirm_runs: int
    factors_without_cells: tuple[str, ...]

    def compute_output(self, seed: int | None) -> FinalRuns:
        seed_count = self.confirm_runs if self.replaced else 0
        return FinalRuns(
            reason=self.reason,
            best=self.best,
            replaced=self.replaced,
            seeds=tuple(derive_seed(f"{seed}/confirm/{number}") for number in range(seed_count)),
            missing_cells=self.factors_without_cells if seed_count else (),
        )
