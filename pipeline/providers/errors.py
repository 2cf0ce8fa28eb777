"""Classify failed requests: the cause, the retry policy and the remediation."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from inforsi.pipeline.core.settings import ModelSettings
from inforsi.pipeline.providers.endpoint import Endpoint
from inforsi.pipeline.providers.finish_reasons import CONTENT_POLICY_REMEDIATION
from inforsi.pipeline.providers.wire import Json, decode_json, decode_text, encode_json, to_object

MAX_BILLED_RETRIES = 2
"""The retry limit for errors after which the provider may charge for the lost reply."""

_MAX_EXCERPT_LENGTH = 400
_MAX_SEARCH_LENGTH = 20_000
_QUOTA = re.compile(
    r"insufficient[ _](quota|balance|credit|funds)|exceeded your current quota|credit balance"
    r"|billing_(hard_limit|not_active)|spend(ing)?[ _]limit|budget[ _](has been )?exceeded"
    r"|余额不足|欠费"
)
_OVERFLOW = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) (is )?too long|reduce the length"
    r"|exceeds (the )?max(imum)? (length|number of tokens)|maximum (prompt|model) length"
    r"|model token limit|range of input length|prompt ?超长"
)
_BAD_KEY = re.compile(r"(invalid|incorrect)[ _]api[ _]key|api key not valid|authentication")
_NO_MODEL = re.compile(
    r"model\W.{0,80}(not[ _]found|not exist)|model_not_found|(unknown|invalid) model|模型不存在"
)
_NO_TOOLS = re.compile(r"\btools?\b|tool[ _-]choice|function[ _]call")
_POLICY_CODE = re.compile(r"content_filter|invalid_prompt|bio_policy|\w+_policy_violation")
_PERMANENT = re.compile(r"invalid_request|--jinja")


@dataclass(eq=False)
class ProviderError(Exception):
    cause: str
    """Completes a sentence that starts with the model's name."""
    remediation: str
    retries: int | None = 0
    """The maximum number of retries. None means `model.retries`."""
    initial_delay: float = 1
    retry_after: float | None = None


@dataclass(eq=False)
class ProviderResponseError(Exception):
    """An HTTP response without a reply, before `classify_response_error` has classified it."""

    status: int
    headers: Mapping[str, str]
    body: bytes

    @classmethod
    def from_body(cls, response_json: Json) -> "ProviderResponseError":
        """Wrap an error object that was returned with HTTP 200."""
        return cls(200, {}, encode_json(response_json))


def create_incomplete_error(reason: str) -> ProviderError:
    return ProviderError(
        f"sent an incomplete response ({reason})",
        "Try again later. If a gateway truncates long replies, model.request.stream may help.",
        MAX_BILLED_RETRIES,
    )


def create_size_error(limit: int) -> ProviderError:
    return ProviderError(
        f"sent a reply of more than {limit >> 20} MiB",
        "Check model.base_url, or limit replies with model.request.max_tokens.",
    )


def classify_response_error(
    response: ProviderResponseError, settings: ModelSettings, endpoint: Endpoint
) -> ProviderError:
    body = decode_json(response.body)
    body_text = decode_text(response.body if body is None else encode_json(body))
    error = _extract_error(body)
    status = response.status
    if status == 200 and re.fullmatch(r"[45]\d\d", code := str(error.get("code"))):
        status = int(code)
    excerpt = _format_excerpt(endpoint.redact_key(str(error.get("message") or body_text)))
    cause = f"returned HTTP {response.status}: {excerpt}"
    message = body_text[:_MAX_SEARCH_LENGTH].lower()
    retry_after = _parse_retry_after(response.headers)

    if 300 <= status < 400:
        location = _format_excerpt(endpoint.redact_key(response.headers.get("location", "")))
        return ProviderError(f"redirects to {location}", "Set model.base_url to the final address.")
    if status == 200 and not error:
        return ProviderError(
            f"sent a response without a reply: {excerpt}",
            "Check model.base_url.",
            MAX_BILLED_RETRIES,
        )
    if _POLICY_CODE.fullmatch(error_code := str(error.get("code"))):
        return ProviderError(f"{cause} ({error_code})", CONTENT_POLICY_REMEDIATION)
    # Google reports a per-minute limit as an exhausted quota, with a retry delay.
    if status == 402 or (_QUOTA.search(message) and "retry in" not in message):
        return ProviderError(
            cause, "The account's credit or quota is exhausted. Add credit or raise the quota."
        )
    if status == 401 or (status in (200, 400, 403) and _BAD_KEY.search(message)):
        return ProviderError(cause, _get_key_remediation(settings, endpoint))
    # A request that exceeds the entire per-minute limit gets a 429 on every attempt.
    if (
        status == 413
        or "request too large" in message
        or (status != 429 and _OVERFLOW.search(message))
    ):
        keys = " or ".join(["it", *_find_request_keys(message, settings)])
        return ProviderError(
            cause,
            f"The request does not fit the model's context. model.context_tokens is "
            f"{settings.context_tokens}: lower {keys}, or give the server a larger context.",
        )
    if status == 429:
        remediation = "The rate limit is still exceeded. Lower concurrency, or raise model.retries."
        return ProviderError(cause, remediation, None, initial_delay=2, retry_after=retry_after)
    is_transient = status in (200, 408, 409) or (status >= 500 and status != 501)
    if is_transient and not _PERMANENT.search(message):
        remediation = "The server error persists. Try again later, or raise model.retries."
        return ProviderError(cause, remediation, None, retry_after=retry_after)
    return ProviderError(cause, _get_remediation(status, message, settings, endpoint))


def _get_remediation(status: int, message: str, settings: ModelSettings, endpoint: Endpoint) -> str:
    if "/v1/responses" in message and not endpoint.uses_responses_api:
        return "This model needs the Responses API: add /responses to the end of model.base_url."
    if _NO_MODEL.search(message):
        return "Check model.name."
    if keys := " or ".join(_find_request_keys(message, settings)):
        return f"The endpoint rejects {keys}. Change it, or set it to null to omit it."
    if status == 403:
        return _get_key_remediation(settings, endpoint)
    if status in (404, 405, 501):
        return "Check model.base_url, which usually ends in /v1, and model.name."
    if _NO_TOOLS.search(message):
        return "A study needs tool calls. Enable them in the server, or change model.name."
    return f"Check {', '.join(['model.name', *_get_request_keys(settings).values()])}."


def _get_request_keys(settings: ModelSettings) -> dict[str, str]:
    names = (name for name, value in settings.request.items() if value is not None)
    return {name: f"model.request.{name}" for name in names}


def _find_request_keys(message: str, settings: ModelSettings) -> list[str]:
    keys = _get_request_keys(settings)
    return [keys[name] for name in keys if re.search(rf"\b{re.escape(name.lower())}\b", message)]


def _get_key_remediation(settings: ModelSettings, endpoint: Endpoint) -> str:
    if settings.api_key_env is None:
        return "No key was sent. Set model.api_key_env to the variable that contains it."
    if endpoint.key is None:
        return f"No key was sent, as {settings.api_key_env} (model.api_key_env) is not set."
    return f"The key in {settings.api_key_env} (model.api_key_env) was rejected."


def _extract_error(body: Any) -> Json:
    body = to_object(body[0] if isinstance(body, list) and body else body)
    if error := body.get("error"):
        return error if isinstance(error, dict) else {"message": error}
    message = body.get("message") or body.get("msg") or body.get("detail")
    return {"message": message, "code": body.get("code")} if message else {}


def _format_excerpt(text: str) -> str:
    line = " ".join(text[:_MAX_SEARCH_LENGTH].split()) or "(empty)"
    return line if len(line) <= _MAX_EXCERPT_LENGTH else line[:_MAX_EXCERPT_LENGTH] + "…"


def _parse_retry_after(headers: Mapping[str, str]) -> float | None:
    for name, seconds in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) * seconds
    try:
        date = parsedate_tz(headers.get("retry-after", ""))
        return max(0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None
