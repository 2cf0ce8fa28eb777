"""The step order of a study, tested on records built in memory."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import inforsi
from inforsi.ledger import History
from inforsi.ledger import records as r
from inforsi.ledger.submissions import Draft, EntryText
from inforsi.pipeline.workflow.schedule import get_next_batch
from inforsi.pipeline.workflow.steps import Halt, MemberStep, SkipStage

CONFIG = inforsi.configure("study=packing26")
TEAM = ("researcher-1", "researcher-2", "researcher-3")
FROZEN = r.Frozen(
    id="study",
    seed=1,
    config={},
    typed=(),
    task={"direction": "maximize", "min_gain": 0.0},
    task_is_bundled=True,
    prompt_hashes={},
    environment={},
    inforsi_version="0",
)
REGISTERED = r.RunRegistered(
    key="base-1",
    run_key="base",
    purpose="baseline",
    version="base",
    protocol=None,
    factor_off=None,
    seed=1,
    container="c",
)


def build_baseline_records(outcome="valid"):
    result = r.RunResult(key="base", run="base-1", outcome=outcome, score=1.0)
    return [FROZEN, REGISTERED, r.RunStarted(key="base-1"), result]


def build_stage_opened(stage="r0-draft", members=TEAM):
    return r.StageOpened(key=stage, phase="draft", members=members)


def get_call_fields(member):
    return {"duty": f"r0-draft-{member}", "call": f"r0-draft-{member}-1", "member": member}


def build_submission(member):
    draft = Draft(entries=[EntryText(name="n", body="b")])
    return r.Submission(key=f"r0-draft-{member}", content=draft, **get_call_fields(member))


def build_call_ended(member, outcome, reason="why"):
    return r.CallEnded(outcome=outcome, reason=reason, wall_seconds=None, **get_call_fields(member))


def get_ready_steps(records, **overrides):
    history = History(records)
    batch = get_next_batch(history, CONFIG.model_copy(update=overrides))
    done = {step.name for step in batch if step.is_done(history)}
    return [step for step in batch if step.name not in done and done.issuperset(step.dependencies)]


def get_ready_names(records, **overrides):
    return [step.name for step in get_ready_steps(records, **overrides)]


def build_round_zero_records():
    stages = ["r0-draft", "r0-discussion1", "r0-discussion2", "r0-claim"]
    records = build_baseline_records()
    for stage in stages:
        records += [build_stage_opened(stage), r.StageClosed(key=stage)]
        records += [
            build_submission(member).model_copy(update={"key": f"{stage}-{member}"})
            for member in TEAM
        ]
    output = r.Assigned(entries={}, ranks={})
    decision = {"rule": "assignEntries", "rule_version": 1, "seed": None, "inputs": {}}
    return [*records, r.Assignment(key="r0-assign", output=output, **decision)]


def test_empty_ledger_schedules_freeze():
    assert get_ready_names([]) == ["freeze"]


def test_frozen_study_schedules_baseline():
    assert get_ready_names([FROZEN]) == ["base"]


def test_refunded_baseline_is_rescheduled():
    assert get_ready_names([FROZEN, REGISTERED, r.RunRefunded(key="base-1", reason="no")]) == [
        "base"
    ]


def test_stage_calls_only_members_without_submission():
    records = [*build_baseline_records(), build_stage_opened(), build_submission("researcher-2")]
    assert get_ready_names(records) == ["r0-draft-researcher-1", "r0-draft-researcher-3"]


def test_stage_closes_after_all_submissions():
    assert get_ready_names(
        [*build_baseline_records(), build_stage_opened(), *map(build_submission, TEAM)]
    ) == ["r0-draft-close"]


@pytest.mark.parametrize(
    ("outcome", "dev_entry", "step_type"),
    [
        ("no_submission", False, Halt),
        ("no_submission", True, MemberStep),
        ("error", False, MemberStep),
        ("stopped", False, MemberStep),
    ],
)
def test_last_call_outcome_determines_retry(outcome, dev_entry, step_type):
    records = [
        *build_baseline_records(),
        build_stage_opened(),
        *map(build_submission, TEAM[1:]),
        build_call_ended(TEAM[0], outcome),
    ]
    (step,) = get_ready_steps(records, dev_entry=dev_entry)
    assert type(step) is step_type
    if step_type is Halt:
        assert "dev_entry=true" in step.reason
        assert "r0-draft-researcher-1-1" in step.reason


def test_single_researcher_skips_discussion():
    members = TEAM[:1]
    records = [
        *build_baseline_records(),
        build_stage_opened(members=members),
        build_submission(members[0]),
        r.StageClosed(key="r0-draft"),
    ]
    (step,) = get_ready_steps(records, researchers=1)
    assert isinstance(step, SkipStage)
    assert step.name == "r0-discussion1"


def test_round_one_follows_assignment_unless_until_is_reached():
    assert get_ready_names(build_round_zero_records()) == ["r1-propose-open"]
    assert get_ready_names(build_round_zero_records(), until="round_zero") == []
    assert get_ready_names(build_baseline_records(), until="baseline") == []


@pytest.mark.parametrize("overrides", [{"runs": 1}, {"target": 1.0}])
def test_study_ends_after_baseline_on_budget_or_target(overrides):
    assert get_ready_names(build_baseline_records(), **overrides) == ["closing1"]


STATES = st.sampled_from(["none", "submitted", "error", "stopped", "no_submission"])


@given(st.tuples(STATES, STATES, STATES), st.randoms())
def test_pending_calls_precede_halt_for_any_record_order(states, random):
    call_records = [
        build_submission(member) if state == "submitted" else build_call_ended(member, state)
        for member, state in zip(TEAM, states, strict=True)
        if state != "none"
    ]
    random.shuffle(call_records)
    steps = get_ready_steps([*build_baseline_records(), build_stage_opened(), *call_records])
    pending = [m for m, s in zip(TEAM, states, strict=True) if s in ("none", "error", "stopped")]
    if pending:
        assert [step.member for step in steps] == pending
    elif "no_submission" in states:
        assert {type(step) for step in steps} == {Halt}
    else:
        assert [step.name for step in steps] == ["r0-draft-close"]
