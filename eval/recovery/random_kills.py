"""Send SIGKILL at seeded random times and resume, until each study has finished."""

import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from inforsi import History, records
from inforsi.eval.recovery import checks
from inforsi.eval.recovery.study_process import StudyProcess, open_study_process
from inforsi.eval.recovery.team import RequestMeter

# Two rounds: a repair, two cells and a diagnosis, then a repair, then the closing runs.
STUDY_OVERRIDES = ("runs=10", "discussions=1", "confirm_runs=1")
MAX_REPLY_SECONDS = 0.3
POLL_SECONDS = 0.001


@dataclass
class KillStatistics:
    study_count: int = 0
    request_count: int = 0
    kills: list[checks.Kill] = field(default_factory=list)
    repeats: list[checks.RepeatedRequest] = field(default_factory=list)
    runs: Counter[str] = field(default_factory=Counter)
    refund_count: int = 0
    violations: list[str] = field(default_factory=list)

    def format_lines(self) -> Iterator[str]:
        ages = [age for repeat in self.repeats if (age := repeat.reply_age) is not None]
        histories = [kill.history for kill in self.kills]
        yield f"{len(self.kills)} kills in {self.study_count} studies"
        unfrozen_count = sum(not history.get_last(records.Frozen) for history in histories)
        pending_call_count = sum(bool(history.get_pending_calls()) for history in histories)
        yield f"  before the freeze: {unfrozen_count}"
        yield f"  with a call open: {pending_call_count}"
        yield f"  with a run open: {sum(bool(history.get_pending_runs()) for history in histories)}"
        yield f"    that had been charged: {sum(map(_has_charged_pending_run, histories))}"
        yield f"Runs: {', '.join(f'{count} {purpose}' for purpose, count in self.runs.items())}"
        yield f"  refunded, as the kill came before the start: {self.refund_count}"
        yield f"Requests: {self.request_count}, of which sent again: {len(self.repeats)}"
        max_age_text = f", at most {1000 * max(ages):.0f} ms before the kill" if ages else ""
        yield f"  the reply had left the server: {len(ages)}{max_age_text}"
        yield f"Violations: {len(self.violations)}"


def _has_charged_pending_run(history: History) -> bool:
    return any(history.get(records.RunStarted, run.key) for run in history.get_pending_runs())


def run_random_kills(
    overrides: Sequence[str],
    kill_count: int,
    seed: int,
    max_writes: int,
    report_progress: Callable[[str], None],
) -> KillStatistics:
    """Kill each process after at most `max_writes` ledger writes and a random delay."""
    with open_study_process(*STUDY_OVERRIDES, *overrides) as study:
        study.run_to_completion()
        reference = study.read_history()
    kill_rng, latency_rng, statistics = random.Random(seed), random.Random(seed), KillStatistics()
    while len(statistics.kills) < kill_count:
        meter = RequestMeter(lambda _: time.sleep(latency_rng.uniform(0, MAX_REPLY_SECONDS)))
        with open_study_process(*STUDY_OVERRIDES, *overrides, meter=meter) as study:
            study_kills: list[checks.Kill] = []
            while len(statistics.kills) + len(study_kills) < kill_count:
                if not (kill := _start_and_kill(study, kill_rng, max_writes)):
                    break
                study_kills.append(kill)
            else:
                study.run_to_completion()
            _update_statistics(statistics, study, study_kills, reference)
        violation_count = len(statistics.violations)
        report_progress(f"{len(statistics.kills)}/{kill_count} kills, {violation_count} violations")
    return statistics


def _start_and_kill(
    study: StudyProcess, kill_rng: random.Random, max_writes: int
) -> checks.Kill | None:
    """Return None if the study finished before the kill."""
    write_count = kill_rng.randint(0, max_writes)
    # Short delays end between two records, and long ones during runs, checks and startup.
    delay_seconds = kill_rng.uniform(0, kill_rng.choice((0.02, 0.5, 2)) if write_count else 3)
    process = study.start()
    _wait_for_writes(study, process, write_count)
    with suppress(subprocess.TimeoutExpired):
        process.wait(delay_seconds)
    process.kill()
    kill_time = time.monotonic()
    if process.wait() == 0:
        return None
    study.expect_exit_code(process, -signal.SIGKILL)
    # Read the history first, so that a request in transit has time to be counted.
    history = study.read_history()
    return checks.Kill(kill_time, history, len(study.meter.requests))


def _wait_for_writes(
    study: StudyProcess, process: subprocess.Popen[bytes], write_count: int
) -> None:
    """Count WAL writes, which spreads the kills over the steps regardless of machine load."""

    def get_wal_size() -> int:
        with suppress(FileNotFoundError):
            return (study.directory / "ledger.duckdb.wal").stat().st_size
        return 0

    previous_size = get_wal_size()
    while write_count and process.poll() is None:
        time.sleep(POLL_SECONDS)
        if (current_size := get_wal_size()) != previous_size:
            previous_size, write_count = current_size, write_count - 1


def _update_statistics(
    statistics: KillStatistics, study: StudyProcess, kills: list[checks.Kill], reference: History
) -> None:
    history, requests = study.read_history(), study.meter.requests
    statistics.study_count += 1
    statistics.kills += kills
    statistics.request_count += len(requests)
    statistics.repeats += checks.find_repeated_requests(requests, kills)
    statistics.runs.update({purpose.value: count for purpose, count in history.started.items()})
    statistics.refund_count += len(history.get_all(records.RunRefunded))
    violations = [
        *checks.check_repeated_requests(requests, kills),
        *checks.check_double_charges(history),
        *checks.check_lost_records(history, kills),
        *checks.check_same_outcome(history, reference),
        *(f"{leftover} was not cleaned up." for leftover in study.list_leftovers()),
    ]
    statistics.violations += (
        f"Study {statistics.study_count}: {violation}" for violation in violations
    )
