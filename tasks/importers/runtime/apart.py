"""An import hook that loads the candidate in a worker process and proxies it to the evaluator.

The candidate's file is not modified, since evaluators also read its source.
"""

import gc
import json
import os
import subprocess
import sys
from importlib.machinery import SourceFileLoader
from multiprocessing import Pipe
from pathlib import Path
from types import ModuleType
from weakref import ref

from .channel import Channel  # noqa: TID251

PATHS_VARIABLE = "INFORSI_CANDIDATE_FILES"
EXIT_TIMEOUT_SECONDS = 2.0
LOAD_REQUEST_ID = -1
"""The id of the implicit first request, to which a worker replies with the imported module."""

_workers: list[tuple[ref[Channel], subprocess.Popen[bytes]]] = []


def install_import_hook() -> None:
    candidate_paths = json.loads(os.environ.get(PATHS_VARIABLE, "[]"))
    original_exec_module = SourceFileLoader.exec_module

    def exec_module(loader: SourceFileLoader, module: ModuleType) -> None:
        if (path := os.path.realpath(loader.path)) in candidate_paths:
            _proxy_module(module, Path(path))
        else:
            original_exec_module(loader, module)

    if candidate_paths:
        SourceFileLoader.exec_module = exec_module  # type: ignore[method-assign,assignment]


def stop_workers() -> None:
    """Let this process's workers save their metrics and exit, oldest first."""
    for reference, process in _workers:
        if channel := reference():
            channel.connection.close()
        try:
            process.wait(EXIT_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()


def _proxy_module(module: ModuleType, path: Path) -> None:
    # Some evaluators reimport for every case. A worker exits once its channel is collected.
    if _workers:
        gc.collect()
    _workers[:] = [
        (reference, process) for reference, process in _workers if process.poll() is None
    ]
    parent_connection, worker_connection = Pipe()
    with worker_connection:
        process = subprocess.Popen(
            [
                sys.executable,
                "-B",
                "-u",
                "-m",
                f"{__package__}.worker",
                path,
                str(worker_connection.fileno()),
            ],
            pass_fds=[worker_connection.fileno()],
            env={name: value for name, value in os.environ.items() if name != PATHS_VARIABLE},
        )
    channel = Channel(parent_connection, restricted=True)
    _workers.append((ref(channel), process))
    remote = channel.wait_for_reply(LOAD_REQUEST_ID)
    vars(module).update(
        __getattr__=lambda name: getattr(remote, name),
        __dir__=lambda: dir(remote),
    )
