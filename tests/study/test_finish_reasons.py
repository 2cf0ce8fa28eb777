"""A reply that the provider truncated, filtered or refused is not treated as an empty one."""

from threading import Event

import pytest

from inforsi import records
from inforsi.eval.loopback import RawResponse, calling
from inforsi.eval.scripted import ParsedRequest
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.providers import probe_model
from tests.providers.support import (
    make_completion_response,
    make_delta,
    make_settings,
    make_stream_response,
    serve_replies,
)
from tests.study.cli import run_study_cli, write_task
from tests.study.running import StudyRun
from tests.study.support import (
    ONE_RUN_OVERRIDES,
    PROGRAM,
    SINGLE_FACTOR_TEAM,
    SUBMIT_CALL,
    build_write_call,
    override_replies,
)

USAGE = {"prompt_tokens": 10, "completion_tokens": 5}
EMPTY = {"content": None}
TRUNCATED = make_completion_response(EMPTY, "length", usage=USAGE)
TRUNCATED_CALL = make_completion_response(calling(("write_file", '{"pa')), "length", usage=USAGE)
REFUSAL_ITEM = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}


def build_incomplete_response(reason):
    return RawResponse(200, {}, {"output": [], "incomplete_details": {"reason": reason}})


@pytest.mark.parametrize(
    ("path", "reply", "expected"),
    [
        ("", TRUNCATED, '"length".*model.request.max_tokens'),
        ("", TRUNCATED_CALL, '"length".*model.request.max_tokens'),
        ("", make_completion_response(None, "content_filter"), '"content_filter".*model.name'),
        (
            "",
            make_stream_response([make_delta("sensitive", content="Hm")]),
            '"sensitive".*model.name',
        ),
        (
            "",
            make_completion_response(EMPTY, "model_context_window_exceeded"),
            'exceeded".*model.context_tokens',
        ),
        ("", make_completion_response({"refusal": "No."}), '"refusal".*model.name'),
        ("", make_completion_response(EMPTY, "RECITATION"), '"RECITATION".*model.name'),
        ("", make_completion_response({"content": "Hello."}, "eos_token"), "drops `tools`"),
        ("", RawResponse(400, {}, {"error": {"code": "content_filter"}}), "content policy"),
        ("/responses", build_incomplete_response("max_output_tokens"), "request.max_output_tokens"),
        ("/responses", build_incomplete_response("content_filter"), '"content_filter"'),
        ("/responses", build_incomplete_response("reasoning_deadline_exceeded"), r"ing\.effort"),
        ("/responses", RawResponse(200, {}, {"output": [REFUSAL_ITEM]}), '"refusal".*model.name'),
        ("/responses", RawResponse(200, {}, {"error": {"code": "bio_policy"}}), "content policy"),
    ],
)
def test_probe_error_names_finish_reason_and_setting(path, reply, expected):
    with serve_replies(reply) as server, pytest.raises(Stopped, match=expected):
        probe_model(make_settings(server.base_url + path), Event())


@pytest.mark.bubblewrap
@pytest.mark.parametrize(
    ("step_name", "replies", "finish_reason"),
    [
        ("r0-draft-researcher-1", [TRUNCATED] * 2, "length"),
        (
            "r1-propose-researcher-1",
            [make_completion_response(EMPTY, "sensitive", usage=USAGE)],
            "sensitive",
        ),
        ("r1-propose-researcher-1", [TRUNCATED, EMPTY], "length"),
        ("r1a-code", [TRUNCATED_CALL] * 2, "length"),
    ],
)
def test_incomplete_reply_stops_study_and_rerun_retries(
    tmp_path, step_name, replies, finish_reason
):
    def answer_incompletely(request):
        parsed = ParsedRequest.from_body(request)
        return (
            replies[parsed.turn % len(replies)]
            if parsed.duty == step_name
            else SINGLE_FACTOR_TEAM(request)
        )

    def answer_completely(request):
        is_coding = ParsedRequest.from_body(request).phase == "implement"
        return (
            calling(build_write_call(PROGRAM), SUBMIT_CALL)
            if is_coding
            else SINGLE_FACTOR_TEAM(request)
        )

    for attempt in (1, 2):
        study = StudyRun(answer_incompletely, tmp_path, *ONE_RUN_OVERRIDES, "turn_limit=3")
        assert study.result.state == "stopped" and f'"{finish_reason}"' in study.result.reason
        assert "tools" not in study.result.reason and "dev_entry" not in study.result.reason
        assert len(study.history.get_for_step(records.Usage, step_name)) == attempt * len(replies)
    study = StudyRun(answer_completely, tmp_path)
    assert (study.result.state, study.status["runs_used"]) == ("finished", 2)
    assert all(end.outcome != "no_submission" for end in study.history.get_all(records.CallEnded))
    assert "incomplete_reason" not in str(study.requests)


@pytest.mark.bubblewrap
def test_filtered_reply_exits_with_status_1(tmp_path):
    team = override_replies(
        {"r1-propose-researcher-1": [make_completion_response(EMPTY, "content_filter")] * 9}
    )
    study = run_study_cli(write_task(tmp_path / "task"), team)
    assert study.exit_code == 1 and 'finish reason "content_filter"' in study.output


@pytest.mark.bubblewrap
def test_single_truncated_reply_is_followed_by_reminder(tmp_path):
    study = StudyRun(
        override_replies({"r1-propose-researcher-1": [TRUNCATED]}), tmp_path, *ONE_RUN_OVERRIDES
    )
    assert (study.result.state, study.status["runs_used"]) == ("finished", 2)
    assert "cut off at the output limit" in str(study.requests)
