"""Progress output and result files for a running search."""

import json
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.reporting.atomic_write import get_temp_path, write_atomically
from inforsi.solvers.parallel_search import STOP_SIGNALS, ParallelSearch, SearchProcessError

SAVE_INTERVAL_SECONDS = 1.0
_WRITER_ID = "partial"
_PICTURE_MARKER = "<!-- inforsi solve -->"


def is_result_file(content: bytes) -> bool:
    try:
        result = json.loads(content)
    except (ValueError, RecursionError):
        return False
    return isinstance(result, dict) and {"score", "search_seconds"} <= result.keys()


def is_picture_file(content: bytes) -> bool:
    return content.rstrip().endswith(_PICTURE_MARKER.encode())


def check_writable(path: Path, is_previous_output: Callable[[bytes], bool]) -> None:
    """Raise unless `path` can be written, before any search time is spent."""
    if path.exists() and not path.is_file():
        raise Stopped(f"{path} is not a regular file.")
    if path.exists() and (content := path.read_bytes()) and not is_previous_output(content):
        raise Stopped(
            f"{path} exists and is not an earlier output of this option. "
            "Specify another path, or delete the file."
        )
    temporary_path = get_temp_path(path.resolve(), _WRITER_ID)
    try:
        temporary_path.touch()
        temporary_path.unlink()
    except OSError as error:
        raise Stopped(f"{path} cannot be written: {error.strerror}.") from None


def save_text(path: Path, text: str) -> None:
    write_atomically(path.resolve(), [text, "\n"], _WRITER_ID)


def save_picture(path: Path, svg: str) -> None:
    save_text(path, f"{svg}\n{_PICTURE_MARKER}")


@contextmanager
def _handle_stop_signals(search: ParallelSearch) -> Iterator[list[int]]:
    """Request a stop on SIGINT or SIGTERM, and yield the list of signals received."""
    received_signals: list[int] = []

    def handle_signal(signal_number: int, _: object) -> None:
        received_signals.append(signal_number)
        search.request_stop()

    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal) for signal_number in STOP_SIGNALS
    }
    try:
        yield received_signals
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


def run_search(search: ParallelSearch, quantity: str, output_path: Path) -> bool:
    """Run `search`, saving its best result to `output_path`. Return whether it was interrupted.

    A second signal kills the workers without waiting for their current step.
    """
    start_time = save_time = time.monotonic()
    saved_score = None
    is_terminal = sys.stderr.isatty()
    with _handle_stop_signals(search) as signals, closing(search.run_workers()) as polls:
        try:
            for _ in polls:
                if len(signals) > 1:
                    break
                now, best = time.monotonic(), search.best
                state = f"{quantity} {best['score']:.12f}" if best else "starting"
                line = f"{now - start_time:7.1f} s  {state}{'  (stopping)' if signals else ''}"
                if is_terminal:
                    print(line, end="\x1b[K\r", file=sys.stderr, flush=True)
                if (
                    best
                    and best["score"] != saved_score
                    and now - save_time >= SAVE_INTERVAL_SECONDS
                ):
                    save_text(output_path, json.dumps(best))
                    saved_score, save_time = best["score"], now
                    print(line, file=sys.stderr)
        except SearchProcessError as error:
            raise Stopped(str(error)) from None
        finally:
            if search.best:
                save_text(output_path, json.dumps(search.best))
            if is_terminal:
                print(end="\r\x1b[K", file=sys.stderr, flush=True)
    return bool(signals)
