"""The order of a study's steps, as a sequence of batches. `batches.py` builds their parts.

Within a batch, `Step.dependencies` orders the steps. Batches are generated lazily, because the
contents of each depend on the records of the previous one.
"""

from collections.abc import Generator, Iterator
from functools import partial
from itertools import count

from inforsi.ledger import History
from inforsi.ledger.records import (
    FinalRunPlan,
    Phase,
    Purpose,
    RunAllocation,
    Selection,
    StageOpened,
)
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.settings import Config, get_researcher_ids
from inforsi.pipeline.state import board, budget
from inforsi.pipeline.state.ending import is_reopened
from inforsi.pipeline.workflow import batches, conditions, steps
from inforsi.pipeline.workflow.batches import StepBatch, chain_groups


def _iterate_batches(history: History, config: Config, first_round: int) -> Iterator[StepBatch]:
    last_round = conditions.get_last_round(config)
    iterate_ending = partial(_iterate_ending, history, config)
    if first_round == 0:
        yield _build_baseline_batch(history, config)
        if last_round == -1 or (yield from iterate_ending(0, ids.make_stage_id(0, Phase.DRAFT))):
            return
    for round in count(first_round) if last_round is None else range(first_round, last_round + 1):
        if round == 0:
            yield _build_round_zero(history, config)
        else:
            yield from _iterate_round(history, config, round)
        next_stage = ids.make_stage_id(round + 1, Phase.PROPOSE)
        if round == last_round or (yield from iterate_ending(round, next_stage)):
            return


def _build_round_zero(history: History, config: Config) -> StepBatch:
    team = get_researcher_ids(config.researchers)
    build_stage = partial(batches.build_stage, history, config, 0)
    participants = team if len(team) > 1 else ()
    skip_reason = "a lone researcher has nobody to discuss with"
    numbers = range(1, config.discussions + 1)
    return chain_groups(
        build_stage(Phase.DRAFT, team),
        *(build_stage(Phase.DISCUSSION, participants, skip_reason, number) for number in numbers),
        build_stage(Phase.CLAIM, team),
        [steps.Assign(name=ids.make_decision_id(0, "assign"), round=0)],
    )


def _iterate_round(history: History, config: Config, round: int) -> Iterator[StepBatch]:
    team = get_researcher_ids(config.researchers)
    build_stage = partial(batches.build_stage, history, config, round)
    yield build_stage(Phase.PROPOSE, team)
    authors = {item.author for item in board.get_items(history, round)}
    reviewers = [member for member in team if authors - {member}]
    yield chain_groups(
        build_stage(Phase.REVIEW, reviewers, "nobody has another's proposal to review"),
        [steps.Select(name=ids.make_decision_id(round, "select"), round=round)],
    )
    selection = history.get_in_round(Selection, round)[0]
    yield chain_groups(
        batches.build_candidates(selection, budget.count_spare_runs(history, config, selection)),
        [steps.AllocateRuns(name=ids.make_decision_id(round, "allot"), round=round)],
    )
    yield chain_groups(
        batches.build_evidence_runs(history.get_in_round(RunAllocation, round)[0]),
        [steps.Adopt(name=ids.make_decision_id(round, "adopt"), round=round)],
    )
    analysts = team if conditions.has_any_run(history, round) else ()
    yield build_stage(Phase.ANALYSE, analysts, "the round had no run")


def _iterate_ending(
    history: History, config: Config, round: int, next_stage: str
) -> Generator[StepBatch, None, bool]:
    """Yield any final batches that are due after `round`. Return whether the study ends there."""
    if history.get(StageOpened, next_stage):
        return False
    if plan := history.get_last(FinalRunPlan):
        yield batches.build_final_runs(history, plan)
        if not is_reopened(history):
            return True
    if not (reason := conditions.get_end_reason(history, config, round)):
        return False
    name = f"closing{len(history.get_all(FinalRunPlan)) + 1}"
    yield [steps.PlanFinalRuns(name=name, round=round, reason=reason)]
    yield batches.build_final_runs(history, history.get_all(FinalRunPlan)[-1])
    return True


def _build_baseline_batch(history: History, config: Config) -> StepBatch:
    run = steps.Run(name=ids.BASELINE, round=0, purpose=Purpose.BASELINE, version=ids.BASELINE)
    # If the baseline's score cannot end the study, round zero is known in advance.
    continues = config.runs > 1 and config.target is None and config.until != "baseline"
    upcoming = _build_round_zero(history, config) if continues and not run.is_done(history) else []
    return chain_groups([steps.Freeze(name="freeze", round=0)], [run], upcoming)


def get_next_batch(history: History, config: Config) -> StepBatch:
    """Return the first incomplete batch, or [] if the study has finished or reached `until`."""
    last_stage = history.get_last(StageOpened)
    for batch in _iterate_batches(history, config, last_stage.round if last_stage else 0):
        if not all(step.is_done(history) for step in batch):
            return batch
    return []


def get_known_steps(history: History, config: Config) -> StepBatch:
    """Return the steps of all complete batches and of the first incomplete one."""
    steps_by_name: dict[str, steps.Step] = {}
    for batch in _iterate_batches(history, config, 0):
        steps_by_name |= {step.name: step for step in batch}
        if not all(step.is_done(history) for step in batch):
            break
    return list(steps_by_name.values())
