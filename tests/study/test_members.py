"""Handling of a model's invalid tool calls, invalid submissions and missing submissions."""

import json

import pytest

import inforsi
from inforsi import records
from inforsi.eval.loopback import RawResponse, calling
from inforsi.eval.scripted import ParsedRequest
from tests.conftest import SHARED
from tests.study.running import StudyRun
from tests.study.support import (
    ONE_RUN_OVERRIDES,
    PROGRAM,
    SINGLE_FACTOR_TEAM,
    SUBMIT_CALL,
    build_write_call,
    override_replies,
)

pytestmark = pytest.mark.bubblewrap


def get_answer_texts(study, step_name):
    return [answer.text for answer in study.answers if answer.duty == step_name]


def test_invalid_tool_calls_are_answered_with_their_cause(tmp_path):
    invalid_calls = calling(
        ("submit_draft", '{"entries": [{"name": "cut'),
        ("submit_draft", ""),
        ("shell", {}),
        build_write_call("x = 1"),
        ("read_code", {"version": "base", "path": "../../ledger.duckdb"}),
        ("read_code", {"version": "r1a"}),
        ("read_code", {"version": "base", "path": "initial.py"}),
    )
    turns = {"r0-draft-researcher-1": [invalid_calls]}
    study = StudyRun(override_replies(turns), tmp_path, *ONE_RUN_OVERRIDES, "until=round_zero")
    tool_answers = [
        message["content"] for message in study.requests[1]["messages"] if message["role"] == "tool"
    ]
    causes = ["Invalid JSON", "entries: Field required", "not a tool", "not a tool"]
    causes += ["There is no file", "versions: base", "def solve"]
    assert [cause in text for cause, text in zip(causes, tool_answers, strict=True)] == [True] * 7
    assert len(study.history.get_all(records.Returned)) == 2
    assert study.result.state == "reached_until"


def test_model_text_is_not_interpolated_in_materials(tmp_path):
    text = "${x} {{ 7 * 7 }} {% raw %} 中文"
    draft = calling(("submit_draft", {"entries": [{"name": "\ud800", "body": text}]}))
    study = StudyRun(
        override_replies({"r0-draft-researcher-1": [draft]}),
        tmp_path,
        *ONE_RUN_OVERRIDES,
        "until=round_zero",
    )
    assert text in study.get_material_text("r0-claim-researcher-1-1")


def test_invalid_research_submissions_are_returned_with_reason(tmp_path):
    def build_finding_reply(run):
        return calling(("submit_analysis", {"findings": [{"statement": "s", "runs": [run]}]}))

    def build_withdrawal_reply(*ids):
        return calling(("submit_discussion", {"body": "b", "withdraw": ids}))

    def build_move_reply(entry_id):
        move = {"entry": entry_id, "reason": "r"}
        return calling(("submit_proposals", {"proposals": [], "remark": "r", "move": move}))

    turns = {
        "r0-discussion1-researcher-1": [
            build_withdrawal_reply("e-researcher-2-1"),
            build_withdrawal_reply("e-researcher-1-1", "e-researcher-1-2"),
            build_withdrawal_reply("e-researcher-1-1"),
        ],
        "r0-claim-researcher-1": [
            calling(("submit_claim", {"choices": ["e-researcher-1-1", "e-researcher-1-2"]})),
            calling(("submit_claim", {"choices": ["e-researcher-1-2"]})),
        ],
        "r1-propose-researcher-1": [
            build_move_reply("e-researcher-1-2"),
            build_move_reply("e-researcher-2-2"),
        ],
        "r1-review-researcher-1": [calling(("submit_reviews", {"reviews": []}))],
        "r1-analyse-researcher-1": [build_finding_reply("r9z-1")],
    }
    study = StudyRun(
        override_replies(turns), tmp_path, *ONE_RUN_OVERRIDES, "researchers=2", "discussions=1"
    )
    reasons = [returned.reason for returned in study.history.get_all(records.Returned)]
    causes = ["your valid entries", "at least one entry", "the valid entries", "at least 2"]
    causes += ["unclaimed entries", "Review each", "no run r9z-1"]
    assert [cause in text for cause, text in zip(causes, reasons, strict=True)] == [True] * 7
    assert "Your entry is e-researcher-2-2" in study.get_material_text("r1-analyse-researcher-1-1")


def test_invalid_code_is_returned_without_charge(tmp_path):
    turns = [
        calling(SUBMIT_CALL),
        calling(build_write_call("def solve(:"), SUBMIT_CALL),
        calling(build_write_call(PROGRAM), build_write_call("", "harness.py"), SUBMIT_CALL),
        calling(
            ("delete_file", {"path": "harness.py"}),
            ("submit_code", {"summary": "s", "locations": []}),
        ),
        calling(("edit_file", {"path": "initial.py", "old": "3.0", "new": "4.0"}), SUBMIT_CALL),
        calling(SUBMIT_CALL),
    ]
    study = StudyRun(override_replies({"r1a-code": turns}), tmp_path, *ONE_RUN_OVERRIDES)
    reasons = [returned.reason for returned in study.history.get_all(records.Returned)]
    causes = ["no commit: p1", "light check failed", "protected", "p1", "was refused"]
    assert [cause in text for cause, text in zip(causes, reasons, strict=True)] == [True] * 5
    assert (study.status["runs_used"], study.status["best"]) == (2, 2.0)


def test_repair_rejects_identical_code_and_accepts_changed_module(tmp_path):
    entry = "from lib import VALUE\n" + PROGRAM.replace("2.0", "VALUE")
    turns = {
        "r1a-code": [
            calling(build_write_call(entry), build_write_call("1 / 0", "lib.py"), SUBMIT_CALL)
        ],
        "r1a-repair-code": [
            calling(SUBMIT_CALL),
            calling(build_write_call("VALUE = 5.0", "lib.py"), SUBMIT_CALL),
        ],
    }
    study = StudyRun(override_replies(turns), tmp_path, *ONE_RUN_OVERRIDES, "runs=3")
    assert "code of r1a-1" in get_answer_texts(study, "r1a-repair-code")[0]
    assert study.status["best"] == 5.0


def test_copy_file_accepts_only_published_versions(tmp_path):
    def build_copy_call(version):
        return "copy_file", {"version": version, "path": "initial.py", "to": "old.py"}

    entry = "import old\n" + PROGRAM.replace("2.0", "old.solve() + 3")
    turns = [
        calling(build_copy_call("r1a")),
        calling(build_copy_call("base"), build_write_call(entry), SUBMIT_CALL),
    ]
    study = StudyRun(override_replies({"r1a-code": turns}), tmp_path, *ONE_RUN_OVERRIDES)
    assert get_answer_texts(study, "r1a-code")[0] == "You can read these versions: base."
    assert study.status["best"] == 4.0


def test_experimenter_cannot_read_concurrent_protocol_run(tmp_path):
    lookup_reply = calling(("read_code", {"version": "r1a"}), ("query", {"text": "r1a-1"}))
    turns = {
        "r1a-code": [calling(build_write_call(PROGRAM), SUBMIT_CALL)],
        "r1b-code": [calling(build_write_call(PROGRAM + "1 / 0"), SUBMIT_CALL)],
        "r1b-repair-code": [lookup_reply, calling(("give_up", {"reason": "Stuck."}))],
        "r1-analyse-researcher-1": [lookup_reply],
    }
    study = StudyRun(
        override_replies(turns),
        tmp_path,
        *ONE_RUN_OVERRIDES,
        "researchers=2",
        "runs=4",
        "until=round_1",
    )
    assert (
        study.history.get_required(records.RunResult, "r1a").seq
        < study.history.get_required(records.CallStarted, "r1b-repair-code-1").seq
    )
    assert get_answer_texts(study, "r1b-repair-code")[:2] == [
        "You can read these versions: base, r1b.",
        "Nothing that is published matches.",
    ]
    file_list, run = get_answer_texts(study, "r1-analyse-researcher-1")[:2]
    assert "initial.py" in file_list
    assert "score 2." in run
    assert study.history.get_skip_reason("r1b-repair") == "the experimenter gave up: Stuck."


def test_missing_submission_in_round_zero_stops_after_other_members_finish(tmp_path):
    team = override_replies({"r0-draft-researcher-2": [{"content": "Thinking."}] * 2})
    first = StudyRun(team, tmp_path, "until=round_zero")
    assert first.result.state == "stopped"
    assert "dev_entry=true" in first.result.reason
    assert "may drop `tools`" in first.result.reason
    assert len(first.history.get_all(records.Submission)) == 2
    assert StudyRun(team, tmp_path, "until=round_zero").requests == []
    assert (
        StudyRun(team, tmp_path, "until=round_zero", "dev_entry=true").result.state
        == "reached_until"
    )


def test_member_without_submission_is_retried_once_then_abstains(tmp_path):
    team = override_replies({"r1-propose-researcher-2": [calling(("query", {"text": "r0"}))] * 99})
    study = StudyRun(team, tmp_path, *ONE_RUN_OVERRIDES, "researchers=2", "turn_limit=3")
    assert study.result.state == "finished"
    assert len(get_answer_texts(study, "r1-propose-researcher-2")) == 6
    assert "abstained" in study.history.get_skip_reason("r1-propose-researcher-2")


def test_resumed_conversation_keeps_files_and_reasoning(tmp_path):
    reasoning_reply = calling(build_write_call(PROGRAM)) | {"reasoning_content": "Because."}
    unauthorized = RawResponse(401, {}, {"error": {"message": "no"}})
    first = StudyRun(
        override_replies({"r1a-code": [reasoning_reply, unauthorized]}),
        tmp_path,
        *ONE_RUN_OVERRIDES,
    )
    assert (first.result.state, first.status["runs_used"]) == ("stopped", 1)
    second = StudyRun(override_replies({"r1a-code": [None, calling(SUBMIT_CALL)]}), tmp_path)
    assert second.requests[0] == first.requests[-1]
    assert second.requests[0]["messages"][2]["reasoning_content"] == "Because."
    assert second.status["best"] == 2.0


@pytest.mark.parametrize(
    ("cap", "raised_cap"), [("max_tokens=1", "max_tokens=null"), ("max_cost=1e-9", "max_cost=9")]
)
def test_cap_stops_before_next_request_and_can_be_raised(tmp_path, cap, raised_cap):
    prices = "model.price.input=1", "model.price.output=1"
    first = StudyRun(SINGLE_FACTOR_TEAM, tmp_path, *ONE_RUN_OVERRIDES, *prices, cap)
    assert (first.result.state, len(first.requests)) == ("stopped", 1)
    assert cap.partition("=")[0] in first.result.reason
    assert StudyRun(SINGLE_FACTOR_TEAM, tmp_path, raised_cap).result.state == "finished"


def test_cost_cap_without_price_is_rejected(tmp_path):
    with pytest.raises(inforsi.Stopped, match="no price is known for scripted"):
        StudyRun(SINGLE_FACTOR_TEAM, tmp_path, "max_cost=5")
    assert not any(tmp_path.iterdir())


def test_insufficient_context_error_names_setting(tmp_path):
    study = StudyRun(SINGLE_FACTOR_TEAM, tmp_path, *ONE_RUN_OVERRIDES, "model.context_tokens=500")
    assert "model.context_tokens=500" in study.result.reason
    assert study.requests == []


def test_members_use_their_configured_models(tmp_path):
    member_overrides = "members.researcher-2.name=second", "members.experimenter.name=coder"
    study = StudyRun(
        SINGLE_FACTOR_TEAM,
        tmp_path,
        *ONE_RUN_OVERRIDES,
        "researchers=2",
        "discussions=1",
        *member_overrides,
    )
    assert {
        (ParsedRequest.from_body(request).member, request["model"]) for request in study.requests
    } == {
        ("researcher-1", "scripted"),
        ("researcher-2", "second"),
        ("experimenter", "coder"),
    }


@pytest.mark.shared
def test_recorded_weak_model_replies_do_not_crash_study(tmp_path):
    paths = sorted((SHARED / "provider-samples").glob("*.json"))
    responses = [json.loads(path.read_text())["response"] for path in paths]
    replies = [
        RawResponse(200, {}, response["body_raw"])
        for response in responses
        if response["status"] == 200
    ]
    reply_iterator = iter(replies * 2)
    overrides = *ONE_RUN_OVERRIDES, "dev_entry=true", "turn_limit=3"
    for _ in range(3):
        study = StudyRun(lambda request: next(reply_iterator), tmp_path, *overrides)
        assert 'finish reason "length"' in study.result.reason
    assert study.status["usage"]["requests"] >= 6
