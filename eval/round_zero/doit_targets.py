"""The doit targets: run each study through round zero, judge each, and print the table."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from threading import Event, current_thread, main_thread
from typing import Any

import inforsi
from inforsi import Config, History, Ledger, Stopped, records
from inforsi.eval.replay.recording import parse_replay_label
from inforsi.eval.round_zero.answers import AnswerCache
from inforsi.eval.round_zero.audit import audit_studies, write_report
from inforsi.eval.round_zero.audit_input import AuditInput
from inforsi.eval.round_zero.ideas import load_current_ideas
from inforsi.eval.round_zero.judge import Judge, create_judge
from inforsi.eval.round_zero.settings import AuditOptions, parse_audit_options
from inforsi.eval.round_zero.table import format_findings

BASENAME = "eval_round_zero"


def build_audit_targets(overrides: Sequence[str]) -> list[dict[str, Any]]:
    options = parse_audit_options(overrides)
    judge, configs = create_judge(options), _build_study_configs(options)
    directories = [inforsi.get_study_directory(config) for config in configs]
    targets: list[dict[str, Any]] = []
    for number, (config, directory) in enumerate(zip(configs, directories, strict=True), 1):
        targets.append(
            {
                "name": f"study{number}",
                "doc": f"Run {config.name} through round zero",
                "actions": [_wrap_action(partial(_run_round_zero, directory, config))],
                "uptodate": [partial(_is_assigned, directory)],
            }
        )
        if judge:
            targets.append(
                {
                    "name": f"judge{number}",
                    "doc": f"Send the questions about {config.name} to the judge",
                    "task_dep": [f"{BASENAME}:study{number}"],
                    "actions": [_wrap_action(partial(_judge_study, directory, judge))],
                    "uptodate": [partial(_is_judged, directory, judge)],
                }
            )
    table_target = {
        "name": "table",
        "doc": "Check the studies, and print the table",
        "task_dep": [f"{BASENAME}:{target['name']}" for target in targets],
        "actions": [_wrap_action(partial(_print_report, directories, options, judge))],
        "uptodate": [False],
    }
    return [*targets, table_target]


def _build_study_configs(options: AuditOptions) -> list[Config]:
    """Return the named study's config, then copies of its frozen config for further studies."""
    keys = {override.lstrip("+").partition("=")[0] for override in options.study_overrides}
    default_overrides = [] if keys & {"study", "task"} else [f"study={options.settings.study}"]
    requested_config = inforsi.configure(
        *default_overrides, "until=round_zero", *options.study_overrides
    )
    if requested_config.until != "round_zero":
        raise Stopped("The audit runs each study to until=round_zero. Remove the `until` override.")
    # The default `study` is not a user override, so it must not amend an existing study.
    requested_config = requested_config.model_copy(
        update={"typed": requested_config.typed - ({"study"} - keys)}
    )
    shared_config = requested_config
    if history := _read_frozen_history(inforsi.get_study_directory(requested_config)):
        shared_config = inforsi.resolve_resumed_config(history, requested_config).config
        if parse_replay_label(shared_config.model.name):
            # A replay has no model with which to run further studies.
            return [requested_config]
    else:
        # Validate the idea list before any study incurs costs.
        load_current_ideas(requested_config)
    configs = [requested_config]
    for number in range(2, options.settings.audits + 1):
        updates = {
            "name": f"{requested_config.name}-{number}",
            "root": requested_config.root,
            "typed": requested_config.typed,
        }
        configs.append(shared_config.model_copy(update=updates))
        if history := _read_frozen_history(inforsi.get_study_directory(configs[-1])):
            _check_compatible_config(history, configs[-1])
    return configs


def _check_compatible_config(history: History, config: Config) -> None:
    frozen_config = inforsi.get_stored_config(history)
    for key in ("task", "task_settings", "researchers", "discussions", "uses_models"):
        if getattr(frozen_config, key) != getattr(config, key):
            raise Stopped(
                f"{inforsi.get_study_directory(config)} contains a study that differs in {key}. "
                "Choose another name= or root=, or audits=1."
            )


def _read_frozen_history(directory: Path) -> History | None:
    if not Ledger.exists(directory):
        return None
    with Ledger.open(directory) as ledger:
        return ledger.history if ledger.history.get_last(records.Frozen) else None


def _wrap_action(function: Callable[[Event], None]) -> Callable[[], None]:
    """Return a doit action that exits with the error message instead of doit's traceback."""

    def run_action() -> None:
        with inforsi.exit_on_user_error():
            # Only the main thread can handle signals, and `doit -P thread` uses worker threads.
            if current_thread() is not main_thread():
                return function(Event())
            with inforsi.stop_on_signals() as stop_event:
                return function(stop_event)

    return run_action


def _is_assigned(directory: Path) -> bool:
    history = _read_frozen_history(directory)
    return bool(history and history.get_last(records.Assignment))


def _run_round_zero(directory: Path, config: Config, stop_event: Event) -> None:
    result = inforsi.run_study(directory, config, stop_event, [inforsi.show_progress])
    if result.state == "interrupted":
        raise inforsi.Interrupted
    if result.state == "stopped":
        raise Stopped(f"{directory} stopped. {result.reason}")


def _load_answer_cache(directory: Path, judge: Judge) -> AnswerCache:
    with Ledger.open(directory) as ledger:
        return AnswerCache(AuditInput.from_ledger(ledger), judge)


def _is_judged(directory: Path, judge: Judge) -> bool:
    with inforsi.exit_on_user_error():
        return (
            _is_assigned(directory) and not _load_answer_cache(directory, judge).missing_questions
        )


def _judge_study(directory: Path, judge: Judge, stop_event: Event) -> None:
    _load_answer_cache(directory, judge).fetch_missing_answers(stop_event)


def _print_report(
    directories: list[Path], options: AuditOptions, judge: Judge | None, stop_event: Event
) -> None:
    report = audit_studies(directories, options, judge, stop_event)
    stem = directories[0].with_name(f"{directories[0].name}-audit")
    write_report(report, stem)
    inforsi.print_output(f"\n{format_findings(report)}\n\nWritten to {stem}.txt and {stem}.json.\n")
    if not report["passed"]:
        raise Stopped(report["summary"])
    inforsi.print_output(report["summary"])
