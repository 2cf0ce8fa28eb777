import os
import subprocess
import sys
from pathlib import Path

import pytest

from inforsi.eval.loopback import RawResponse
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.providers import validate_endpoint
from tests.providers.support import (
    complete_with_reply,
    make_settings,
    request_completion,
    serve_replies,
)

# Only ever passed to validate_endpoint, which sends nothing.
REMOTE_URL = "https://models.invalid/v1"
KEY = "sk-very-secret"


def run_python(code, **variables):
    env = os.environ | variables
    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=env, cwd=root, capture_output=True, text=True, check=True)


def test_only_named_key_is_sent_and_it_is_not_logged():
    with serve_replies({"content": "x"}) as server, serve_replies({"content": "x"}) as other_server:
        code = f"""
import logging, types
from tests.providers.support import request_completion
logging.basicConfig(level=logging.DEBUG)
server = types.SimpleNamespace(base_url={server.base_url!r})
request_completion(server)
request_completion(server, api_key_env="TESTED_KEY")
"""
        names = ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID")
        process = run_python(
            code,
            TESTED_KEY=f"{KEY}\r\n",
            OPENAI_CUSTOM_HEADERS="X-Token: ambient\nauthorization: ambient",
            OPENAI_BASE_URL=other_server.base_url,
            http_proxy=other_server.base_url,
            no_proxy="",
            **{f"OPENAI_{name}": "ambient" for name in names},
        )
    anonymous_headers, authorized_headers = (arrival.headers for arrival in server.request_metadata)
    assert "authorization" not in anonymous_headers
    assert authorized_headers["authorization"] == f"Bearer {KEY}"
    assert "ambient" not in f"{anonymous_headers}{authorized_headers}"
    assert KEY not in process.stderr + process.stdout
    assert not other_server.requests


def test_client_libraries_are_imported_lazily():
    code = "import sys, inforsi.pipeline.providers; print(*sys.modules)"
    assert not {"openai", "httpx2", "genai_prices"} & set(run_python(code).stdout.split())


@pytest.mark.parametrize("status", [200, 401, 500])
@pytest.mark.parametrize("padding", [0, 390])
def test_echoed_key_is_redacted(monkeypatch, status, padding):
    monkeypatch.setenv("TESTED_KEY", KEY)
    with pytest.raises(Stopped) as stopped:
        complete_with_reply(RawResponse(status, {}, "x" * padding + KEY), api_key_env="TESTED_KEY")
    assert KEY[:6] not in str(stopped.value)
    assert "[key]" in str(stopped.value)


@pytest.mark.parametrize("value", ["", "  ", "sk-密钥", "Bearer sk-1"])
def test_invalid_key_error_names_its_variable(monkeypatch, value):
    monkeypatch.setenv("TESTED_KEY", value)
    with pytest.raises(Stopped, match="TESTED_KEY") as stopped:
        validate_endpoint(make_settings(REMOTE_URL, api_key_env="TESTED_KEY"))
    assert "sk-" not in str(stopped.value)


def test_loopback_key_is_optional_until_server_requires_it():
    with serve_replies({"content": "x"}, RawResponse(401, {}, "")) as server:
        assert request_completion(server, api_key_env="TESTED_UNSET").message["content"] == "x"
        with pytest.raises(Stopped, match=r"TESTED_UNSET .* is not set"):
            request_completion(server, api_key_env="TESTED_UNSET")


def test_openai_preset_rejects_other_hosts(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    validate_endpoint(make_settings(REMOTE_URL, api_key_env="OPENAI_API_KEY"))
    with pytest.raises(Stopped, match="to OpenAI only"):
        validate_endpoint(make_settings(REMOTE_URL, preset="openai", api_key_env="OPENAI_API_KEY"))


@pytest.mark.parametrize(
    "url", [None, "localhost:8000", "http://", "http://h:port", "http://[::1", "http://u:secret@h"]
)
def test_invalid_base_url_is_rejected(url):
    with pytest.raises(Stopped, match=r"model\.base_url") as stopped:
        validate_endpoint(make_settings(url))
    assert "secret" not in str(stopped.value)


@pytest.mark.parametrize(
    ("suffix", "query"), [("/", ""), ("/chat/completions", ""), ("?version=1", "?version=1")]
)
def test_base_url_variants_are_normalized(suffix, query):
    with serve_replies({"content": "x"}) as server:
        request_completion(server, path=suffix)
    assert server.request_metadata[0].path == f"/v1/chat/completions{query}"


def test_request_settings_cannot_override_messages():
    with pytest.raises(Stopped, match=r"model\.request\.messages"):
        validate_endpoint(make_settings(REMOTE_URL, request={"messages": []}))
