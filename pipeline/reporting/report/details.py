"""The large parts of a protocol's report: its diff and its conversations.

By default only the best and the last MAX_DETAILED_PROTOCOLS protocols include them, which bounds
the page's size and rendering time.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from inforsi.ledger import Ledger
from inforsi.ledger.records import CodeVersion, Phase, Reply, ToolAnswer
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.formatting import truncate_middle
from inforsi.pipeline.reporting.study_summary import StudySummary
from inforsi.pipeline.state.protocol_results import ProtocolResult
from inforsi.pipeline.versions.diffs import format_diff
from inforsi.pipeline.versions.repository import Repository

MAX_DETAILED_PROTOCOLS = 24
MAX_MESSAGE_CHARACTERS = 6_000
MAX_DIFF_CHARACTERS = 60_000
_REASONING_KEYS = ("reasoning_content", "reasoning")
_LINE_KINDS = {"+++": "file", "---": "file", "@@": "hunk", "+": "added", "-": "removed"}


@dataclass(frozen=True)
class Message:
    label: str
    text: str
    kind: str
    """`said`, `thought`, `call`, `answer` or `refused`."""


class ProtocolDetails:
    def __init__(self, ledger: Ledger, summary: StudySummary, *, full: bool) -> None:
        self._directory, self._history, self.full = ledger.directory, summary.history, full
        recent = (
            summary.protocol_results if full else summary.protocol_results[-MAX_DETAILED_PROTOCOLS:]
        )
        detailed_results = [*summary.adopted[-1:], *recent]
        self.protocols = {result.protocol.id for result in detailed_results}
        self.first_round = recent[0].round if len(recent) < len(summary.protocol_results) else 1
        """Earlier rounds are rendered without details."""
        step_ids = [
            step_id for result in detailed_results for step_id in _get_step_ids(result).values()
        ]
        self._records_by_step = _load_conversations(ledger, step_ids)

    def _truncate_text(self, text: str, max_characters: int) -> str:
        return truncate_middle(text, sys.maxsize if self.full else max_characters)

    def get_diff_lines(self, protocol_result: ProtocolResult) -> list[tuple[str, str]]:
        """Return each diff line's kind and text, relative to the protocol's baseline."""
        protocol_id, history = protocol_result.protocol.id, self._history
        new = history.get(CodeVersion, ids.make_repair_key(protocol_id)) or history.get(
            CodeVersion, protocol_id
        )
        if not new:
            return []
        old = history.get_required(CodeVersion, protocol_result.baseline.key)
        diff = _compute_diff(self._directory, old.commit, new.commit)
        lines = self._truncate_text(diff, MAX_DIFF_CHARACTERS).split("\n")
        return [(_classify_diff_line(line), line) for line in lines]

    def get_conversations(self, protocol_result: ProtocolResult) -> dict[str, list[Message]]:
        return {
            title: [
                Message(
                    message.label,
                    self._truncate_text(message.text, MAX_MESSAGE_CHARACTERS),
                    message.kind,
                )
                for record in self._records_by_step[step_id]
                for message in _iterate_messages(record)
            ]
            for title, step_id in _get_step_ids(protocol_result).items()
            if any(isinstance(record, Reply) for record in self._records_by_step[step_id])
        }


def _classify_diff_line(line: str) -> str:
    return next((kind for prefix, kind in _LINE_KINDS.items() if line.startswith(prefix)), "")


@lru_cache(maxsize=4 * MAX_DETAILED_PROTOCOLS)
def _compute_diff(directory: Path, before: str, after: str) -> str:
    repository = Repository(directory)
    return format_diff(repository.load_program(before), repository.load_program(after))


def _get_step_ids(protocol_result: ProtocolResult) -> dict[str, str]:
    protocol_id, author = protocol_result.protocol.id, protocol_result.protocol.author
    return {
        f"{author} proposes": ids.make_step_id(
            ids.make_stage_id(protocol_result.round, Phase.PROPOSE), author
        ),
        "experimenter implements": ids.make_coding_step_id(protocol_id),
        "experimenter repairs": ids.make_coding_step_id(ids.make_repair_key(protocol_id)),
    }


def _load_conversations(
    ledger: Ledger, step_ids: Sequence[str]
) -> dict[str, list[Reply | ToolAnswer]]:
    """Load all replies in one query, because a ledger read blocks the study's appends."""
    record_types: dict[str, type[Reply | ToolAnswer]] = {
        Reply.kind: Reply,
        ToolAnswer.kind: ToolAnswer,
    }
    query = "SELECT kind, duty, body FROM records WHERE kind IN ? AND duty IN ? ORDER BY seq"
    records_by_step: dict[str, list[Reply | ToolAnswer]] = defaultdict(list)
    rows = ledger.execute_query(query, list(record_types), step_ids)[1] if step_ids else ()
    for kind, step_id, body in rows:
        records_by_step[step_id].append(record_types[kind].model_validate_json(body))
    return records_by_step


def _iterate_messages(record: Reply | ToolAnswer) -> Iterator[Message]:
    if isinstance(record, ToolAnswer):
        kind = "refused" if record.refused else "answer"
        yield Message(f"{record.tool}: {kind}", record.text, kind)
        return
    message: dict[str, Any] = record.message
    for key, kind in (*((key, "thought") for key in _REASONING_KEYS), ("content", "said")):
        if isinstance(text := message.get(key), str) and text.strip():
            yield Message(f"{record.member} {kind}", text, kind)
    for call in message.get("tool_calls") or []:
        function = call["function"]
        yield Message(function["name"], _format_arguments(function["arguments"]), "call")


def _format_arguments(arguments: str) -> str:
    """Format a tool call's JSON arguments with unescaped strings, so that code is readable."""
    format_value = partial(json.dumps, ensure_ascii=False, indent=1)
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(arguments), dict):
            return "\n".join(
                f"{key}: {value if isinstance(value, str) else format_value(value)}"
                for key, value in fields.items()
            )
    return arguments
