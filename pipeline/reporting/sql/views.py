"""The documented SQL views. Values derived by `state` are loaded as rows, not recomputed in SQL."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from inforsi.ledger.records import CallEnded, CallStarted, Usage
from inforsi.pipeline.reporting.study_summary import StudySummary

Rows = Iterator[tuple[Any, ...]]


@dataclass(frozen=True)
class View:
    name: str
    description: str
    columns: dict[str, str]
    """The DuckDB type of each column, by name."""
    iterate_rows: Callable[[StudySummary], Rows]


VIEWS: list[View] = []


def _register_view(
    name: str, description: str, columns: str
) -> Callable[[Callable[[StudySummary], Rows]], None]:
    """Add a view to VIEWS. `columns` lists `name [TYPE]` items; the default type is VARCHAR."""

    def register_function(iterate_rows: Callable[[StudySummary], Rows]) -> None:
        definitions = (column.strip().partition(" ") for column in columns.split(","))
        types = {column: type or "VARCHAR" for column, _, type in definitions}
        VIEWS.append(View(name, description, types, iterate_rows))

    return register_function


def _format_utc(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp, UTC).replace(tzinfo=None).isoformat()


@_register_view(
    "runs",
    "A formal run that was not refunded",
    """id, round INTEGER, purpose, protocol, factor_off, seed BIGINT, outcome, score DOUBLE, reason,
    wall_seconds DOUBLE, cpu_seconds DOUBLE, peak_memory_bytes BIGINT, answer_path, metrics JSON,
    details JSON, private JSON, log, registered_at TIMESTAMP""",
)
def _iterate_run_rows(summary: StudySummary) -> Rows:
    for run in summary.runs:
        registration, result = run.registration, run.result
        result_columns: tuple[Any, ...] = (None,) * 11
        if result:
            metrics = {id: measurement.value for id, measurement in result.metrics.items()}
            result_columns = (
                *(result.outcome, result.score, result.reason),
                *(result.wall_seconds, result.cpu_seconds, result.peak_memory_bytes),
                *(result.answer_path, metrics, result.details, result.private, result.log),
            )
        registration_columns = (
            registration.round,
            registration.purpose,
            registration.protocol,
            registration.factor_off,
            registration.seed,
        )
        yield run.id, *registration_columns, *result_columns, _format_utc(registration.at)


@_register_view(
    "protocols",
    "A selected proposal, and what became of it",
    """id, round INTEGER, author, entry, title, hypothesis, mechanism, predicted_low DOUBLE,
    predicted_high DOUBLE, prediction, run, baseline_run, gain DOUBLE, standing, adopted BOOLEAN,
    voided BOOLEAN""",
)
def _iterate_protocol_rows(summary: StudySummary) -> Rows:
    for result in summary.protocol_results:
        protocol, proposal = result.protocol, result.protocol.proposal
        yield (
            *(protocol.id, result.round, protocol.author, protocol.entry),
            *(proposal.title, proposal.hypothesis, proposal.mechanism),
            *(proposal.predicted_low, proposal.predicted_high, result.prediction),
            *(result.result and result.result.run, result.baseline.run, result.gain),
            *(summary.get_protocol_status(result), bool(result.adopted), bool(result.voided)),
        )


@_register_view(
    "effects",
    "A factor of a protocol. Effects need not add up to the gain",
    "protocol, round INTEGER, factor, name, cell_run, effect DOUBLE, reading",
)
def _iterate_effect_rows(summary: StudySummary) -> Rows:
    for result in summary.protocol_results:
        for effect in result.effects:
            effect_columns = (effect.cell and effect.cell.run, effect.effect, effect.classification)
            yield result.protocol.id, result.round, effect.id, effect.factor.name, *effect_columns


@_register_view(
    "findings",
    "A researcher's conclusion, and the runs that it cites",
    "round INTEGER, authors VARCHAR[], statement, runs VARCHAR[]",
)
def _iterate_finding_rows(summary: StudySummary) -> Rows:
    for round in summary.rounds:
        for finding in round.findings:
            yield finding.round, finding.authors, finding.statement, finding.runs


@_register_view(
    "calls",
    "A call to a member, which may take several requests",
    """id, round INTEGER, step, member, phase, model, outcome, reason, wall_seconds DOUBLE,
    started_at TIMESTAMP""",
)
def _iterate_call_rows(summary: StudySummary) -> Rows:
    for call in summary.history.get_all(CallStarted):
        end = summary.history.get(CallEnded, call.key)
        result_columns = (end.outcome, end.reason, end.wall_seconds) if end else (None,) * 3
        call_columns = (call.round, call.duty, call.member, call.phase, call.model)
        yield call.key, *call_columns, *result_columns, _format_utc(call.at)


@_register_view(
    "usage",
    "A request that a model answered. Cost is in US dollars",
    """call, round INTEGER, member, model, input_tokens BIGINT, cached_tokens BIGINT,
    output_tokens BIGINT, cost DOUBLE, answered_at TIMESTAMP""",
)
def _iterate_usage_rows(summary: StudySummary) -> Rows:
    for record in summary.history.get_all(Usage):
        tokens = (record.input_tokens, record.cached_tokens, record.output_tokens)
        call_columns = (record.call, record.round, record.member, record.model)
        yield *call_columns, *tokens, record.cost, _format_utc(record.at)
