"""Formatting ledger records as progress lines."""

from collections.abc import Iterator

from inforsi.ledger import History, records
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.formatting import (
    format_cost,
    format_count,
    format_duration,
    format_gain,
    format_score,
    truncate_middle,
)
from inforsi.pipeline.core.settings import Config
from inforsi.pipeline.core.terminal_text import to_single_line
from inforsi.pipeline.reporting.messages import ISOLATION_WARNING
from inforsi.pipeline.reporting.progress.activity import PHASE_LABELS, get_time_limit
from inforsi.pipeline.state import board, budget, lineage
from inforsi.pipeline.state.protocol_results import get_protocol_result
from inforsi.pipeline.workflow.scorer_errors import get_error_location, iterate_scorer_errors

MAX_LINE_CHARACTERS = 300


def format_plan(history: History, config: Config) -> Iterator[str]:
    models = dict.fromkeys(config.get_model_settings(member).name or "" for member in config.team)
    team = ", ".join(models) if config.uses_models else "the catalogue (no model; the control arm)"
    runs_used = budget.count_used_runs(history)
    yield f"Study {history.frozen.id}: {format_count(config.researchers, 'researcher')} on {team}"
    caps = [
        f"{format_count(config.runs, 'run')} of up to {get_time_limit(history):g} s"
        + (f" ({runs_used} used)" if runs_used else ""),
        *([f"{config.max_tokens:,} tokens"] if config.max_tokens else []),
        *([format_cost(config.max_cost)] if config.max_cost else []),
    ]
    yield f"Budget: {', '.join(caps)}. Sandbox: {config.sandbox.kind}"
    if config.confirm_runs:
        yield (
            f"Then {2 * config.confirm_runs} closing runs test the last gain on fresh seeds, "
            "plus any cells it lacks"
        )
    if not history.frozen.task["isolated"]:
        yield ISOLATION_WARNING


def format_incident(record: records.Record) -> str | None:
    """Return the message for a record of an unplanned event, or None for any other record."""
    match record:
        case records.Notice():
            return record.text
        case records.Amendment():
            changes = ", ".join(f"{key}={value}" for key, value in record.changes.items())
            return f"Amended: {changes}"
        case records.Stop():
            return f"Stopped: {record.reason}"
        case records.RunRefunded():
            return f"Run {record.key} was not charged: {record.reason}"
        case records.TaskRevised():
            paths = (
                truncate_middle(", ".join(record.paths), MAX_LINE_CHARACTERS) or "its environment"
            )
            return f"The study now uses the fixed task. Changed: {paths}"
        case records.Rescoring():
            return f"Stored answers were scored again at no charge: {len(record.results)} changed"
        case records.ScorerErrorAccepted():
            return f"Scorer errors at {', '.join(record.locations)} now count as invalid answers"
        case records.CallEnded(outcome="no_submission"):
            return f"{record.member} submitted nothing in {record.call}: {record.reason}"
    return None


def format_record(history: History, config: Config, record: records.Record) -> Iterator[str]:
    match record:
        case records.Frozen():
            yield from format_plan(history, config)
        case records.Stop():
            pass  # format_status prints the reason at exit.
        case records.StageOpened():
            repeat_suffix = " again" * (
                record.key == ids.make_stage_id(0, records.Phase.DISCUSSION, 2)
            )
            yield f"Round {record.round}: {PHASE_LABELS[record.phase]}{repeat_suffix}"
        case records.Assignment():
            titles = {entry.id: entry.name for entry in board.get_entries(history)}
            for member, entry in record.output.entries.items():
                yield f"  {member} takes: {_truncate_line(titles[entry])}"
        case records.Selection():
            for protocol in record.output.protocols:
                title = _truncate_line(protocol.proposal.title)
                yield f"  {protocol.id} by {protocol.author}: {title}"
        case records.Returned():
            yield f"  {record.member}'s submission was returned: {_truncate_line(record.reason)}"
        case records.RunResult():
            yield f"  Run {record.run}: {_format_result(record)}"
            for error in iterate_scorer_errors(record):
                last_line = _truncate_line(error.log.splitlines()[-1] if error.log else "")
                yield f"    At {get_error_location(error)}, hidden from members: {last_line}"
        case records.Adoption() if run_key := record.output.run_key:
            yield f"  Adopted {run_key}{_format_adoption_gain(history, run_key)}"
        case records.FinalRunPlan():
            yield f"Closing: {record.output.reason}"
        case _ if text := format_incident(record):
            yield text if isinstance(record, records.Notice) else _truncate_line(text)


def _format_result(result: records.RunResult) -> str:
    duration = f" in {format_duration(result.wall_seconds)}" if result.wall_seconds else ""
    if (score := lineage.get_score(result)) is not None:
        return f"{format_score(score)}{duration}"
    reason = _truncate_line(result.reason or "")
    return f"{result.outcome.replace('_', ' ')}{duration}. {reason}".rstrip()


def _format_adoption_gain(history: History, run_key: str) -> str:
    run = history.get_attempts(run_key)[-1]
    if run.factor_off or not run.protocol:
        return ", the cell that beat its full candidate"
    protocol_result = get_protocol_result(history, lineage.get_protocol(history, run.protocol))
    return f", a gain of {format_gain(protocol_result.gain)}"


def _truncate_line(text: str) -> str:
    return truncate_middle(to_single_line(text), MAX_LINE_CHARACTERS)
