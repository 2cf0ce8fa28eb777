"""A short version of `doit eval_recovery`, and tests that its checks detect violations."""

import pytest

from inforsi import History, Stopped, records
from inforsi.eval import recovery
from inforsi.eval.recovery import checks, targeted_kills
from inforsi.eval.recovery.random_kills import run_random_kills
from inforsi.eval.recovery.team import LoggedRequest
from tests.recovery.support import DOCKER, LOCAL


@pytest.mark.parametrize(
    ("trial", "sandbox"),
    [
        pytest.param(trial, *sandbox_param.values, marks=sandbox_param.marks)
        for trial, sandbox_param in zip(
            targeted_kills.TRIALS, (DOCKER, LOCAL, LOCAL, DOCKER), strict=True
        )
    ],
)
def test_targeted_kill_and_concurrency_trials_report_no_violations(trial, sandbox):
    assert list(trial([sandbox])) == []


@pytest.mark.bubblewrap
def test_randomly_killed_study_matches_reference():
    statistics = run_random_kills(["sandbox=local", "runs=7"], 4, 1, 50, print)
    assert (len(statistics.kills), statistics.violations) == (4, [])
    assert all(statistics.runs[purpose] for purpose in ("repair", "cell", "diagnostic", "confirm"))


def test_only_in_flight_requests_may_be_repeated():
    first, second = LoggedRequest("duty", 0, {}), LoggedRequest("duty", 1, {})
    counts = dict.fromkeys(("input_tokens", "cached_tokens", "output_tokens", "cost"))
    usage = records.Usage(
        key="duty-1/0", duty="duty", call="", member="", model="", characters=0, **counts
    )

    def count_violations(requests, killed_after, *stored_records):
        kills = [checks.Kill(0, History(stored_records), killed_after)]
        return len(list(checks.check_repeated_requests(requests, kills)))

    assert count_violations([first, first], 1) == 0
    assert count_violations([first, first], 2) == 1
    assert count_violations([first, first], 1, usage) == 1
    assert count_violations([first, second, first, second], 2) == 1
    assert count_violations([first, LoggedRequest("duty", 0, {"other": "words"})], 1) == 1


def test_checks_detect_double_start_lost_record_and_changed_score():
    def build_start_records(key):
        fields = {"run_key": "base", "purpose": "baseline", "version": "base", "container": key}
        run = records.RunRegistered(key=key, protocol=None, factor_off=None, seed=1, **fields)
        return [run, records.RunStarted(key=key)]

    def build_scored_history(score):
        result = records.RunResult(key="base", run="base-1", outcome="valid", score=score)
        return History([*build_start_records("base-1"), result])

    assert list(
        checks.check_double_charges(
            History(build_start_records("base-1") + build_start_records("base-2"))
        )
    )
    assert list(
        checks.check_lost_records(
            build_scored_history(2), [checks.Kill(0, build_scored_history(1), 0)]
        )
    )
    assert list(checks.check_same_outcome(build_scored_history(2), build_scored_history(1)))
    assert not list(checks.check_same_outcome(build_scored_history(1), build_scored_history(1)))


@pytest.mark.parametrize("override", ["kils=3", "kills=many", "sandbox=podman"])
def test_invalid_override_error_names_key(override):
    with pytest.raises(Stopped, match=override.partition("=")[0]):
        list(recovery.build_targets([override]))
