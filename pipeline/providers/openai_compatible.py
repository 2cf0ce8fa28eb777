"""The provider for OpenAI-compatible endpoints, with retries on transient errors."""

import random
from collections.abc import Callable, Sequence
from threading import Event

from inforsi.pipeline.core.errors import Interrupted, Stopped
from inforsi.pipeline.core.settings import ModelSettings
from inforsi.pipeline.providers import completions_api, responses_api
from inforsi.pipeline.providers.contract import Completion, Message
from inforsi.pipeline.providers.endpoint import Endpoint
from inforsi.pipeline.providers.errors import (
    ProviderError,
    ProviderResponseError,
    classify_response_error,
)
from inforsi.pipeline.providers.prices import calculate_cost
from inforsi.pipeline.providers.reply import sanitize_for_request
from inforsi.pipeline.providers.wire import (
    decode_json,
    encode_json,
    parse_events,
    sanitize_for_storage,
)

MAX_RETRY_AFTER_SECONDS = 600
_MAX_BACKOFF_EXPONENT = 4.5


class OpenAICompatibleProvider:
    """Thread-safe. All instances share one connection pool."""

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._endpoint = Endpoint.from_settings(settings)
        self._name = str(settings.name)
        self._api = responses_api if self._endpoint.uses_responses_api else completions_api
        # Imported lazily: importing openai takes most of a second.
        from inforsi.pipeline.providers.transport import Transport

        self._transport = Transport(self._endpoint, settings.timeout)

    def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[Message],
        stop: Event,
        on_retry: Callable[[str], None],
    ) -> Completion:
        request = self._api.build_request(self._name, [*map(sanitize_for_request, messages)], tools)
        request |= self._settings.request
        body = encode_json({name: value for name, value in request.items() if value is not None})
        errors: list[ProviderError] = []
        while True:
            try:
                return self._send_request(body, messages, stop)
            except ProviderResponseError as error:
                errors.append(classify_response_error(error, self._settings, self._endpoint))
            except ProviderError as error:
                errors.append(error)
            if stop.is_set():
                raise Interrupted
            delay = self._get_retry_delay(errors)
            on_retry(f"{self._format_error(errors[-1])}. Retry {len(errors)} in {delay:.0f} s.")
            if stop.wait(delay):
                raise Interrupted

    def _send_request(self, body: bytes, messages: Sequence[Message], stop: Event) -> Completion:
        response_body, streamed = self._transport.post_request(body, stop)
        response_json = (
            self._api.assemble_response(parse_events(response_body))
            if streamed
            else decode_json(response_body)
        )
        if not isinstance(response_json, dict):
            raise ProviderResponseError(200, {}, response_body)
        reply = self._api.parse_reply(self._name, response_json)
        return Completion(
            message=reply.to_message(messages),
            incomplete_reason=sanitize_for_storage(reply.incomplete_reason),
            input_tokens=reply.usage.input,
            cached_tokens=reply.usage.cached,
            output_tokens=reply.usage.output,
            cost=calculate_cost(self._settings, reply.usage),
        )

    def _get_retry_delay(self, errors: Sequence[ProviderError]) -> float:
        """Return the seconds until the next attempt. Raise Stopped if no retry is allowed."""
        last_error = errors[-1]
        similar_count = sum(error.retries == last_error.retries for error in errors)
        exhausted = last_error.retries is not None and similar_count > last_error.retries
        if exhausted or len(errors) > self._settings.retries:
            attempts = f" ({len(errors)} attempts)" if len(errors) > 1 else ""
            raise Stopped(f"{self._format_error(last_error)}{attempts}. {last_error.remediation}")
        if last_error.retry_after is None:
            # Jitter prevents concurrent requests from retrying at the same time.
            exponent = min(len(errors) - 1, _MAX_BACKOFF_EXPONENT)
            return float(last_error.initial_delay * 2**exponent * random.uniform(0.75, 1))
        if last_error.retry_after > MAX_RETRY_AFTER_SECONDS:
            raise Stopped(
                f"{self._format_error(last_error)}. Retry-After is "
                f"{last_error.retry_after / 60:.0f} minutes. Rerun after that."
            )
        return last_error.retry_after

    def _format_error(self, error: ProviderError) -> str:
        return str(
            sanitize_for_storage(f"{self._name} at {self._endpoint} {error.cause.rstrip('.')}")
        )
