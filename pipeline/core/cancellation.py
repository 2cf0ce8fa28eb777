"""Cancellation and timeouts for blocking calls."""

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from math import inf
from threading import Event, Thread
from typing import TypeVar

from inforsi.pipeline.core.errors import Interrupted

Result = TypeVar("Result")

POLL_SECONDS = 0.05


def run_cancellable(
    function: Callable[[], Result], stop: Event, timeout: float = inf, grace: float = 0
) -> Result:
    """Run `function` in a daemon thread, and return its result as soon as it is available.

    Raise Interrupted `grace` seconds after `stop` is set, and TimeoutError after `timeout` seconds.
    The thread is then abandoned. TimeoutError is an OSError, so handle it before any broader
    `except OSError`.
    """
    future: Future[Result] = Future()

    def run_function() -> None:
        try:
            future.set_result(function())
        except BaseException as error:  # noqa: BLE001 - re-raised in the caller's thread
            future.set_exception(error)

    deadline = time.monotonic() + timeout
    Thread(target=run_function, daemon=True).start()
    while not wait([future], POLL_SECONDS).done:
        if stop.is_set() and not wait([future], grace).done:
            raise Interrupted
        if time.monotonic() > deadline:
            raise TimeoutError(f"The call did not return within timeout={timeout:g} s.")
    return future.result()
