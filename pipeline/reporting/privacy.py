"""Which of a validator's private values a report shows, and under which heading."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from pydantic import JsonValue

from inforsi.ledger.records import Scored
from inforsi.tasks import TaskConfig
from inforsi.tasks.format import layout

_IMPORT_LIBRARY = f"{layout.SUPPORT}/harness-import"


@dataclass(frozen=True)
class PrivacyPolicy:
    task_directory: Path
    task: TaskConfig
    full: bool

    @property
    def hides_pictures(self) -> bool:
        """A task's picture.py can read heldout/, so its output may show held-out data."""
        return not self.full and (self.task_directory / layout.HELD_OUT).is_dir()

    def select_private_values(self, result: Scored) -> Mapping[str, JsonValue]:
        """Return all private values for a full report, and otherwise only a numeric `score`."""
        if self.full:
            return result.private
        score = result.private.get("score")
        return {"score": score} if type(score) in (int, float) else {}

    def format_heading(self, result: Scored) -> str:
        heading = "Private figures" if self.full else "Held-out score"
        return f"{heading}, which no member saw" if self._is_unseen(result) else heading

    def _is_unseen(self, result: Scored) -> bool:
        # An imported evaluator shares its sandbox with the candidate, which can read its data.
        if not self.task.isolated or (self.task_directory / _IMPORT_LIBRARY).is_dir():
            return False
        metrics = [measurement.value for measurement in result.metrics.values()]
        public = list(_iterate_scalars([result.score, result.reason, result.details, metrics]))
        public_text = "\n".join(value for value in public if isinstance(value, str))
        return not any(
            value in public or str(value) in public_text
            for value in _iterate_scalars(self.select_private_values(result))
        )


def redact_stop_reason(reason: str) -> str:
    """Return the first line. The others may quote a scorer's traceback, with held-out data."""
    return reason.partition("\n")[0]


def _iterate_scalars(value: object) -> Iterator[object]:
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _iterate_scalars(item)
    elif value is not None:
        yield value
