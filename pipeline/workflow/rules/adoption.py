"""Decide which run, if any, becomes the baseline."""

from inforsi.ledger.records import Adopted, Adoption
from inforsi.pipeline.state.objective import Objective, ScoredVersion
from inforsi.pipeline.workflow.rules.rule import Rule


class AdoptionRule(Rule[Adopted]):
    name = "adoptBest"
    version = 1
    record = Adoption

    goal: Objective
    prefer_simpler: bool
    baseline: ScoredVersion
    candidates: tuple[ScoredVersion, ...]
    cells: tuple[ScoredVersion, ...]

    def compute_output(self, seed: int | None) -> Adopted:
        run_key, reason = self._choose_run()
        return Adopted(run_key=run_key, reason=reason, baseline=run_key or self.baseline.run_key)

    def _choose_run(self) -> tuple[str | None, str]:
        if best := self.goal.find_winner(self.candidates, self.baseline.score):
            if cell := self.goal.find_winner(self.cells, best.score):
                return cell.run_key, "this cell beat the full candidate"
            if sum(not self.goal.is_better(best.score, run.score) for run in self.candidates) > 1:
                return best.run_key, "the first selected of the runs that tie for best"
            return best.run_key, "the best run that beat the baseline"
        simpler = [
            run
            for run in self.candidates
            if run.size < self.baseline.size
            and self.goal.compute_gain(run.score, self.baseline.score) >= 0
        ]
        if self.prefer_simpler and simpler:
            shortest = min(simpler, key=lambda run: run.size)
            return shortest.run_key, "shorter code that scores no worse"
        return None, "no run beat the baseline" if self.candidates else "no candidate had a score"
