"""Cancellable HTTP requests.

A blocked read of the synchronous client cannot be interrupted, so all threads share one event loop.
Bodies are passed as bytes, as other providers' responses do not match the SDK's types.
"""

import asyncio
import logging
import re
import socket
import threading
from collections.abc import Callable
from concurrent.futures import wait
from functools import cache
from urllib.request import getproxies

import httpx2
import openai

from inforsi.pipeline.core.errors import Interrupted, Stopped
from inforsi.pipeline.providers.endpoint import Endpoint
from inforsi.pipeline.providers.errors import (
    ProviderError,
    ProviderResponseError,
    create_incomplete_error,
    create_size_error,
)
from inforsi.pipeline.providers.reply import MAX_REPLY_BYTES

# A stream uses a few hundred bytes for each token.
MAX_STREAM_BYTES = 64 << 20

# Five attempts and the waits between them fit in a minute.
_CONNECT_SECONDS = 8
_CONNECT_RETRIES = 4
_POLL_SECONDS = 0.04
_GRACE_SECONDS = 0.1
_STREAM_END = re.compile(rb"\ndata: ?\[DONE\]\s*\Z")
# Routers drop a connection that is idle for minutes while a model is reasoning.
_KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), 60)
        for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE")  # Linux, macOS
        if hasattr(socket, name)
    ),
]

_startup_lock = threading.Lock()


class Transport:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint = endpoint
        self._timeout = timeout
        with _startup_lock:
            self._loop = _get_event_loop()
            self._client = _get_client(endpoint.is_loopback)

    def post_request(self, body: bytes, stop: threading.Event) -> tuple[bytes, bool]:
        """Return the response body, and whether it is an event stream."""
        if stop.is_set():
            raise Interrupted
        future = asyncio.run_coroutine_threadsafe(self._fetch_response(body), self._loop)
        try:
            while not future.done() and not stop.is_set():
                wait([future], _POLL_SECONDS)
            # A reply that is already in the socket has been paid for.
            wait([future], _GRACE_SECONDS)
        finally:
            cancelled = future.cancel()
        if cancelled:
            raise Interrupted
        return future.result()

    async def _fetch_response(self, body: bytes) -> tuple[bytes, bool]:
        response = None
        try:
            async with asyncio.timeout(self._timeout) as idle_timeout:
                response = await self._send_request(body)
                response_body = await _read_body(
                    response, lambda: idle_timeout.reschedule(self._loop.time() + self._timeout)
                )
                return response_body, _is_stream(response)
        except TimeoutError:
            raise ProviderError(
                f"sent no data for {self._timeout:g} s",
                "If the model needs longer, raise model.timeout.",
                # If no response started, a retry would probably time out too, and be charged.
                retries=1 if response and _is_stream(response) else 0,
            ) from None
        except openai.APIConnectionError as error:
            raise self._convert_connection_error(error.__cause__ or error) from None
        except (httpx2.RequestError, OSError) as error:
            raise self._convert_connection_error(error) from None
        except httpx2.InvalidURL:
            raise ProviderError("has an invalid URL", "Check model.base_url.") from None

    async def _send_request(self, body: bytes) -> httpx2.Response:
        # The SDK fills its default headers from OPENAI_* variables, whatever the endpoint.
        omitted_headers = {name.lower(): openai.omit for name in self._client.default_headers}
        request_headers = {
            "Content-Type": "application/json",
            "User-Agent": "inforsi",
        } | self._endpoint.headers
        headers: dict[str, str | openai.Omit] = {**omitted_headers, "authorization": openai.omit}
        headers |= {name.lower(): value for name, value in request_headers.items()}
        return await self._client.post(
            self._endpoint.url,
            cast_to=httpx2.Response,
            content=body,
            options={"headers": headers},
            stream=True,
            stream_cls=openai.AsyncStream[object],
        )  # type: ignore[return-value]

    def _convert_connection_error(self, error: BaseException) -> ProviderError:
        connected = not isinstance(
            error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError
        )
        reason = self._endpoint.redact_key(str(error) or type(error).__name__)
        if connected:
            return create_incomplete_error(reason)
        remediation = "Check that the server is running, and model.base_url."
        return ProviderError(f"cannot be reached ({reason})", remediation, _CONNECT_RETRIES)


def _is_stream(response: httpx2.Response) -> bool:
    return "text/event-stream" in response.headers.get("content-type", "").lower()


async def _read_body(
    response: httpx2.Response, on_progress: Callable[[], None] = lambda: None
) -> bytes:
    streamed = _is_stream(response)
    limit = MAX_STREAM_BYTES if streamed else MAX_REPLY_BYTES
    body = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > limit:
                raise create_size_error(limit)
            # Some servers leave the response open after the [DONE] marker.
            if streamed and _STREAM_END.search(body[-32:]):
                break
            # Blank lines and comments are keep-alives, and do not reset the timeout.
            if b"data:" in chunk or chunk.lstrip()[:1] not in (b"", b":"):
                on_progress()
    except httpx2.RequestError:
        # A stream's events show whether the reply is complete.
        if not streamed:
            raise
    finally:
        await response.aclose()
    return bytes(body)


async def _raise_for_status(response: httpx2.Response) -> None:
    """Raise on an error status before the SDK, which reads the body with no size limit."""
    if not response.is_success:
        raise ProviderResponseError(
            response.status_code, response.headers, await _read_body(response)
        )


@cache
def _get_event_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model-requests", daemon=True).start()
    return loop


@cache
def _get_client(is_loopback: bool) -> openai.AsyncOpenAI:
    # It would log each URL, query included, once Hydra has turned logging on.
    logging.getLogger("httpx2").setLevel(logging.WARNING)
    proxied = not is_loopback and getproxies().keys() & {"http", "https", "all"}
    try:
        http_client = httpx2.AsyncClient(
            # httpx2 reads the proxy variables only if no transport is passed.
            transport=None if proxied else httpx2.AsyncHTTPTransport(socket_options=_KEEP_ALIVE),
            event_hooks={"response": [_raise_for_status]},
        )
    except (ImportError, ValueError, OSError, httpx2.InvalidURL) as error:
        # The error message may contain the proxy's password.
        raise Stopped(
            f"HTTP client setup failed ({type(error).__name__}). Check HTTPS_PROXY, ALL_PROXY, "
            "NO_PROXY and SSL_CERT_FILE. A socks5:// proxy needs the socksio package."
        ) from None
    return openai.AsyncOpenAI(
        # Each request has its own URL and key. These placeholders stop the SDK from reading the
        # environment.
        api_key="unused",
        base_url="http://127.0.0.1",
        max_retries=0,
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        http_client=http_client,
    )
