"""Independent searches, one per process, of which the best result is kept."""

import ctypes
import multiprocessing
import os
import random
import signal
import threading
from collections.abc import Callable, Generator
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection, wait
from typing import Any

Result = dict[str, Any]
"""The task's artifact, with `score` and `search_seconds`."""

POLL_SECONDS = 0.2
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_CONTEXT = multiprocessing.get_context("fork")


class SearchProcessError(Exception):
    """A worker process exited with a nonzero status."""


@dataclass
class ParallelSearch:
    solver_name: str
    """The subpackage of `solvers` whose `solve` function each worker calls."""
    is_at_least_as_good: Callable[[float, float], bool]
    n: int
    seconds: float
    seed: int
    target: float | None
    worker_count: int

    def __post_init__(self) -> None:
        self._best: Result | None = None
        self._seconds_by_worker: dict[object, float] = {}
        # Lock-free, so that a signal handler can set it.
        self._stop_flag = _CONTEXT.RawValue(ctypes.c_bool)

    @property
    def best(self) -> Result | None:
        """The best result, with `search_seconds` summed over the workers."""
        total_seconds = sum(self._seconds_by_worker.values())
        return self._best and {**self._best, "search_seconds": total_seconds}

    def request_stop(self) -> None:
        """Make each worker send its best result and exit after its current step."""
        self._stop_flag.value = True

    def run_workers(self) -> Generator[None]:
        """Yield at least every POLL_SECONDS until all workers exit. Closing it kills them."""
        workers = {}
        try:
            for index in range(self.worker_count):
                reader, writer = _CONTEXT.Pipe(duplex=False)
                with writer:
                    process = _CONTEXT.Process(target=self._run_solver, args=(index, writer))
                    process.start()
                workers[reader] = process
            while workers:
                ready = wait(workers, POLL_SECONDS)
                for reader in [reader for reader in workers if reader in ready]:
                    try:
                        self._record_result(reader, reader.recv())
                    except EOFError:
                        process = workers.pop(reader)
                        process.join()
                        if process.exitcode:
                            raise SearchProcessError(
                                f"A search process exited with status {process.exitcode}."
                            ) from None
                yield
        finally:
            for process in workers.values():
                process.kill()
                process.join()

    def _record_result(self, worker: object, result: Result) -> None:
        self._seconds_by_worker[worker] = result["search_seconds"]
        if not self._best or self.is_at_least_as_good(result["score"], self._best["score"]):
            self._best = result
        if self.target is not None and self.is_at_least_as_good(result["score"], self.target):
            self.request_stop()

    def _run_solver(self, worker_index: int, writer: Connection) -> None:
        # Ctrl-C signals the whole process group, and only the parent handles it.
        for signal_number in STOP_SIGNALS:
            signal.signal(signal_number, signal.SIG_IGN)
        threading.Thread(target=_exit_with_parent, daemon=True).start()
        solve = import_module(f"inforsi.solvers.{self.solver_name}.solve").solve
        derived_seed = random.Random(f"{self.seed} {worker_index}").getrandbits(63)
        seed = derived_seed if worker_index else self.seed
        result = solve(
            self.n, self.seconds, seed, self.target, writer.send, lambda: self._stop_flag.value
        )
        writer.send(result)


def _exit_with_parent() -> None:
    """Exit when the parent does: an orphan would keep running, or block on a full pipe."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
