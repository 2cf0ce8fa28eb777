"""The conditions under which a step is skipped, and a study halts or ends."""

from inforsi.ledger import History
from inforsi.ledger.records import (
    CallEnded,
    CodeVersion,
    FinalRunPlan,
    Outcome,
    Phase,
    Purpose,
    RunRegistered,
    RunResult,
    Selection,
    Submission,
)
from inforsi.ledger.submissions import GiveUp
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.settings import Config
from inforsi.pipeline.state import lineage
from inforsi.pipeline.state.budget import count_remaining_runs, count_spare_runs
from inforsi.pipeline.workflow.steps import MemberStep, Run, Step

REPAIRABLE_OUTCOMES = (Outcome.CRASHED, Outcome.TIMEOUT, Outcome.INVALID)
MAX_CALLS_WITHOUT_SUBMISSION = 2
MAX_IDLE_ROUNDS = 2


def get_last_round(config: Config) -> int | None:
    """Return the round after which `config.until` stops the study, or -1 for the baseline."""
    if config.until is None:
        return None
    if config.until == "baseline":
        return -1
    return 0 if config.until == "round_zero" else int(config.until.removeprefix("round_"))


def describe_baseline_failure(result: RunResult) -> str:
    logs = (result.log, result.scorer_error.log if result.scorer_error else "")
    summary = f"The baseline does not count ({result.outcome}). {result.reason}"
    return "\n".join([summary, *filter(None, logs)])


def get_no_submission_reason(history: History, config: Config, step: MemberStep) -> str | None:
    """Return the reason to halt if the member's last call in round zero had no submission."""
    ends = history.get_for_step(CallEnded, step.name)
    if step.round or config.dev_entry or not ends or ends[-1].outcome != "no_submission":
        return None
    return format_no_submission(ends[-1])


def format_no_submission(end: CallEnded) -> str:
    return (
        f"{end.member} could not produce an acceptable submission in call {end.call}: "
        f"{end.reason} Rerun with dev_entry=true to retry, optionally with another "
        "model.name= or edited prompts."
    )


def get_calls_without_submission(history: History, step: MemberStep) -> list[CallEnded]:
    return [
        end for end in history.get_for_step(CallEnded, step.name) if end.outcome == "no_submission"
    ]


def get_skip_reason(history: History, config: Config, step: Step) -> str | None:
    """Return the reason to skip `step`, or None. Its dependencies must be done."""
    if isinstance(step, Run):
        return _get_run_skip_reason(history, config, step)
    if not isinstance(step, MemberStep):
        return None
    failed_calls = get_calls_without_submission(history, step)
    if step.round and len(failed_calls) >= MAX_CALLS_WITHOUT_SUBMISSION:
        return f"{step.member} abstained. {failed_calls[-1].reason}"
    if step.phase is Phase.REPAIR and (reason := _get_repair_skip_reason(history, config, step)):
        return reason
    return (
        _get_budget_skip_reason(history, config, step.round, step.run_key) if step.run_key else None
    )


def _get_repair_skip_reason(history: History, config: Config, step: MemberStep) -> str | None:
    result = history.get(RunResult, step.protocol or "")
    if not result or result.outcome not in REPAIRABLE_OUTCOMES:
        return "there is nothing to repair"
    selection = history.get_in_round(Selection, step.round)[0]
    protocol_ids = [protocol.id for protocol in selection.output.protocols]
    earlier_keys = map(ids.make_repair_key, protocol_ids[: protocol_ids.index(result.key)])
    repair_count = sum(bool(history.get(RunResult, run_key)) for run_key in earlier_keys)
    if repair_count >= count_spare_runs(history, config, selection):
        return "no run is left for a repair"
    return None


def _get_run_skip_reason(history: History, config: Config, run: Run) -> str | None:
    if not run.factor_off and not history.get(CodeVersion, run.version):
        step_id = ids.make_coding_step_id(run.version)
        if (submission := history.get(Submission, step_id)) and isinstance(
            submission.content, GiveUp
        ):
            return f"the experimenter gave up: {submission.content.reason}"
        return history.get_skip_reason(step_id)
    is_pending = any(history.is_pending(attempt) for attempt in history.get_attempts(run.name))
    if is_pending or run.purpose in (Purpose.BASELINE, Purpose.CONFIRM):
        return None
    return _get_budget_skip_reason(history, config, run.round, run.name)


def _get_budget_skip_reason(
    history: History, config: Config, round: int, run_key: str
) -> str | None:
    """Return a reason only if the budget was lowered, as a round plans within its budget."""
    selection = history.get_in_round(Selection, round)[0]
    spare_runs = count_spare_runs(history, config, selection)
    unfunded_ids = (
        [protocol.id for protocol in selection.output.protocols[spare_runs:]]
        if spare_runs < 0
        else []
    )
    if run_key in unfunded_ids or count_remaining_runs(history, config) < 1:
        return "the budget was lowered, and has no run left for this"
    return None


def has_any_run(history: History, round: int) -> bool:
    runs = history.get_in_round(RunRegistered, round)
    return any(history.get_result(run) for run in runs if run.purpose is not Purpose.CONFIRM)


def get_end_reason(history: History, config: Config, round: int) -> str | None:
    score, target = lineage.get_score(lineage.get_best_run(history)), config.target
    objective = lineage.get_objective(history)
    if score is not None and target is not None and objective.compute_gain(score, target) >= 0:
        return f"the target of {target} is reached"
    if count_remaining_runs(history, config) <= 0:
        return f"all {config.runs} runs are spent"
    plan = history.get_last(FinalRunPlan)
    recent_rounds = range(round - MAX_IDLE_ROUNDS + 1, round + 1)
    if recent_rounds[0] > (plan.round if plan else 0) and not any(
        has_any_run(history, recent_round) for recent_round in recent_rounds
    ):
        return "two rounds in a row started no run"
    return None
