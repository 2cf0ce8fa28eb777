"""Keeps the evaluator's output out of the run's log, which members read.

Descriptors 1 and 2 of the evaluator and its subprocesses point to a private file. The candidate's
process, which any of them may start, reaches the run's log through a named pipe.
"""

import io
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import IO

from .origins import FrameClassifier  # noqa: TID251

STREAMS_VARIABLE = "INFORSI_CANDIDATE_STREAMS"
STREAM_NAMES = {1: "stdout", 2: "stderr"}


class RoutedStream(io.TextIOWrapper):
    """A standard stream that passes each text to `route`, and writes it if that returns False."""

    def __init__(self, descriptor: int, route: Callable[[str], bool]) -> None:
        raw = io.FileIO(descriptor, "w", closefd=False)
        super().__init__(raw, encoding="utf-8", errors="backslashreplace", write_through=True)
        self.route = route

    def write(self, text: str) -> int:
        return len(text) if self.route(text) else super().write(text)

    def close(self) -> None:
        """Stay open, as a candidate in the evaluator's process shares this stream."""


def write_text(descriptor: int, text: str) -> None:
    with open(descriptor, "wb", closefd=False) as stream:
        stream.write(text.encode(errors="backslashreplace"))


@contextmanager
def capture_evaluator_output(classifier: FrameClassifier, private_log: IO[bytes]) -> Iterator[None]:
    """Send the evaluator's output to `private_log`, and kill its subprocesses on exit."""

    def route_candidate_text(public_descriptor: int, text: str) -> bool:
        frames = traceback.walk_stack(sys._getframe(2))  # from the caller of RoutedStream.write
        if classifier.count_candidate_frames(frame.f_code.co_filename for frame, _ in frames):
            write_text(public_descriptor, text)
            return True
        return False

    harness = import_module("harness")
    with ExitStack() as stack:
        directory = stack.enter_context(TemporaryDirectory(ignore_cleanup_errors=True))
        os.environ[STREAMS_VARIABLE] = json.dumps([directory, get_file_id(private_log.fileno())])
        for descriptor, redirect in ((1, redirect_stdout), (2, redirect_stderr)):
            public_descriptor = os.dup(descriptor)
            stack.callback(os.dup2, public_descriptor, descriptor)
            os.dup2(private_log.fileno(), descriptor)
            stack.enter_context(relay_pipe(Path(directory, str(descriptor)), public_descriptor))
            route = partial(route_candidate_text, public_descriptor)
            stack.enter_context(redirect(RoutedStream(descriptor, route)))
        # Buffered text must not outlast the redirection, and a relay ends with its last writer.
        stack.callback(harness.flush_files)
        stack.callback(harness.kill_descendants)
        yield


@contextmanager
def relay_pipe(path: Path, destination: int) -> Iterator[None]:
    """Copy all that is written to a new named pipe at `path` to the descriptor `destination`."""

    def copy_chunks() -> None:
        with (
            os.fdopen(reader, "rb", buffering=0) as source,
            os.fdopen(destination, "wb", closefd=False) as log,
        ):
            while chunk := source.read(2**16):
                log.write(chunk)
                log.flush()

    os.mkfifo(path)
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    writer = os.open(path, os.O_WRONLY)  # Defers end of file until the exit of this context.
    os.set_blocking(reader, True)
    thread = Thread(target=copy_chunks, daemon=True)
    thread.start()
    try:
        yield
    finally:
        os.close(writer)
        thread.join()


def connect_candidate_output() -> None:
    """In the candidate's process, send the standard streams to the run's log."""

    def copy_text(pipe: int, text: str) -> bool:
        write_text(pipe, text)
        return False

    directory, private_log_id = json.loads(os.environ[STREAMS_VARIABLE])
    for descriptor, name in STREAM_NAMES.items():
        pipe = os.open(Path(directory, str(descriptor)), os.O_WRONLY)
        if get_file_id(descriptor) == private_log_id:
            os.dup2(pipe, descriptor)
        else:  # The evaluator captures this stream, and may parse it.
            setattr(sys, name, RoutedStream(descriptor, partial(copy_text, pipe)))


def get_file_id(descriptor: int) -> list[int]:
    status = os.fstat(descriptor)
    return [status.st_dev, status.st_ino]
