"""Bidirectional remote calls between two processes, so that a candidate can use callbacks."""

import builtins
import itertools
import operator
import re
import threading
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from . import values  # noqa: TID251

_OPERATIONS: dict[str, Callable[..., object]] = {
    "call": operator.call,
    "getattr": getattr,
    "setattr": setattr,
    **{name: getattr(builtins, name) for name in ("len", "iter", "next", "bool", "float", "int")},
    **{name: getattr(builtins, name) for name in ("str", "repr", "dir")},
    **{name: getattr(operator, name) for name in ("getitem", "setitem", "contains")},
}
_PEER_ERROR_ATTRIBUTE = "_raised_by_peer"


class PeerDisconnectedError(RuntimeError):
    pass


class RemoteProxy:
    """A proxy for an object in the peer process."""

    _channel: "Channel"
    _object_id: int

    def __init__(self, channel: "Channel", object_id: int) -> None:
        vars(self).update(_channel=channel, _object_id=object_id)


def _create_proxy_method(operation: str) -> Callable[..., Any]:
    def forward_call(self: RemoteProxy, /, *arguments: object, **keywords: object) -> Any:
        # Libraries probe for these, and numpy would take a memory address from the reply.
        if operation == "getattr" and str(arguments[0]).startswith(("__array", "_channel")):
            raise AttributeError(arguments[0])
        return self._channel.send_request(operation, self, *arguments, **keywords)

    return forward_call


for _operation in _OPERATIONS:
    setattr(RemoteProxy, f"__{_operation}__", _create_proxy_method(_operation))


class Channel:
    def __init__(self, connection: Connection, *, restricted: bool) -> None:
        """If `restricted`, the peer may only call local objects and read public attributes."""
        self.connection = connection
        self._restricted = restricted
        self._local_objects: dict[int, object] = {}
        self._proxies: dict[int, RemoteProxy] = {}
        self._withheld_errors: dict[str, Exception] = {}
        self._request_ids = itertools.count()
        self._lock = threading.RLock()

    def send_request(self, operation: str, /, *arguments: object, **keywords: object) -> Any:
        with self._lock:
            request_id = next(self._request_ids)
            self.send_message("ask", request_id, (operation, arguments, keywords))
            return self.wait_for_reply(request_id, (*arguments, *keywords.values()))

    def send_message(self, kind: str, request_id: int | None, content: object) -> None:
        message = self._encode_message((kind, request_id, content))
        try:
            self.connection.send_bytes(message)
        except ConnectionError:
            raise PeerDisconnectedError("The program's process has ended.") from None

    def wait_for_reply(self, request_id: int | None, arguments: tuple[object, ...] = ()) -> Any:
        """Serve the peer's requests until the reply to `request_id` arrives."""
        while True:
            try:
                message = self.connection.recv_bytes()
            except (EOFError, ConnectionError):
                raise PeerDisconnectedError(
                    "The program exited before it returned an answer."
                ) from None
            kind, message_id, content = values.decode_value(message, self._resolve_reference)
            if kind == "ask":
                self.handle_request(message_id, self._perform_operation, *content)
            elif message_id != request_id:
                continue  # A reply to an abandoned request.
            elif kind == "raised":
                raise self._restore_error(*content)
            else:
                result, updated_arguments = content
                for argument, copy in zip(arguments, updated_arguments, strict=False):
                    values.update_in_place(argument, copy)
                return result

    def handle_request(
        self, request_id: int, handler: Callable[..., object], *arguments: object
    ) -> None:
        try:
            outcome = handler(*arguments)
        except Exception as error:  # noqa: BLE001 - the peer re-raises it
            if not self._restricted and not _is_probe(error, arguments):
                traceback.print_exc()
            self.send_message(
                "raised", request_id, (type(error).__name__, self._describe_error(error))
            )
        else:
            self.send_message("returned", request_id, outcome)

    def _describe_error(self, error: Exception) -> str:
        """Return the message for the peer. Text from the evaluator's code is withheld."""
        frames = traceback.walk_tb(error.__traceback__)
        is_from_channel = all(frame.f_globals is globals() for frame, _ in frames)
        if not self._restricted or is_from_channel or is_peer_error(error):
            return str(error)
        message = f"evaluator error {len(self._withheld_errors)} (its message is private)"
        self._withheld_errors[message] = error
        return message

    def _restore_error(self, name: str, message: str) -> Exception:
        """Return the peer's exception, or the evaluator's own if it passed through the peer."""
        match = re.search(r"evaluator error \d+ \(its message is private\)", message)
        if match and match[0] in self._withheld_errors:
            return self._withheld_errors[match[0]]
        error = _build_exception(name, message)
        setattr(error, _PEER_ERROR_ATTRIBUTE, True)
        return error

    def _perform_operation(
        self, operation: str, arguments: tuple[Any, ...], keywords: dict[str, Any]
    ) -> tuple[object, list[object]]:
        if self._restricted:
            self._check_access(operation, arguments)
            return _OPERATIONS[operation](*arguments, **keywords), []
        all_arguments = [*arguments, *keywords.values()]
        encoded_before = self._encode_message(all_arguments)
        result = _OPERATIONS[operation](*arguments, **keywords)
        is_mutated = self._encode_message(all_arguments) != encoded_before
        return result, all_arguments if is_mutated else []

    def _check_access(self, operation: str, arguments: tuple[Any, ...]) -> None:
        is_private = operation == "getattr" and str(arguments[1]).startswith(("_", "gi_"))
        if is_private or operation == "setattr":
            raise AttributeError(f"The evaluator's object does not offer {arguments[1]!r}.")

    def _encode_message(self, content: object) -> bytes:
        return values.encode_value(content, self._create_reference)

    def _create_reference(self, value: object) -> tuple[bool, int]:
        if isinstance(value, RemoteProxy) and value._channel is self:
            return False, value._object_id
        self._local_objects[id(value)] = value
        return True, id(value)

    def _resolve_reference(self, is_remote: bool, object_id: int) -> object:
        if is_remote:
            return self._proxies.setdefault(object_id, RemoteProxy(self, object_id))
        return self._local_objects[object_id]


def is_peer_error(error: BaseException) -> bool:
    return _PEER_ERROR_ATTRIBUTE in vars(error)


def _is_probe(error: Exception, request: tuple[object, ...]) -> bool:
    """Return whether `error` is the normal result of hasattr() or of an exhausted iterator."""
    return isinstance(error, StopIteration) or request[:1] == ("getattr",)


def _build_exception(name: str, message: str) -> Exception:
    exception_type = getattr(builtins, name, None)
    is_exception_type = isinstance(exception_type, type) and issubclass(exception_type, Exception)
    if (
        exception_type
        and is_exception_type
        and not issubclass(exception_type, UnicodeError | BaseExceptionGroup)
    ):
        error: Exception = exception_type(message)
        return error
    return RuntimeError(f"{name}: {message}")
