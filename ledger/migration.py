"""Convert the records of ledger format 1, which release 0.1.0 wrote, to the current format.

This part needs only the ledger, so a reader applies it to its private copy. The part that needs
git and the prompts is `pipeline.runner.migration`, which only the writer runs.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from inforsi.ledger.records import (
    CallStarted,
    CodeVersion,
    Outcome,
    RunRefunded,
    RunRegistered,
    RunResult,
    RunStarted,
)

MIGRATABLE_FORMATS = (1,)

KEY_RENAMES = {kind: {"slot": "run_key"} for kind in ("run_registered", "allotment", "adoption")}
"""For each record kind, the old and new names of JSON keys, at any depth of its body."""

_BASELINE_KEY = "base"
_REPAIR_SUFFIX = "-repair"
_CELL_KEY = re.compile(r"r[0-9]+[a-z]-no-(p[0-9]+)")
_RUN_ID = re.compile(r".+-[0-9]+")
_VERSION_TAG = re.compile(r"(r[0-9]+(?:[a-z]|[a-z]-repair|-diagnosis))(?:-no-p[0-9]+)?")
_REPORT_STAMP = re.compile(rb"<!doctype html><!-- \S+ ([0-9]+) ")


class Row(NamedTuple):
    seq: int
    kind: str
    key: str
    body: str


def get_migrated_kinds() -> list[str]:
    return [CodeVersion.kind, RunResult.kind, *KEY_RENAMES]


def migrate_rows(rows: Iterable[Row]) -> Iterator[Row]:
    """Yield the replacement of each row that changes. `rows` must be in `seq` order."""
    parents: dict[str, str | None] = {}
    for row in rows:
        kind, original = row.kind, json.loads(row.body)
        body = _rename_keys(original, KEY_RENAMES.get(kind, {}))
        if kind == CodeVersion.kind:
            parents[row.key] = body["parent"]
            if row.key.endswith(_REPAIR_SUFFIX):
                body["parent"] = parents[body["parent"]]
            elif match := _CELL_KEY.fullmatch(row.key):
                body["omitted_factor"] = match[1]
        elif (kind, row.key) == (RunResult.kind, _BASELINE_KEY) and body[
            "outcome"
        ] != Outcome.VALID:
            kind, body = RunRefunded.kind, _convert_failed_baseline(body)
        if body != original:
            yield Row(row.seq, kind, body["key"], json.dumps(body))


def _rename_keys(value: Any, renames: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {renames.get(key, key): _rename_keys(item, renames) for key, item in value.items()}
    return [_rename_keys(item, renames) for item in value] if isinstance(value, list) else value


def _convert_failed_baseline(result: dict[str, Any]) -> dict[str, Any]:
    return RunRefunded(
        key=result["run"],
        seq=result["seq"],
        at=result["at"],
        reason=f"the baseline failed. {result['reason']}",
        baseline_failed=True,
    ).model_dump(mode="json")


@dataclass(frozen=True)
class CommitEvidence:
    """What a study's other files prove to be committed. Format 1 has no watermark file."""

    report_seq: int
    required_records: dict[tuple[str, str], str]
    """Maps a record's kind and key to a path that is only created after that record's commit."""

    @classmethod
    def collect(cls, directory: Path) -> Self:
        """Call before reading the ledger, so that the evidence is not newer."""
        stamp = None
        with suppress(FileNotFoundError), (directory / "report.html").open("rb") as report:
            stamp = _REPORT_STAMP.match(report.read(256))
        return cls(int(stamp[1]) if stamp else 0, dict(_infer_records(directory)))

    def describe_loss(self, last_seq: int, stored_keys: Iterable[tuple[str, str]]) -> str | None:
        """Return the evidence that records are missing, or None if there is none."""
        if missing_keys := self.required_records.keys() - stored_keys:
            path = min(self.required_records[key] for key in missing_keys)
            return f"it ends at record {last_seq} and lacks the records of {path}"
        if last_seq < self.report_seq:
            return f"it ends at record {last_seq}, but report.html shows {self.report_seq} records"
        return None


def _infer_records(directory: Path) -> Iterator[tuple[tuple[str, str], str]]:
    for path in directory.glob("calls/*/material.md"):
        yield (CallStarted.kind, path.parent.name), f"calls/{path.parent.name}"
    for path in directory.glob("runs/*"):
        if _RUN_ID.fullmatch(path.name):
            kind = RunStarted if (path / "stdout.log").exists() else RunRegistered
            yield (kind.kind, path.name), f"runs/{path.name}"
    # A tag is written before its version's record, but after its coding call has started.
    for path in directory.glob("repo.git/refs/tags/*"):
        if match := _VERSION_TAG.fullmatch(path.name):
            yield (CallStarted.kind, f"{match[1]}-code-1"), f"the tag {path.name} in repo.git"
