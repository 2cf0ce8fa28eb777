import json
from threading import Event

from inforsi.eval.loopback import ModelServer, RawResponse
from inforsi.pipeline.core.settings import ModelSettings
from inforsi.pipeline.providers import open_provider

CONVERSATION = [{"role": "user", "content": "Go."}]
TOOLS = [{"type": "function", "function": {"name": "submit", "parameters": {"type": "object"}}}]
NO_PRICE = {"input": None, "cached_input": None, "output": None}


def make_settings(base_url, **overrides):
    values = {
        "preset": "compatible",
        "name": "tested",
        "base_url": base_url,
        "api_key_env": None,
        "request": {},
        "context_tokens": 32000,
        "timeout": 30,
        "retries": 0,
        "price": NO_PRICE,
    }
    return ModelSettings(**values | overrides)


def request_completion(
    server, messages=CONVERSATION, stop=None, on_retry=print, path="", **overrides
):
    provider = open_provider(make_settings(server.base_url + path, **overrides))
    return provider.complete(messages, TOOLS, stop or Event(), on_retry)


def serve_replies(*replies):
    """Return a server that sends `replies` in order, then repeats the last one."""
    queue = list(replies)
    return ModelServer(lambda request: queue.pop(0) if len(queue) > 1 else queue[0])


def complete_with_reply(reply, **overrides):
    with serve_replies(reply) as server:
        return request_completion(server, **overrides)


def make_completion_response(message, finish_reason="stop", **fields):
    choice = {"message": message, "finish_reason": finish_reason}
    return RawResponse(200, {}, {"choices": [choice], **fields})


def encode_event(value):
    return f"data: {json.dumps(value)}\n\n".encode()


def make_delta(finish_reason=None, **fields):
    return encode_event(
        {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}
    )


def make_stream_response(chunks):
    return RawResponse(200, {"Content-Type": "text/event-stream"}, chunks)


class RecordingEvent(Event):
    """A stop event that records each retry delay and returns without waiting."""

    def __init__(self):
        super().__init__()
        self.delays = []

    def wait(self, timeout=None):
        self.delays.append(timeout)
        return self.is_set()
