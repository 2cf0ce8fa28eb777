"""Build the groups of steps that `schedule.py` puts in order."""

from collections.abc import Sequence
from dataclasses import replace

from inforsi.ledger import History
from inforsi.ledger.records import FinalRunPlan, Phase, Purpose, RunAllocation, RunResult, Selection
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.settings import EXPERIMENTER, Config
from inforsi.pipeline.state import lineage
from inforsi.pipeline.workflow import conditions
from inforsi.pipeline.workflow.steps import (
    CloseStage,
    Conclude,
    Halt,
    MemberStep,
    OpenStage,
    Run,
    SkipStage,
    Step,
)

StepBatch = list[Step]


def chain_groups(*groups: Sequence[Step]) -> StepBatch:
    """Concatenate `groups`. A step without dependencies depends on the whole previous group."""
    batch: StepBatch = []
    previous_names: tuple[str, ...] = ()
    for group in filter(None, groups):
        batch += [replace(step, dependencies=step.dependencies or previous_names) for step in group]
        previous_names = tuple(step.name for step in group)
    return batch


def build_stage(
    history: History,
    config: Config,
    round: int,
    phase: Phase,
    members: Sequence[str],
    skip_reason: str = "",
    number: int | None = None,
) -> StepBatch:
    """Return a stage's steps, or a skip with `skip_reason` if `members` is empty."""
    stage = ids.make_stage_id(round, phase, number)
    if not members:
        return [SkipStage(name=stage, round=round, reason=skip_reason)]
    calls: StepBatch = []
    halts: StepBatch = []
    for member in members:
        name = ids.make_step_id(stage, member)
        step = MemberStep(name=name, round=round, member=member, phase=phase, stage=stage)
        if reason := conditions.get_no_submission_reason(history, config, step):
            halts.append(Halt(name=name, round=round, reason=reason))
        else:
            calls.append(step)
    open_step = OpenStage(
        name=f"{stage}-open", round=round, stage=stage, phase=phase, members=tuple(members)
    )
    close_step = CloseStage(name=f"{stage}-close", round=round, stage=stage)
    return chain_groups([open_step], calls, halts, [close_step])


def build_candidates(selection: Selection, spare_runs: int) -> StepBatch:
    """Return the steps that implement, run and repair each selected protocol."""
    batch: StepBatch = []
    round, repair_keys = selection.round, list[str]()
    for protocol in selection.output.protocols:
        id, repair_key = protocol.id, ids.make_repair_key(protocol.id)
        batch += _build_code_and_run(round, id, Phase.IMPLEMENT, Purpose.CANDIDATE, id)
        repair, rerun = _build_code_and_run(round, repair_key, Phase.REPAIR, Purpose.REPAIR, id)
        # If `spare_runs` may not cover this repair, those of earlier protocols have priority.
        prior_repairs = repair_keys if len(repair_keys) >= spare_runs else []
        batch += [replace(repair, dependencies=(id, *prior_repairs)), rerun]
        repair_keys.append(repair_key)
    return batch


def build_evidence_runs(allocation: RunAllocation) -> StepBatch:
    round, plan = allocation.round, allocation.output
    batch = _build_cell_runs(round, plan.protocol or "", plan.factors, Purpose.CELL)
    if not plan.no_diagnosis_because:
        run_key = ids.make_diagnosis_key(round)
        batch += _build_code_and_run(round, run_key, Phase.DIAGNOSE, Purpose.DIAGNOSTIC)
    return batch


def build_final_runs(history: History, decision: FinalRunPlan) -> StepBatch:
    """Return the confirmation runs and the missing cells, followed by the study's last step."""
    round, plan = decision.round, decision.output
    protocols = {
        key: lineage.get_registration(history, history.get_required(RunResult, key)).protocol
        for key in (plan.best, plan.replaced)
        if key
    }
    runs: StepBatch = [
        Run(
            name=ids.make_confirmation_key(run_key, number),
            round=round,
            purpose=Purpose.CONFIRM,
            version=run_key,
            protocol=protocol,
            seed=seed,
        )
        # The best version usually runs longest, so starting its runs first shortens the batch.
        for run_key, protocol in protocols.items()
        for number, seed in enumerate(plan.seeds, 1)
    ]
    runs += _build_cell_runs(round, protocols[plan.best] or "", plan.missing_cells, Purpose.CONFIRM)
    return chain_groups(runs, [Conclude(name=f"{decision.key}-end", round=round)])


def _build_code_and_run(
    round: int, run_key: str, phase: Phase, purpose: Purpose, protocol: str | None = None
) -> StepBatch:
    name = ids.make_coding_step_id(run_key)
    coding_step = MemberStep(
        name=name, round=round, member=EXPERIMENTER, phase=phase, run_key=run_key, protocol=protocol
    )
    run = Run(name=run_key, round=round, purpose=purpose, version=run_key, protocol=protocol)
    return chain_groups([coding_step], [run])


def _build_cell_runs(
    round: int, protocol: str, factors: Sequence[str], purpose: Purpose
) -> StepBatch:
    return [
        Run(name=key, round=round, purpose=purpose, version=key, protocol=protocol, factor_off=id)
        for id in factors
        for key in [ids.make_cell_key(protocol, id)]
    ]
