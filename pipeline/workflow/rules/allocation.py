"""Allocate a round's evidence runs: cells first, then a diagnostic run."""

from inforsi.ledger.records import AllocatedRuns, RunAllocation
from inforsi.pipeline.state.objective import Objective, ScoredVersion
from inforsi.pipeline.workflow.rules.rule import Rule


class AllocationRule(Rule[AllocatedRuns]):
    name = "allotEvidence"
    version = 1
    record = RunAllocation

    goal: Objective
    baseline: float
    candidates: tuple[ScoredVersion, ...]
    factors: dict[str, tuple[str, ...]]
    """The factors that need a cell, by protocol id."""
    has_experiments: bool
    affordable: int

    def compute_output(self, seed: int | None) -> AllocatedRuns:
        best = self.goal.find_winner(self.candidates, self.baseline)
        winner = best.protocol if best else None
        factors = self.factors[winner] if winner else ()
        no_cells_reason = (
            self._get_no_cells_reason(len(factors)) if winner else "no candidate beat the baseline"
        )
        cells = () if no_cells_reason else factors
        no_diagnosis_reason = None
        if not self.has_experiments:
            no_diagnosis_reason = "no diagnostic was selected"
        elif self.affordable <= len(cells):
            no_diagnosis_reason = "no run is left for evidence"
        return AllocatedRuns(
            protocol=winner,
            factors=cells,
            no_cells_because=no_cells_reason,
            no_diagnosis_because=no_diagnosis_reason,
        )

    def _get_no_cells_reason(self, factor_count: int) -> str | None:
        if not factor_count:
            return "the baseline is the cell of a lone factor"
        if factor_count > self.affordable:
            return (
                f"{factor_count} cells are needed and {self.affordable} runs are left for evidence"
            )
        return None
