import socket
import time
from email.utils import formatdate
from threading import Event
from types import SimpleNamespace

import pytest

from inforsi.eval.loopback import ModelServer, RawResponse
from inforsi.pipeline.core.errors import Stopped
from tests.providers.support import (
    RecordingEvent,
    encode_event,
    make_completion_response,
    make_delta,
    make_stream_response,
    request_completion,
    serve_replies,
)

VALID_REPLY = {"content": "fine"}


def make_error_response(status, message, headers=None, **fields):
    return RawResponse(status, headers or {}, {"error": {"message": message, **fields}})


def get_stop_reason(server, **overrides):
    with pytest.raises(Stopped) as stopped:
        request_completion(server, **{"retries": 6, "stop": RecordingEvent()} | overrides)
    return str(stopped.value)


PERMANENT_ERRORS = [
    (make_error_response(401, "Incorrect API key provided"), "model.api_key_env"),
    (make_error_response(403, "Forbidden"), "model.api_key_env"),
    (RawResponse(400, {}, '[{"error": {"message": "API key not valid."}}]'), "model.api_key_env"),
    (
        RawResponse(200, {}, {"code": 401, "msg": "token expired", "success": False}),
        "model.api_key_env",
    ),
    (
        make_error_response(429, "You exceeded your current quota", code="insufficient_quota"),
        "exhausted",
    ),
    (make_error_response(429, "余额不足或无可用资源包", code="1113"), "exhausted"),
    (make_error_response(402, "Insufficient Balance"), "exhausted"),
    (make_error_response(429, "Slow down", {"Retry-After": "7200"}), "120 minutes"),
    (
        make_error_response(400, "Too much", code="context_length_exceeded"),
        "model.context_tokens is 32000",
    ),
    (make_error_response(400, "Prompt exceeds max length", code="1261"), "model.context_tokens"),
    (make_error_response(500, "Context size has been exceeded."), "model.context_tokens"),
    (
        make_error_response(200, "maximum context length is 8192 tokens", code=400),
        "model.context_tokens",
    ),
    (make_error_response(429, "Request too large for this tier"), "model.context_tokens"),
    (RawResponse(413, {}, "<html>Too Large</html>"), "model.context_tokens"),
    (make_error_response(404, "model 'tested' not found"), "Check model.name"),
    (RawResponse(404, {}, "404 page not found"), "model.base_url"),
    (RawResponse(308, {"Location": "/elsewhere"}, ""), "redirects to /elsewhere"),
    (make_error_response(400, "tested does not support tools"), "needs tool calls"),
    (make_error_response(500, "tools param requires --jinja flag"), "needs tool calls"),
    (make_error_response(400, "To use function tools, use /v1/responses"), "add /responses"),
    (make_completion_response({"content": "x" * (5 << 20)}), "more than 4 MiB"),
    (RawResponse(500, {}, "x" * (5 << 20)), "more than 4 MiB"),
    (
        make_stream_response([make_delta(content="x" * (1 << 20))] * 5 + [make_delta("stop")]),
        "more than 4 MiB",
    ),
]


@pytest.mark.parametrize(
    ("response", "remediation"), PERMANENT_ERRORS, ids=range(len(PERMANENT_ERRORS))
)
def test_permanent_error_stops_without_retry_and_gives_remediation(response, remediation):
    with serve_replies(response) as server:
        reason = get_stop_reason(server)
    assert remediation in reason
    assert server.base_url in reason
    assert len(server.requests) == 1


TRANSIENT_ERRORS = [
    *(make_error_response(status, "Busy") for status in (408, 429, 500, 502, 503, 529)),
    make_error_response(429, "You exceeded your current quota. Please retry in 20s."),
    make_error_response(
        429, "Too many tokens a minute. Reduce the length of your prompts, or wait."
    ),
    make_error_response(200, "Upstream overloaded", code=502),
    RawResponse(200, {}, {"error": "overloaded"}),
    RawResponse(200, {"Content-Type": "text/html"}, "<html>Sign in</html>"),
    *(
        RawResponse(200, {}, body)
        for body in ("", "null", "[]", '{"choi', b"\xff\xfe", "[" * 100_000)
    ),
    *(
        RawResponse(200, {}, {"choices": choices})
        for choices in (None, [], [None], [{"message": None}])
    ),
    RawResponse(200, {"Content-Encoding": "gzip"}, "not gzip"),
    RawResponse(200, {"Content-Length": "999", "Connection": "close"}, "{"),
    make_completion_response({"content": "half"}, "network_error"),
    make_stream_response([make_delta(content="half")]),
    make_stream_response(
        [make_delta(content="half"), encode_event({"error": {"message": "Upstream died"}})]
    ),
]


@pytest.mark.parametrize("response", TRANSIENT_ERRORS, ids=range(len(TRANSIENT_ERRORS)))
def test_transient_error_is_reported_and_retried(response):
    notices = []
    with serve_replies(response, VALID_REPLY) as server:
        completion = request_completion(
            server, retries=1, stop=RecordingEvent(), on_retry=notices.append
        )
    assert completion.message["content"] == "fine"
    assert server.requests[0] == server.requests[1]
    assert len(notices) == 1
    assert "Retry 1 in" in notices[0]


@pytest.mark.parametrize(("status", "min_seconds", "max_seconds"), [(503, 30, 60), (429, 60, 120)])
def test_backoff_increases_and_is_bounded(status, min_seconds, max_seconds):
    stop = RecordingEvent()
    with serve_replies(make_error_response(status, "Busy")) as server:
        reason = get_stop_reason(server, stop=stop)
    assert len(server.requests) == 7
    assert stop.delays == sorted(stop.delays)
    assert min_seconds < sum(stop.delays) < max_seconds
    assert f"HTTP {status}: Busy (7 attempts)" in reason
    assert "model.retries" in reason


def get_retry_delay(headers):
    stop = RecordingEvent()
    with serve_replies(make_error_response(429, "Busy", headers), VALID_REPLY) as server:
        request_completion(server, retries=1, stop=stop)
    return stop.delays[0]


def test_retry_after_is_parsed_in_each_format():
    assert get_retry_delay({"Retry-After": "17"}) == 17
    assert get_retry_delay({"Retry-After": "1", "Retry-After-Ms": "250"}) == 0.25
    assert 200 < get_retry_delay({"Retry-After": formatdate(time.time() + 300, usegmt=True)}) <= 300
    assert all(
        1 < get_retry_delay({"Retry-After": invalid}) <= 2 for invalid in ("nan", "-4", "soon")
    )


def test_connection_retries_end_within_one_minute():
    stop = RecordingEvent()
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        server = SimpleNamespace(base_url=f"http://127.0.0.1:{bound_socket.getsockname()[1]}/v1")
        reason = get_stop_reason(server, stop=stop, retries=100)
    assert "cannot be reached" in reason
    assert "model.base_url" in reason
    assert 0 < sum(stop.delays) < 20


def test_billed_errors_are_retried_only_twice():
    def drop_connection(request):
        raise ConnectionError

    with ModelServer(drop_connection) as server:
        assert "incomplete response" in get_stop_reason(server)
    assert len(server.requests) == 3


@pytest.mark.parametrize("field", ["temperature", "seed", "max_tokens", "max_completion_tokens"])
def test_rejected_field_error_names_its_setting(field):
    with serve_replies(make_error_response(400, f"Unsupported parameter: '{field}'")) as server:
        reason = get_stop_reason(server, request={field: 1, "top_p": 1})
    assert f"model.request.{field}." in reason
    assert "top_p" not in reason


def test_unclassified_error_lists_configured_fields():
    with serve_replies(make_error_response(400, "Invalid parameter")) as server:
        assert "model.request.top_p" in get_stop_reason(server, request={"top_p": 1})


def test_timeout_before_response_is_not_retried():
    test_finished = Event()
    with ModelServer(lambda request: test_finished.wait() and VALID_REPLY) as server:
        reason = get_stop_reason(server, timeout=0.2)
        test_finished.set()
    assert "model.timeout" in reason
    assert "attempts" not in reason


def test_keep_alive_comments_do_not_reset_timeout():
    def generate_pings():
        while True:
            yield b": ping\n\n"
            time.sleep(0.01)

    with ModelServer(lambda request: make_stream_response(generate_pings())) as server:
        assert "model.timeout" in get_stop_reason(server, timeout=0.2)


def test_error_message_is_short_and_storable():
    with serve_replies(make_error_response(400, "bad \ud800 \0 " + "long\n" * 10_000)) as server:
        reason = get_stop_reason(server)
    assert len(reason.encode()) < 700
    assert "\0" not in reason
