import openai
import pytest

from inforsi.eval.loopback import ModelServer, calling
from inforsi.pipeline.core.errors import Stopped
from tests.providers.support import CONVERSATION, request_completion, serve_replies


def test_server_is_compatible_with_openai_sdk():
    with serve_replies(calling(("submit", {"a": 1}))) as server:
        with openai.OpenAI(base_url=server.base_url, api_key="unused") as client:
            reply = client.chat.completions.create(model="m", messages=CONVERSATION)
        assert server.requests == [{"model": "m", "messages": CONVERSATION}]
    assert reply.choices[0].message.tool_calls[0].function.arguments == '{"a": 1}'
    assert reply.usage.prompt_tokens > 0


def test_handler_exception_is_propagated():
    server = ModelServer(lambda request: request["missing"])
    with pytest.raises(RuntimeError) as raised, server, pytest.raises(Stopped):
        request_completion(server)
    assert isinstance(raised.value.__cause__, KeyError)


def test_closed_server_accepts_no_requests():
    with serve_replies({"content": "x"}) as server:
        request_completion(server)
    with pytest.raises(Stopped):
        request_completion(server)
    assert len(server.requests) == 1
