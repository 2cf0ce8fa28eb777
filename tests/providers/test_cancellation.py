from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import pytest

from inforsi.eval.loopback import ModelServer, RawResponse
from inforsi.pipeline.core.errors import Interrupted
from tests.providers.support import (
    make_delta,
    make_stream_response,
    request_completion,
    serve_replies,
)


def test_no_request_is_sent_after_stop():
    stop = Event()
    stop.set()
    with serve_replies({"content": "x"}) as server, pytest.raises(Interrupted):
        request_completion(server, stop=stop)
    assert not server.requests


def test_stop_interrupts_wait_for_response():
    stop, test_finished = Event(), Event()

    def handle_request(request):
        stop.set()
        test_finished.wait()
        return {"content": "late"}

    with ModelServer(handle_request) as server, pytest.raises(Interrupted):
        request_completion(server, stop=stop)
    test_finished.set()


def test_stop_closes_streaming_connection():
    stop, disconnected = Event(), Event()

    def generate_endless_stream():
        try:
            while not disconnected.wait(0.01):
                yield make_delta(content="more")
                stop.set()
        finally:
            disconnected.set()

    with ModelServer(lambda request: make_stream_response(generate_endless_stream())) as server:
        with pytest.raises(Interrupted):
            request_completion(server, stop=stop)
        assert disconnected.wait(30)


def test_stop_interrupts_backoff():
    stop = Event()
    with (
        serve_replies(RawResponse(429, {"Retry-After": "500"}, "")) as server,
        pytest.raises(Interrupted),
    ):
        request_completion(server, stop=stop, retries=3, on_retry=lambda notice: stop.set())
    assert len(server.requests) == 1


def test_reply_received_with_stop_is_returned():
    stop = Event()

    def generate_chunks():
        yield b'{"choices": [{"message": {"content": "paid for"}}]}'
        stop.set()

    with serve_replies(RawResponse(200, {}, generate_chunks())) as server:
        assert request_completion(server, stop=stop).message["content"] == "paid for"


def test_concurrent_requests_get_their_own_replies():
    barrier = Barrier(16, timeout=30)
    names = [f"model-{number}" for number in range(barrier.parties)]

    def handle_request(request):
        barrier.wait()
        return {"content": request["model"]}

    with ModelServer(handle_request) as server, ThreadPoolExecutor(barrier.parties) as pool:
        replies = pool.map(
            lambda name: request_completion(server, name=name).message["content"], names
        )
        assert list(replies) == names


@pytest.mark.parametrize(("streamed", "connections"), [(False, 1), (True, 3)])
def test_providers_share_connection_except_after_stream(streamed, connections):
    with serve_replies({"content": "x"}) as server:
        for _ in range(3):
            request_completion(server, request={"stream": streamed})
    assert len({arrival.client_port for arrival in server.request_metadata}) == connections
