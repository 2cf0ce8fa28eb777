"""A hypothesis's metrics: the specification passed to a run, and the metrics.json it writes."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic.alias_generators import to_camel

from inforsi.ledger import History
from inforsi.ledger.records import Measurement, Protocol, Selection
from inforsi.ledger.submissions import Metric
from inforsi.pipeline.core import ids
from inforsi.pipeline.state import lineage

METRICS_FILE = "metrics.json"
ANSWER_PATH, SAFEGUARD_TRIGGERS = "answer-path", "safeguard-triggers"
MAIN_PATH = "main"
MAX_METRICS_BYTES = 1 << 20


def build_metrics_spec(history: History, round: int, protocol: str | None) -> list[dict[str, Any]]:
    """Return the specification for `protocol`, or for the round's diagnostic run if it is None."""
    metrics: list[Metric] = []
    if protocol:
        metrics = lineage.get_protocol(history, protocol).proposal.metrics
    elif selection := history.get_decision(Selection, round):
        metrics = [
            metric.model_copy(update={"missing": "recordMissing"})
            for experiment in selection.output.experiments
            for metric in experiment.diagnostic.metrics
        ]
    return [{to_camel(key): value for key, value in metric} for metric in metrics]


@dataclass(frozen=True)
class ReportedMetrics:
    values: dict[str, Any]
    read_error: str | None

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            return cls({}, f"no {METRICS_FILE} was written")
        if path.stat().st_size > MAX_METRICS_BYTES:
            return cls({}, f"{METRICS_FILE} is larger than {MAX_METRICS_BYTES} bytes")
        try:
            values = json.loads(path.read_bytes(), parse_int=_parse_integer)
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            return cls({}, f"{METRICS_FILE} does not hold a JSON object")
        return cls(values, None)

    def get_measurements(self, metrics: Sequence[Metric]) -> dict[str, Measurement]:
        return {metric.id: self._get_measurement(metric.id) for metric in metrics}

    def _get_measurement(self, id: str) -> Measurement:
        value = self.values.get(id)
        if (type(value) is float and math.isfinite(value)) or _is_integer(value):
            return Measurement(value=value, missing_because=None)
        if id not in self.values:
            reason = self.read_error or f"{METRICS_FILE} has no such key"
        else:
            reason = "reported as null" if value is None else "not a finite number"
        return Measurement(value=None, missing_because=reason)

    def get_answer_path(self, protocol: Protocol, factor_off: str | None) -> str | None:
        if (path := self.values.get(ANSWER_PATH)) is None:
            return None
        factors = [id for id in ids.get_factor_ids(protocol.proposal) if id != factor_off]
        valid_paths = [
            MAIN_PATH,
            *factors,
            *(safeguard.name for safeguard in protocol.proposal.safeguards),
        ]
        return str(path) if path in valid_paths else f"unknown path: {path!r:.100}"

    def get_safeguard_triggers(self, protocol: Protocol) -> dict[str, int | None]:
        counts = self.values.get(SAFEGUARD_TRIGGERS)
        counts = counts if isinstance(counts, dict) else {}
        triggers = {
            safeguard.name: counts.get(safeguard.name, -1)
            for safeguard in protocol.proposal.safeguards
        }
        return {
            name: count if _is_integer(count) and count >= 0 else None
            for name, count in triggers.items()
        }


def _parse_integer(text: str) -> int | float:
    """Parse a long integer as a float: measurements are floats, and `int` limits its digits."""
    return int(text) if len(text) <= 18 else float(text)


def _is_integer(value: Any) -> bool:
    return type(value) is int and abs(value) < 2**63
