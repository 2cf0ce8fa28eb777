"""Three targeted kills in round zero, and two concurrent studies. Each yields its violations."""

import secrets
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from threading import Event

from inforsi import records
from inforsi.eval.recovery import checks
from inforsi.eval.recovery.study_process import StudyProcess, open_study_process
from inforsi.eval.recovery.team import RequestMeter
from inforsi.eval.scripted import ParsedRequest

ROUND_ZERO_OVERRIDES = ("until=round_zero", "researchers=3")
BASELINE_SECONDS = 3
TIMEOUT_SECONDS = 120


def kill_during_baseline(overrides: Sequence[str]) -> Iterator[str]:
    """Kill while the baseline runs"""
    with open_study_process(
        *ROUND_ZERO_OVERRIDES, *overrides, baseline_seconds=BASELINE_SECONDS
    ) as study:
        study.kill_after_records(records.RunStarted, 1)
        if not (study.list_containers() or study.list_job_pids()):
            yield "The baseline did not outlive the kill."
        yield from _resume_and_check(study)


def kill_during_draft(overrides: Sequence[str]) -> Iterator[str]:
    """Kill while researcher 2 writes its entries, after the others have submitted"""
    drafting, killed = Event(), Event()

    def delay_reply(parsed_request: ParsedRequest) -> None:
        if parsed_request.member == "researcher-2":
            drafting.set()
            killed.wait(TIMEOUT_SECONDS)
        drafting.wait(TIMEOUT_SECONDS)

    with open_study_process(
        *ROUND_ZERO_OVERRIDES, *overrides, meter=RequestMeter(delay_reply)
    ) as study:
        study.kill_after_records(records.Submission, 2)
        killed.set()
        if study.read_history().get(records.Submission, "r0-draft-researcher-2"):
            yield "Researcher 2 had submitted before the kill."
        yield from _resume_and_check(study)


def kill_before_stage_close(overrides: Sequence[str]) -> Iterator[str]:
    """Kill between a stage's last submission and its close"""
    with open_study_process(*ROUND_ZERO_OVERRIDES, *overrides) as study:
        study.kill_after_records(records.Submission, 3)
        if not isinstance(last_record := study.read_history().records[-1], records.Submission):
            yield f"The kill came after {last_record.kind} {last_record.key}."
        yield from _resume_and_check(study)


def run_concurrent_studies(overrides: Sequence[str]) -> Iterator[str]:
    """Start two studies with the same name concurrently"""
    name, overrides = f"twin{secrets.token_hex(4)}", ("until=baseline", *overrides)
    with (
        open_study_process(*overrides, name=name, baseline_seconds=BASELINE_SECONDS) as first,
        open_study_process(*overrides, name=name, baseline_seconds=BASELINE_SECONDS) as second,
    ):
        for study, process in [(twin, twin.start()) for twin in (first, second)]:
            study.expect_exit_code(process, 0)
        runs = [
            run
            for twin in (first, second)
            for run in twin.read_history().get_all(records.RunRegistered)
        ]
        if len({run.container for run in runs}) != 2:
            yield f"The jobs were named {[run.container for run in runs]}."
        for study in (first, second):
            yield from _check_single_baseline(study)


def _check_single_baseline(study: StudyProcess) -> Iterator[str]:
    history = study.read_history()
    for record_type in (records.RunRegistered, records.RunStarted, records.RunResult):
        if (count := len(history.get_all(record_type))) != 1:
            yield f"The baseline has {count} records of the kind {record_type.kind}."
    yield from (f"{leftover} was not cleaned up." for leftover in study.list_leftovers())


def _resume_and_check(study: StudyProcess) -> Iterator[str]:
    requests = study.meter.requests
    kill = checks.Kill(time.monotonic(), study.read_history(), len(requests))
    study.run_to_completion()
    history = study.read_history()
    yield from _check_single_baseline(study)
    yield from checks.check_lost_records(history, [kill])
    yield from checks.check_repeated_requests(requests, [kill])
    for call in kill.history.get_all(records.CallStarted):
        expected_count = 1 if kill.history.get(records.Submission, call.duty) else 2
        if (
            call_count := len(history.get_for_step(records.CallStarted, call.duty))
        ) != expected_count:
            yield f"{call.duty} had {call_count} calls, expected {expected_count}."
    submission_counts = Counter(
        submission.duty for submission in history.get_all(records.Submission)
    )
    for stage in history.get_all(records.StageOpened):
        if not history.get(records.StageClosed, stage.key):
            yield f"{stage.key} was never closed."
        if any(submission_counts[f"{stage.key}-{member}"] != 1 for member in stage.members):
            yield f"{stage.key} does not have one submission from each researcher."
    if not history.get_last(records.Assignment):
        yield "No assignment was made."


TRIALS = (kill_during_baseline, kill_during_draft, kill_before_stage_close, run_concurrent_studies)
