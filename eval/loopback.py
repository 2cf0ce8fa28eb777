"""An OpenAI-compatible model server on 127.0.0.1, whose replies come from a responder function."""

import json
import sys
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socket import SHUT_RDWR, socket
from typing import Any, NamedTuple, Self

Json = dict[str, Any]
BYTES_PER_TOKEN = 4


class RawResponse(NamedTuple):
    """An HTTP response sent verbatim. A plain (status, headers, body) tuple is also accepted."""

    status: int
    headers: Mapping[str, str]
    body: str | bytes | Json | Iterable[bytes]
    """A dict is sent as JSON, and an iterable with chunked transfer encoding."""


Responder = Callable[[Json], Json | tuple[int, Mapping[str, str], Any]]


def calling(*calls: tuple[str, Any]) -> Json:
    """Return an assistant message with tool calls. String arguments are sent verbatim."""
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {
                "id": f"call_{index}",
                "type": "function",
                "function": {
                    "name": name,
                    "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
                },
            }
            for index, (name, arguments) in enumerate(calls)
        ],
    }


def _build_completion(request: Json, request_size: int, message: Json) -> RawResponse:
    prompt_tokens = request_size // BYTES_PER_TOKEN
    completion_tokens = len(json.dumps(message)) // BYTES_PER_TOKEN
    is_streaming = request.get("stream")
    choice = {
        "index": 0,
        "delta" if is_streaming else "message": {"role": "assistant", **message},
        "finish_reason": "tool_calls" if message.get("tool_calls") else "stop",
    }
    body = {
        "id": "loopback",
        "object": "chat.completion.chunk" if is_streaming else "chat.completion",
        "created": 0,
        "model": request.get("model"),
        "choices": [choice],
        "usage": {
            "prompt_tokens": prompt_tokens,
            "completion_tokens": completion_tokens,
            "total_tokens": prompt_tokens + completion_tokens,
        },
    }
    if is_streaming:
        events = f"data: {json.dumps(body)}\n\ndata: [DONE]\n\n"
        return RawResponse(200, {"Content-Type": "text/event-stream"}, events)
    return RawResponse(200, {}, body)


@dataclass
class RequestMetadata:
    """The path, headers and client port of an HTTP request."""

    path: str
    headers: dict[str, str] = field(repr=False)
    """Names are in lower case."""
    client_port: int


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "ModelServer"

    def do_POST(self) -> None:
        content_length = int(self.headers.get("Content-Length", 0))
        body = self.rfile.read(content_length)
        if len(body) < content_length:
            raise ConnectionAbortedError
        request = json.loads(body)
        headers = {name.lower(): value for name, value in self.headers.items()}
        metadata = RequestMetadata(self.path, headers, self.client_address[1])
        self.server.record_request(request, metadata)
        reply = self.server.responder(request)
        if not isinstance(reply, tuple):
            reply = _build_completion(request, content_length, reply)
        self._send_reply(RawResponse(*reply))

    def _send_reply(self, response: RawResponse) -> None:
        body = json.dumps(response.body) if isinstance(response.body, dict) else response.body
        body = body.encode() if isinstance(body, str) else body
        headers = {"content-type": "application/json"}
        if isinstance(body, bytes):
            headers["content-length"] = str(len(body))
        else:
            headers["transfer-encoding"] = "chunked"
        self.send_response_only(response.status)
        headers |= {name.lower(): value for name, value in response.headers.items()}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if isinstance(body, bytes):
            self.wfile.write(body)
            return
        for chunk in filter(None, body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        pass


class ModelServer(ThreadingHTTPServer):
    """Serves inside a `with` block. `responder` runs in one thread per connection, so it may block.

    If it raises ConnectionError, the connection is closed. `__exit__` reports any other error.
    """

    request_queue_size = 128

    def __init__(self, responder: Responder, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _RequestHandler)
        self.responder = responder
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests: list[Json] = []
        """Each request's body, recorded before the responder is called."""
        self.request_metadata: list[RequestMetadata] = []
        self._errors: list[BaseException | None] = []
        self._connections: set[socket] = set()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.shutdown()
        self.server_close()
        # Otherwise keep-alive connections would still be served after shutdown.
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(SHUT_RDWR)
        if self._errors:
            raise RuntimeError("The model server's responder failed") from self._errors[0]

    def record_request(self, request: Json, metadata: RequestMetadata) -> None:
        with self._lock:
            self.requests.append(request)
            self.request_metadata.append(metadata)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(error := sys.exception(), ConnectionError):
            self._errors.append(error)
