import json
from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.eval.loopback import RawResponse, calling
from inforsi.pipeline.core.errors import Stopped
from tests.providers.support import (
    CONVERSATION,
    complete_with_reply,
    encode_event,
    make_delta,
    make_stream_response,
    request_completion,
    serve_replies,
)

DONE = b"data: [DONE]\n\n"


def make_call_delta(arguments, name=None, **fields):
    return make_delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@given(st.integers(1, 40), st.sampled_from([b"\n", b"\r\n"]))
def test_stream_assembly_is_independent_of_chunk_boundaries(size, line_end):
    body = b"".join(
        [
            b": keep-alive\n\n",
            make_delta(role="assistant", content=None, reasoning_content="想"),
            make_delta(role="assistant", reasoning_content="好了"),
            make_delta(content="\ud83d"),
            make_delta(content="\ude00"),
            make_call_delta("", "read", index=0, id="call_0", type="function"),
            make_call_delta('{"b"', "write", index=1, id="call_1", type="function"),
            make_call_delta('{"a": 1}', index=0),
            make_call_delta(": 2}", "write", index=1, id="call_1"),
            make_delta("length"),
            encode_event({"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 4}}),
            DONE,
        ]
    ).replace(b"\n", line_end)
    completion = complete_with_reply(
        make_stream_response([body[i : i + size * 9] for i in range(0, len(body), size * 9)])
    )
    expected = calling(("read", {"a": 1}), ("write", {"b": 2}))
    assert completion.message == expected | {"content": "😀", "reasoning_content": "想好了"}
    assert (completion.truncated, completion.input_tokens, completion.output_tokens) == (True, 9, 4)


@pytest.mark.parametrize("fields", [{}, {"index": 0}, {"index": 0, "id": "same"}])
def test_complete_calls_are_separated_without_distinct_indexes(fields):
    chunks = [make_call_delta("{}", "a", **fields), make_call_delta("{}", "b", **fields), DONE]
    calls = complete_with_reply(make_stream_response(chunks)).message["tool_calls"]
    assert [call["function"] for call in calls] == [
        {"name": "a", "arguments": "{}"},
        {"name": "b", "arguments": "{}"},
    ]


def test_complete_stream_survives_connection_error():
    def generate_chunks():
        yield make_delta("stop", content="paid for")
        raise ConnectionError

    assert (
        complete_with_reply(make_stream_response(generate_chunks())).message["content"]
        == "paid for"
    )


def test_complete_stream_returns_while_connection_is_open():
    test_finished = Event()

    def generate_chunks():
        yield make_delta("stop", content="paid for") + DONE
        test_finished.wait()

    assert (
        complete_with_reply(make_stream_response(generate_chunks())).message["content"]
        == "paid for"
    )
    test_finished.set()


REASONING_ITEM = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "gAAA"}
CALL = {"type": "function_call", "call_id": "call_1", "name": "submit", "arguments": "{}"}
MESSAGE_ITEM = {"type": "message", "phase": "commentary", "content": [{"text": "Submitting."}]}
RESPONSE = {
    "status": "completed",
    "error": None,
    "output": [REASONING_ITEM, MESSAGE_ITEM, CALL | {"id": "fc_1", "status": "completed"}],
    "usage": {
        "input_tokens": 90,
        "input_tokens_details": {"cached_tokens": 64},
        "output_tokens": 7,
    },
}


def make_response_stream(kind, **overrides):
    started = encode_event({"type": "response.created", "response": {"output": [], "error": None}})
    return make_stream_response(
        [started, encode_event({"type": f"response.{kind}", "response": RESPONSE | overrides})]
    )


@pytest.mark.parametrize(
    "response", [RawResponse(200, {}, RESPONSE), make_response_stream("completed")]
)
def test_responses_api_round_trips_conversation_and_reasoning(response):
    with serve_replies(response) as server:
        completion = request_completion(server, path="/responses")
        result = {"role": "tool", "tool_call_id": "call_1", "content": "accepted"}
        request_completion(
            server,
            [*CONVERSATION, json.loads(json.dumps(completion.message)), result],
            path="/responses",
        )
    assert (completion.input_tokens, completion.cached_tokens, completion.output_tokens) == (
        90,
        64,
        7,
    )
    assert completion.message["tool_calls"][0]["function"] == {"name": "submit", "arguments": "{}"}
    assert server.request_metadata[1].path == "/v1/responses"
    assert server.requests[1] == {
        "model": "tested",
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "tools": [
            {
                "type": "function",
                "name": "submit",
                "strict": False,
                "parameters": {"type": "object"},
            }
        ],
        "input": [
            *CONVERSATION,
            REASONING_ITEM,
            {"role": "assistant", "content": "Submitting.", "phase": "commentary"},
            CALL,
            {"type": "function_call_output", "call_id": "call_1", "output": "accepted"},
        ],
    }


@pytest.mark.parametrize(
    ("overrides", "reply"),
    [
        ({"path": "/responses", "name": "other"}, make_response_stream("completed")),
        ({}, {"content": "ok"}),
    ],
)
def test_encrypted_reasoning_is_not_sent_to_another_model_or_api(overrides, reply):
    message = complete_with_reply(make_response_stream("completed"), path="/responses").message
    with serve_replies(reply) as server:
        request_completion(server, [*CONVERSATION, message], **overrides)
    assert "gAAA" not in json.dumps(server.requests)
    assert "call_1" in json.dumps(server.requests)


def test_incomplete_response_is_truncated():
    response = make_response_stream(
        "incomplete", incomplete_details={"reason": "max_output_tokens"}
    )
    assert complete_with_reply(response, path="/responses").truncated


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (
            make_response_stream("failed", error={"code": "insufficient_quota", "message": "No"}),
            "exhausted",
        ),
        (
            make_stream_response(
                [encode_event({"type": "error", "message": "Over the context window"})]
            ),
            "context_tokens",
        ),
        (make_response_stream("in_progress"), "ended early"),
    ],
)
def test_response_stream_errors_are_classified(response, reason):
    with pytest.raises(Stopped, match=reason):
        complete_with_reply(response, path="/responses")
