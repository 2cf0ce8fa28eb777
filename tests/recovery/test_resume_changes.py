"""Keys and prompts that differ when a study is resumed."""

import pytest

from inforsi.eval.loopback import ModelServer
from inforsi.eval.recovery.team import RequestMeter
from inforsi.ledger import records
from inforsi.pipeline.members.materials.prompts import Prompts
from tests.recovery.support import assert_run_fails, assert_run_succeeds

pytestmark = pytest.mark.bubblewrap

ADDED_TEXT = "A sentence that was added later."


def list_amendments(study):
    return [amendment.changes for amendment in study.read_history().get_all(records.Amendment)]


def test_transient_overrides_are_applied_but_not_recorded(study):
    with ModelServer(RequestMeter()) as other_server:
        overrides = (f"model.base_url={other_server.base_url}", "model.timeout=99", "concurrency=1")
        assert_run_succeeds(study, "until=round_zero", *overrides)
    assert len(other_server.requests) == 2 and not study.meter.requests
    assert_run_succeeds(study, f"task={study.task}/../{study.task.name}")
    assert study.meter.requests and list_amendments(study) == []


def test_amendments_are_recorded_once_and_higher_budget_reopens_study(study):
    assert "higher max_tokens" in assert_run_fails(study, "max_tokens=1")
    assert len(study.meter.requests) == 1
    assert_run_succeeds(study, "max_tokens=null")
    request_count = len(study.meter.requests)
    for _ in range(2):
        assert_run_succeeds(study, "runs=3", "model.name=stronger")
    expected_changes = [
        {"max_tokens": 1},
        {"max_tokens": None},
        {"runs": 3, "model.name": "stronger"},
    ]
    assert list_amendments(study) == expected_changes
    assert {request.body["model"] for request in study.meter.requests[request_count:]} == {
        "stronger"
    }
    assert len(study.read_history().get_all(records.RunStarted)) == 3


def test_frozen_key_override_is_rejected_without_partial_amendment(study):
    original_records = study.read_history().records
    frozen_by_override = {
        "researchers=2": "researchers=1",
        "seed=8": "seed=7",
        "sandbox=docker": 'sandbox.kind="local"',
        "task=packing26": "task=",
        "model=none": "model.preset=",
    }
    for override, frozen in frozen_by_override.items():
        output = assert_run_fails(study, "runs=9", override)
        assert f"frozen with {frozen}" in output and "name=" in output
    assert study.read_history().records == original_records


@pytest.mark.parametrize("dev_entry", [False, True])
def test_edited_prompts_are_used_only_with_dev_entry(study, monkeypatch, dev_entry):
    sources = Prompts.load_current().sources
    edited = Prompts(sources | {"role.md": f"{ADDED_TEXT}\n{sources['role.md']}"})
    monkeypatch.setattr(Prompts, "load_current", lambda *_: edited)
    for until in ("round_zero", "null"):
        assert_run_succeeds(study, f"dev_entry={dev_entry}", f"until={until}")
    assert {ADDED_TEXT in str(request.body) for request in study.meter.requests} == {dev_entry}
    notices = [notice.text for notice in study.read_history().get_all(records.Notice)]
    assert sum("prompts have changed" in text for text in notices) == (not dev_entry)


def test_modified_frozen_prompts_require_dev_entry(study):
    (study.directory / "prompts" / "role.md").write_text(ADDED_TEXT)
    assert "dev_entry=true" in assert_run_fails(study) and not study.meter.requests
    assert_run_succeeds(study, "dev_entry=true")


def test_edited_task_records_notice_and_is_ignored(study):
    (study.task / "score.py").write_text("def score(answer): return -1")
    assert_run_succeeds(study, "runs=3")
    assert "task's files have changed" in study.read_history().get_last(records.Notice).text
    assert study.read_history().get_required(records.RunResult, "r1a-repair").score == 2.35
