"""Invariants of a killed and resumed study. Each check yields one message per violation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from inforsi import History, records
from inforsi.eval.recovery.team import LoggedRequest

INTERRUPTED = ("error", "process interrupted")


@dataclass(frozen=True)
class Kill:
    timestamp: float
    """From `time.monotonic()`."""
    history: History
    """The ledger's history immediately after the kill."""
    request_count: int
    """The number of requests that the server had received at the kill."""


@dataclass(frozen=True)
class RepeatedRequest:
    """A request that was sent again."""

    first: LoggedRequest
    second: LoggedRequest
    kill: Kill | None
    """The kill at which `first` was in flight, if any."""

    @property
    def reply_age(self) -> float | None:
        """Seconds from the server's reply to the kill. None if it had not replied."""
        response_time = self.first.response_time
        return (
            self.kill.timestamp - response_time
            if self.kill and response_time and response_time < self.kill.timestamp
            else None
        )


def _get_duty_and_turn(usage: records.Usage) -> tuple[str, int]:
    """Drop the call's attempt number from `usage.key`, because a kill changes it."""
    return usage.duty, int(usage.key.rpartition("/")[2])


def find_repeated_requests(
    requests: Sequence[LoggedRequest], kills: Sequence[Kill]
) -> Iterator[RepeatedRequest]:
    """Yield each repeated request, with the kill at which it was in flight.

    A request is in flight if it is a member's last before a kill and the ledger has no reply.
    """
    indices_by_turn: dict[tuple[str, int], list[int]] = {}
    for index, request in enumerate(requests):
        indices_by_turn.setdefault((request.duty, request.turn), []).append(index)
    for (duty, turn), indices in indices_by_turn.items():
        for first, second in pairwise(indices):
            kill = next((kill for kill in kills if first < kill.request_count <= second), None)
            if kill and (
                (duty, turn) in map(_get_duty_and_turn, kill.history.get_all(records.Usage))
                or any(later.duty == duty for later in requests[first + 1 : kill.request_count])
            ):
                kill = None
            yield RepeatedRequest(requests[first], requests[second], kill)


def check_repeated_requests(
    requests: Sequence[LoggedRequest], kills: Sequence[Kill]
) -> Iterator[str]:
    for repeat in find_repeated_requests(requests, kills):
        label = f"Turn {repeat.first.turn} of {repeat.first.duty}"
        if not repeat.kill:
            yield f"{label} was requested again, but was not in flight at a kill."
        elif repeat.first.body != repeat.second.body:
            yield f"{label} was requested again with a different body."


def check_double_charges(history: History) -> Iterator[str]:
    """Count refunded starts too: killing the controller must never discard a run's work."""
    starts = history.get_all(records.RunStarted)
    start_counts = Counter(
        history.get_required(records.RunRegistered, start.key).run_key for start in starts
    )
    yield from (
        f"{run_key} was started {count} times."
        for run_key, count in start_counts.items()
        if count > 1
    )


def check_lost_records(history: History, kills: Sequence[Kill]) -> Iterator[str]:
    for kill_number, kill in enumerate(kills, 1):
        if history.records[: len(kill.history.records)] != kill.history.records:
            yield f"Records stored before kill {kill_number} were changed or lost."
        for call in kill.history.get_pending_calls():
            end = history.get(records.CallEnded, call.key)
            if not end or (end.outcome, end.reason) != INTERRUPTED:
                yield f"The call {call.key} was not closed as interrupted."
    yield from (f"The run {run.key} has no result." for run in history.get_pending_runs())


def extract_outcome(history: History) -> dict[str, object]:
    """Return a study's requests, scores and decisions, without timestamps or attempt numbers."""
    outcome: dict[str, object] = {}
    for record in history.records:
        name = f"{record.kind} {record.key}"
        match record:
            case records.Decision():
                outcome[name] = record.inputs, record.output, record.seed
            case records.RunResult():
                experiments = {
                    experiment_id: (result.outcome, result.score)
                    for experiment_id, result in record.experiments.items()
                }
                outcome[name] = record.outcome, record.score, experiments
            case records.CodeVersion():
                outcome[name] = record.fingerprint, record.parent
            case records.Skip() | records.End():
                outcome[name] = record.reason
            case records.Usage():
                outcome[f"{record.kind} {_get_duty_and_turn(record)}"] = True
            case records.Submission() | records.StageClosed():
                outcome[name] = True
    return outcome | {"runs charged": history.started, "notes": len(history.get_all(records.Note))}


def check_same_outcome(history: History, reference: History) -> Iterator[str]:
    actual, expected = extract_outcome(history), extract_outcome(reference)
    for name in sorted({*actual, *expected}):
        if actual.get(name) != expected.get(name):
            yield f"{name} is {actual.get(name)}, but {expected.get(name)} without kills."
