"""Execute one step: check whether it is blocked or skipped, then dispatch on its type."""

from inforsi.ledger.records import Adoption, CodeVersion, Skip, StageOpened
from inforsi.pipeline.core.errors import Interrupted, Stopped
from inforsi.pipeline.runner.actions.formal_run import execute_run
from inforsi.pipeline.runner.actions.freeze import freeze_study
from inforsi.pipeline.runner.actions.member_call import execute_member_step
from inforsi.pipeline.runner.study import Study
from inforsi.pipeline.versions.repository import MAIN_BRANCH
from inforsi.pipeline.workflow import decisions, stages, steps
from inforsi.pipeline.workflow.conditions import get_skip_reason
from inforsi.pipeline.workflow.scorer_errors import find_blocking_errors, format_stop_reason


def execute_step(study: Study, step: steps.Step) -> None:
    """Complete `step` or raise. doit calls this only if the ledger has no record for it."""
    while True:
        if study.stop.is_set():
            raise Interrupted
        _check_scorer_errors(study, step)
        if reason := get_skip_reason(study.history, study.config, step):
            study.ledger.append(Skip(key=step.name, round=step.round, reason=reason))
        else:
            _dispatch_step(study, step)
        # A refunded run, or a call without a submission, is attempted again.
        if step.is_done(study.history):
            return


def _check_scorer_errors(study: Study, step: steps.Step) -> None:
    for result, error in find_blocking_errors(
        study.history, step.round, candidates_finished=isinstance(step, steps.AllocateRuns)
    ):
        raise Stopped(format_stop_reason(result, error))


def _dispatch_step(study: Study, step: steps.Step) -> None:
    match step:
        case steps.Freeze():
            freeze_study(study)
        case steps.SkipStage():
            study.ledger.append(Skip(key=step.name, round=step.round, reason=step.reason))
        case steps.Halt():
            raise Stopped(step.reason)
        case steps.OpenStage():
            opened = StageOpened(
                key=step.stage, round=step.round, phase=step.phase, members=step.members
            )
            study.ledger.append(opened)
        case steps.CloseStage():
            study.ledger.append(*stages.get_closing_records(study.history, step))
        case steps.MemberStep():
            execute_member_step(study, step)
        case steps.Run():
            execute_run(study, step)
        case _:
            decision = decisions.make_decision(study.history, study.config, step)
            if isinstance(decision, Adoption) and decision.output.run_key:
                commit = study.history.get_required(CodeVersion, decision.output.run_key).commit
                study.versions.repository.update_ref(MAIN_BRANCH, commit)
            study.ledger.append(decision)
