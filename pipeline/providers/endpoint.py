"""The URL, API key and headers of a model endpoint."""

import os
import re
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Self
from urllib.parse import SplitResult, urlsplit

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.settings import ModelSettings

_OPENAI_HOST = re.compile(r"(.+\.)?api\.openai\.com")
_OPENAI_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_VISIBLE_ASCII = re.compile(r"[!-~]+")
_RESERVED_FIELDS = ("model", "messages", "input", "tools")
# Shorter keys are placeholders such as "x", and redacting those would corrupt every message.
_MIN_SECRET_LENGTH = 6


@dataclass(frozen=True)
class Endpoint:
    url: str = field(repr=False)
    is_loopback: bool
    uses_responses_api: bool
    key: str | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def from_settings(cls, settings: ModelSettings) -> Self:
        if not settings.name:
            raise Stopped("No model is configured. Choose a preset with model=, or set model.name.")
        for name in _RESERVED_FIELDS:
            if name in settings.request:
                raise Stopped(f"model.request.{name} is set by the study. Remove it.")
        url = _parse_base_url(settings.base_url or "")
        path = url.path.rstrip("/")
        if not path.endswith(("/responses", "/chat/completions")):
            path += "/chat/completions"
        host = url.hostname or ""
        key = _read_api_key(settings, host)
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        if _OPENAI_HOST.fullmatch(host):
            headers |= {
                header: value
                for header, name in _OPENAI_HEADERS.items()
                if (value := _read_variable(name))
            }
        if settings.request.get("stream"):
            # llama.cpp closes the connection after a stream without notice, which would fail the
            # next request.
            headers["Connection"] = "close"
        full_url = url._replace(path=path).geturl()
        return cls(full_url, _is_loopback(host), path.endswith("/responses"), key, headers)

    def __str__(self) -> str:
        """Return the URL without its query, where some gateways take a token."""
        return self.url.partition("?")[0]

    def redact_key(self, text: str) -> str:
        if self.key and len(self.key) >= _MIN_SECRET_LENGTH:
            return text.replace(self.key, "[key]")
        return text


def _parse_base_url(base_url: str) -> SplitResult:
    malformed_error = Stopped("model.base_url must be a URL such as https://api.example.com/v1.")
    try:
        url = urlsplit(base_url.strip())
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise malformed_error
    except ValueError:
        raise malformed_error from None
    if not _VISIBLE_ASCII.fullmatch(url.geturl()):
        raise malformed_error
    if url.username is not None:
        raise Stopped(
            "model.base_url must not contain a password, as it is recorded. Put the key in an "
            "environment variable, and set model.api_key_env to its name."
        )
    return url


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _read_variable(variable: str) -> str | None:
    value = os.environ.get(variable, "").strip()
    if value and not _VISIBLE_ASCII.fullmatch(value):
        raise Stopped(f"{variable} contains whitespace or non-ASCII characters. Set it again.")
    return value or None


def _read_api_key(settings: ModelSettings, host: str) -> str | None:
    variable = settings.api_key_env
    if variable is None:
        return None
    if _is_loopback(host):
        return _read_variable(variable)
    uses_preset_key = (settings.preset, variable) == ("openai", "OPENAI_API_KEY")
    if uses_preset_key and not _OPENAI_HOST.fullmatch(host):
        raise Stopped(
            f"model=openai sends {variable} to OpenAI only, and model.base_url is at {host}. "
            "Name another variable in model.api_key_env, or use model=compatible."
        )
    if key := _read_variable(variable):
        return key
    raise Stopped(
        f"{settings.name} needs a key, and {variable} is not set. Run `export {variable}=...`, "
        "or name another variable in model.api_key_env."
    )
