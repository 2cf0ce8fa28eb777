import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from inforsi.eval.loopback import RawResponse, calling
from inforsi.pipeline.core.errors import Stopped
from tests.conftest import SHARED
from tests.providers.support import (
    CONVERSATION,
    TOOLS,
    complete_with_reply,
    make_completion_response,
    request_completion,
    serve_replies,
)


def resend_message(message):
    """Return `message` as the server receives it after a JSON round trip."""
    with serve_replies({"content": "ok"}) as server:
        request_completion(server, [*CONVERSATION, json.loads(json.dumps(message))])
    return server.requests[0]["messages"][1]


def get_functions(message):
    return [call["function"] for call in message["tool_calls"]]


def test_only_configured_fields_are_sent():
    with serve_replies({"content": "ok"}) as server:
        request_completion(server, request={"thinking": {"type": "enabled"}, "temperature": None})
    assert server.requests == [
        {
            "model": "tested",
            "messages": CONVERSATION,
            "tools": TOOLS,
            "thinking": {"type": "enabled"},
        }
    ]


@pytest.mark.parametrize(
    "reasoning",
    [
        {"reasoning_content": "想一想"},
        {"reasoning_content": ""},
        {"reasoning": "hm", "reasoning_details": [{"type": "reasoning.encrypted", "data": "AA"}]},
    ],
)
def test_only_reasoning_fields_are_sent_back(reasoning):
    message = calling(("submit", {})) | reasoning | {"content": "x"}
    message["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "sig"}}
    assert (
        resend_message(complete_with_reply(message | {"annotations": [], "audio": None}).message)
        == message
    )


@pytest.mark.parametrize(
    ("message", "content"),
    [
        ({"content": None, "tool_calls": []}, ""),
        ({"content": None, "refusal": "No."}, "No."),
        ({"content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}, "ab"),
        ({"content": "a\ud800b\0"}, "a\ufffdb\ufffd"),
    ],
)
def test_content_is_normalized_to_text(message, content):
    stored = complete_with_reply(message).message
    assert stored == {"role": "assistant", "content": content}
    assert resend_message(stored)["content"]


def test_call_ids_are_unique_and_deterministic():
    ids = ["same", "same", None, "", 7]
    message = {"tool_calls": [{"id": i, "function": {"name": "submit"}} for i in ids]}
    with serve_replies(message) as server:
        first = request_completion(server).message
        second = request_completion(server, [*CONVERSATION, first]).message
        assert request_completion(server).message == first
    assert first["tool_calls"][0]["id"] == "same"
    assert len({call["id"] for call in first["tool_calls"] + second["tool_calls"]}) == 10


@pytest.mark.parametrize(
    ("arguments", "stored", "sent"),
    [
        ({"a": 1}, '{"a":1}', '{"a":1}'),
        ('{"a": "\\ud83d\\ude00"}',) * 3,
        ('{"a": "\\ud800\\u0000"}', '{"a":"\ufffd\ufffd"}', '{"a":"\ufffd\ufffd"}'),
        (None, "", "{}"),
        *((bad, bad, "{}") for bad in ('{"a": "cut', "", "[1]", '{"a": NaN}')),
    ],
)
def test_arguments_are_stored_verbatim_and_sent_as_object(arguments, stored, sent):
    message = complete_with_reply(
        {"tool_calls": [{"function": {"name": "f", "arguments": arguments}}]}
    ).message
    assert get_functions(message)[0]["arguments"] == stored
    assert get_functions(resend_message(message))[0]["arguments"] == sent


def test_invalid_tool_name_is_sanitized_only_in_request():
    message = complete_with_reply(calling(("functions.submit<|x|>", {}))).message
    assert get_functions(message)[0]["name"] == "functions.submit<|x|>"
    assert get_functions(resend_message(message))[0]["name"] == "functions_submit__x__"


def test_lone_surrogate_in_request_is_replaced():
    assert resend_message({"role": "user", "content": "a\udc80"})["content"] == "a\ufffd"


USAGE = {"prompt_tokens": 10, "completion_tokens": 2}


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (None, (None, None, None)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, (None, None, None)),
        ({"prompt_tokens": -1, "completion_tokens": True}, (None, None, None)),
        (USAGE, (10, None, 2)),
        (USAGE | {"prompt_tokens_details": {"cached_tokens": 0}}, (10, 0, 2)),
        (USAGE | {"prompt_cache_hit_tokens": 8}, (10, 8, 2)),
        (USAGE | {"prompt_cache_hit_tokens": 11}, (10, None, 2)),
        (USAGE | {"total_tokens": 50}, (10, None, 40)),
    ],
)
def test_usage_is_parsed_or_none(usage, expected):
    completion = complete_with_reply(make_completion_response({"content": "x"}, usage=usage))
    assert (completion.input_tokens, completion.cached_tokens, completion.output_tokens) == expected


SCALARS = st.none() | st.booleans() | st.integers() | st.floats()
TEXT = st.text(st.sampled_from(["a", "{", "}", '"', "\\", "\0", "\ud800", "\udc00", "圆"]))
KEYS = st.sampled_from(["id", "function", "name", "arguments", "text", "index", "prompt_tokens"])
JSON_VALUES = st.recursive(
    SCALARS | TEXT, lambda v: st.lists(v) | st.dictionaries(KEYS, v), max_leaves=8
)
FUNCTIONS = st.fixed_dictionaries({"name": JSON_VALUES, "arguments": JSON_VALUES})
CALLS = st.lists(
    st.fixed_dictionaries({"id": JSON_VALUES, "function": FUNCTIONS | JSON_VALUES}), max_size=3
)
MESSAGES = st.fixed_dictionaries(
    {"content": JSON_VALUES, "reasoning": JSON_VALUES, "tool_calls": CALLS | JSON_VALUES}
)


@given(MESSAGES, JSON_VALUES, st.booleans())
def test_arbitrary_message_satisfies_contract(message, usage, streamed):
    reply = message if streamed else make_completion_response(message, usage=usage)
    stored = complete_with_reply(reply, request={"stream": streamed}).message
    assert b"\\u0000" not in json.dumps(stored, ensure_ascii=False, allow_nan=False).encode()
    assert isinstance(stored["content"], str)
    calls = stored.get("tool_calls", [])
    assert len({call["id"] for call in calls}) == len(calls)
    for call in calls:
        assert call["id"] and call["function"]["name"]
        assert isinstance(call["function"]["arguments"], str)


def load_sample(number):
    [path] = (SHARED / "provider-samples").glob(f"{number:02}_*.json")
    response = json.loads(path.read_text())["response"]
    return RawResponse(response["status"], response["headers"], response["body_raw"])


@pytest.mark.shared
@pytest.mark.parametrize("number", [1, 2, 3, 4, 5, 6, 7, 9, 10])
def test_recorded_llama_cpp_replies_are_unchanged(number):
    body = json.loads(load_sample(number).body)
    completion = complete_with_reply(load_sample(number))
    assert completion.message == body["choices"][0]["message"]
    assert completion.truncated == (number not in (4, 10))
    assert completion.input_tokens == body["usage"]["prompt_tokens"]
    assert completion.cached_tokens == body["usage"]["prompt_tokens_details"]["cached_tokens"]
    for call in resend_message(completion.message).get("tool_calls", []):
        assert isinstance(json.loads(call["function"]["arguments"]), dict)


@pytest.mark.shared
def test_recorded_llama_cpp_overflow_names_limit_and_setting():
    with pytest.raises(Stopped, match=r"8192 tokens.*model\.context_tokens"):
        complete_with_reply(load_sample(8))
