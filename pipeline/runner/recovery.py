"""Startup checks and crash recovery, which run before the first step of every invocation."""

from collections.abc import Sequence
from dataclasses import replace

from inforsi.ledger import History, LedgerWriter
from inforsi.ledger.records import (
    Amendment,
    CallEnded,
    End,
    Frozen,
    Notice,
    RunRegistered,
    RunResult,
    RunUnknown,
    StageOpened,
)
from inforsi.pipeline.config.directories import PROMPTS_DIRECTORY_NAME
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.formatting import truncate_middle
from inforsi.pipeline.core.settings import Config
from inforsi.pipeline.evaluation.jobs import build_job
from inforsi.pipeline.members.materials.prompts import Prompts
from inforsi.pipeline.providers import get_price, validate_endpoint
from inforsi.pipeline.runner.scorer_revision import resolve_scorer_errors
from inforsi.pipeline.runner.study import Study
from inforsi.pipeline.runner.task_revision import (
    get_source_directory,
    refreeze_after_baseline_failure,
)
from inforsi.pipeline.sandbox import SandboxUnreachableError, describe_environment_drift
from inforsi.pipeline.state.resumed_config import resolve_resumed_config
from inforsi.pipeline.workflow.steps import Step
from inforsi.tasks import find_changed_task_files

INTERRUPTED_REASON = "process interrupted"


def resolve_config(ledger: LedgerWriter, requested_config: Config | None) -> Config:
    """Return the config for this invocation, and record its amendments."""
    history = ledger.history
    if not history.get_last(Frozen):
        if requested_config is None:
            raise Stopped(f"{ledger.directory} holds no study yet, so a config is needed.")
        return requested_config
    resumed = resolve_resumed_config(history, requested_config)
    if resumed.amendments:
        check_prices(resumed.config)
        ledger.append(Amendment(changes=resumed.amendments, file_caps=resumed.file_caps))
    if resumed.ignored_keys:
        keys = ", ".join(resumed.ignored_keys)
        _record_notice_once(
            ledger, f"Config files have changed. The study keeps its frozen {keys}."
        )
    return resumed.config


def check_prices(config: Config) -> None:
    for member in config.team:
        model = config.get_model_settings(member)
        # Look up the price even without max_cost. Otherwise the price list would load between
        # receiving the first reply and recording it, when a kill loses the reply.
        if model.name and not get_price(model) and config.max_cost is not None:
            raise Stopped(
                f"max_cost cannot be enforced, as no price is known for {model.name}. Set "
                "model.price.input= and model.price.output= (US dollars for a million tokens), "
                "or use max_tokens= instead."
            )


def check_models(config: Config) -> None:
    check_prices(config)
    for member in config.team:
        validate_endpoint(config.get_model_settings(member))


def close_interrupted_calls(ledger: LedgerWriter) -> None:
    for call in ledger.history.get_pending_calls():
        call_fields = call.model_dump(include={"key", "round", "duty", "call", "member"})
        ledger.append(
            CallEnded(**call_fields, outcome="error", reason=INTERRUPTED_REASON, wall_seconds=None)
        )


def recover_study(study: Study) -> None:
    """Prepare a frozen study that has steps left. A pending run is resumed by its own step."""
    history = study.history
    _check_frozen_prompts(study)
    refreeze_after_baseline_failure(study)
    try:
        sandbox = study.sandbox
    except SandboxUnreachableError as error:
        for run in history.get_pending_runs():
            study.ledger.append(RunUnknown(round=run.round, run=run.key, reason=str(error)))
        raise
    # A kill between recording a result and removing its job leaks the job. Only the latest round
    # can have such jobs.
    last_run = history.get_last(RunRegistered)
    for run in history.get_in_round(RunRegistered, last_run.round) if last_run else ():
        if not history.is_pending(run):
            sandbox.remove(build_job(study.evaluation, run))
    resolve_scorer_errors(study)
    _record_change_notices(study)


def may_have_orphaned_job(history: History) -> bool:
    """Return whether a study with no steps left ended on a run, as only until=baseline does."""
    return bool(history.get_last(RunResult)) and not (
        history.get_last(StageOpened) or history.get_last(End)
    )


def prioritize_pending_runs(history: History, batch: Sequence[Step]) -> Sequence[Step]:
    """Return only the steps of pending runs, or all of `batch` if it has none.

    A run that outlived its process holds no core locks and may be uncharged. A concurrent new run
    could take its CPU time or its share of the budget.
    """
    run_keys = {run.run_key for run in history.get_pending_runs()}
    return [replace(step, dependencies=()) for step in batch if step.name in run_keys] or batch


def _check_frozen_prompts(study: Study) -> None:
    if (
        not study.config.dev_entry
        and study.prompts.compute_hashes() != study.history.frozen.prompt_hashes
    ):
        raise Stopped(
            f"The study's own copy of its prompts, in "
            f"{study.directory / PROMPTS_DIRECTORY_NAME}, has been changed. "
            "Restore it, or add dev_entry=true to use the installed prompts instead."
        )


def _record_change_notices(study: Study) -> None:
    frozen, config = study.history.frozen, study.config
    if not config.dev_entry and Prompts.load_current().compute_hashes() != frozen.prompt_hashes:
        _record_notice_once(
            study.ledger,
            "The prompts have changed. The study keeps its frozen ones, unless dev_entry=true.",
        )
    source_directory = get_source_directory(study)
    if source_directory and (paths := find_changed_task_files(source_directory, study.task)):
        _record_notice_once(
            study.ledger,
            f"The task's files have changed: {truncate_middle(', '.join(paths), 300)}. "
            "The study keeps its own copy.",
        )
    if drift := describe_environment_drift(config.sandbox, frozen.environment):
        _record_notice_once(study.ledger, drift)


def _record_notice_once(ledger: LedgerWriter, text: str) -> None:
    if all(notice.text != text for notice in ledger.history.get_all(Notice)):
        ledger.append(Notice(text=text))
