"""The ledger's records in memory, indexed so that a step's cost does not grow with the study."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar, cast

from inforsi.ledger.records import (
    CallEnded,
    CallStarted,
    ConversationReset,
    Frozen,
    MemberStepRecord,
    Purpose,
    Record,
    Rescoring,
    RunRefunded,
    RunRegistered,
    RunResult,
    RunStarted,
    Selection,
    Skip,
    TaskRevised,
    Usage,
)

RecordT = TypeVar("RecordT", bound=Record)
StepRecordT = TypeVar("StepRecordT", bound=MemberStepRecord)

CHARACTERS_PER_TOKEN = 4


@dataclass
class UsageTotal:
    """Sums over replies. A sum is None if any reply lacks that value."""

    requests: int = 0
    input_tokens: int | None = 0
    cached_tokens: int | None = 0
    output_tokens: int | None = 0
    cost: float | None = 0
    counted_tokens: int = 0
    """Input and output, estimated from their length where a provider did not report them."""

    def add(self, usage: Usage) -> None:
        self.requests += 1
        for field in ("input_tokens", "cached_tokens", "output_tokens", "cost"):
            total, value = getattr(self, field), getattr(usage, field)
            setattr(self, field, None if total is None or value is None else total + value)
        if usage.input_tokens is None or usage.output_tokens is None:
            self.counted_tokens += usage.characters // CHARACTERS_PER_TOKEN
        else:
            self.counted_tokens += usage.input_tokens + usage.output_tokens


class History:
    """Only the ledger adds records. Concurrent reads are safe, as the lists are append-only."""

    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.records: list[Record] = []
        self._by_key: dict[tuple[str, str], Record] = {}
        self._groups: dict[tuple[str, object], list[Record]] = defaultdict(list)
        self.usage = UsageTotal()
        self.started = dict.fromkeys(Purpose, 0)
        """Runs that started and were not refunded."""
        for record in records:
            self.add(record)

    def add(self, record: Record) -> None:
        # `model_fields_set` is never read, and takes a quarter of a record's memory.
        record.model_fields_set.clear()
        self._by_key[record.kind, record.key] = record
        self._groups[record.kind, None].append(record)
        self._groups[record.kind, record.round].append(record)
        if isinstance(record, MemberStepRecord):
            self._groups[record.kind, record.duty].append(record)
        elif isinstance(record, RunRegistered):
            self._groups[record.kind, record.run_key].append(record)
        elif isinstance(record, Selection):
            for protocol in record.output.protocols:
                self._groups[record.kind, protocol.id].append(record)
        if isinstance(record, Usage):
            self.usage.add(record)
        elif isinstance(record, RunStarted | RunRefunded) and self.get(RunStarted, record.key):
            purpose = self.get_required(RunRegistered, record.key).purpose
            self.started[purpose] += 1 if isinstance(record, RunStarted) else -1
        elif isinstance(record, Rescoring):
            for result in record.results:
                self._supersede(result)
        elif isinstance(record, TaskRevised):
            revised_fields = record.model_dump(include={"task", "environment"})
            self._supersede(self.frozen.model_copy(update=revised_fields))
            if record.baseline:
                self._supersede(record.baseline)
        self.records.append(record)

    def _supersede(self, record: Record) -> None:
        """Make lookups return `record`. `records` keeps the original, as the ledger does."""
        original = self._by_key[record.kind, record.key]
        self._by_key[record.kind, record.key] = record
        for group in (None, record.round):
            records = self._groups[record.kind, group]
            records[records.index(original)] = record

    def _get_group(self, kind: type[RecordT], group: object) -> Sequence[RecordT]:
        return cast(Sequence[RecordT], self._groups.get((kind.kind, group), ()))

    def get_all(self, kind: type[RecordT]) -> Sequence[RecordT]:
        return self._get_group(kind, None)

    def get_in_round(self, kind: type[RecordT], round: int) -> Sequence[RecordT]:
        return self._get_group(kind, round)

    def get_for_step(self, kind: type[StepRecordT], step_name: str) -> Sequence[StepRecordT]:
        return self._get_group(kind, step_name)

    def get_attempts(self, run_key: str) -> Sequence[RunRegistered]:
        return self._get_group(RunRegistered, run_key)

    def get_conversation_start(self, step_name: str) -> int:
        """Return the `seq` after which a step's turns count: that of its last reset, or 0."""
        resets = self.get_all(ConversationReset)
        return max((reset.seq for reset in resets if reset.duty == step_name), default=0)

    def get_selection(self, protocol_id: str) -> Selection:
        return self._get_group(Selection, protocol_id)[0]

    def get(self, kind: type[RecordT], key: str) -> RecordT | None:
        return cast(RecordT | None, self._by_key.get((kind.kind, key)))

    def get_required(self, kind: type[RecordT], key: str) -> RecordT:
        return cast(RecordT, self._by_key[kind.kind, key])

    def get_last(self, kind: type[RecordT]) -> RecordT | None:
        return records[-1] if (records := self.get_all(kind)) else None

    def get_decision(self, kind: type[RecordT], round: int) -> RecordT | None:
        return records[-1] if (records := self.get_in_round(kind, round)) else None

    @property
    def frozen(self) -> Frozen:
        return self.get_required(Frozen, "study")

    def get_skip_reason(self, step: str) -> str | None:
        return skip.reason if (skip := self.get(Skip, step)) else None

    def get_result(self, run: RunRegistered) -> RunResult | None:
        result = self.get(RunResult, run.run_key)
        return result if result and result.run == run.key else None

    def is_pending(self, run: RunRegistered) -> bool:
        return not (self.get(RunRefunded, run.key) or self.get(RunResult, run.run_key))

    def get_pending_runs(self) -> list[RunRegistered]:
        return [run for run in self.get_all(RunRegistered) if self.is_pending(run)]

    def get_pending_calls(self) -> list[CallStarted]:
        return [call for call in self.get_all(CallStarted) if not self.get(CallEnded, call.key)]
