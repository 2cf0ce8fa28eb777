"""The progress writer thread, which keeps terminal I/O from blocking the study."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from queue import Empty, SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING, TextIO

from inforsi.ledger.records import Amendment, CallEnded, Frozen, Notice, Record
from inforsi.pipeline.core.terminal_text import escape_control_characters
from inforsi.pipeline.reporting.progress.activity import describe_setup
from inforsi.pipeline.reporting.progress.lines import format_plan, format_record
from inforsi.pipeline.state.ending import get_end_record

if TYPE_CHECKING:
    # At runtime this would import the sandbox package, which slows `inforsi status`.
    from inforsi.pipeline.reporting.monitor import StudyMonitor

FRAME_SECONDS = 0.5
FLUSH_TIMEOUT_SECONDS, INTERRUPT_TIMEOUT_SECONDS = 3, 0.3
_IMPORT_TIME = time.time()

RecordQueue = SimpleQueue[list[Record] | None]


@contextmanager
def show_progress(monitor: "StudyMonitor") -> Iterator[None]:
    if sys.__stderr__ is None:
        yield
        return
    queue: RecordQueue = SimpleQueue()
    monitor.ledger.listeners.append(lambda appended: queue.put(list(appended)))
    # A daemon thread, because a full pipe that is never read blocks it indefinitely.
    writer = Thread(
        target=_write_progress,
        args=(monitor, list(_format_initial_lines(monitor)), queue),
        daemon=True,
    )
    writer.start()
    try:
        yield
    finally:
        queue.put(None)
        writer.join(INTERRUPT_TIMEOUT_SECONDS if monitor.stop.is_set() else FLUSH_TIMEOUT_SECONDS)


def _format_initial_lines(monitor: "StudyMonitor") -> Iterator[str]:
    history, config = monitor.history, monitor.config
    if not history.get_last(Frozen):
        if config.sandbox.kind == "docker":
            yield f"{describe_setup(config)}."
        return
    if not get_end_record(history):
        yield from format_plan(history, config)

    def is_startup_record(record: Record) -> bool:
        return record.at >= _IMPORT_TIME and isinstance(record, Amendment | Notice | CallEnded)

    # The config is resolved before observers are registered, so replay those records.
    for record in reversed(list(takewhile(is_startup_record, reversed(history.records)))):
        yield from format_record(history, config, record)


def _write_progress(monitor: "StudyMonitor", initial_lines: list[str], queue: RecordQueue) -> None:
    assert sys.__stderr__
    encoding, descriptor = sys.__stderr__.encoding, sys.__stderr__.fileno()
    # Use a separate stream: a blocked write to sys.stderr would hold a lock that exit needs.
    with (
        suppress(OSError),
        open(
            descriptor, "w", encoding=encoding, errors="backslashreplace", closefd=False
        ) as stream,
        (_open_live_display if stream.isatty() else _open_plain_display)(
            monitor, stream
        ) as write_lines,
    ):
        lines: list[str] | None = initial_lines
        while lines is not None:
            write_lines([escape_control_characters(line) for line in lines])
            lines = _poll_lines(monitor, queue)


def _poll_lines(monitor: "StudyMonitor", queue: RecordQueue) -> list[str] | None:
    """Return the next records' lines, [] after FRAME_SECONDS without any, or None at the end."""
    try:
        appended = queue.get(timeout=FRAME_SECONDS)
    except Empty:
        return []
    if appended is None:
        return None
    return [
        line
        for record in appended
        for line in format_record(monitor.history, monitor.config, record)
    ]


@contextmanager
def _open_plain_display(
    monitor: "StudyMonitor", stream: TextIO
) -> Iterator[Callable[[list[str]], None]]:
    def write_lines(lines: list[str]) -> None:
        stream.writelines(f"{line}\n" for line in lines)
        stream.flush()

    yield write_lines


@contextmanager
def _open_live_display(
    monitor: "StudyMonitor", stream: TextIO
) -> Iterator[Callable[[list[str]], None]]:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    from inforsi.pipeline.reporting.progress.panel import render_panel

    console, start_time, last_render_time = Console(file=stream), time.monotonic(), 0.0

    def write_lines(lines: list[str]) -> None:
        nonlocal last_render_time
        for line in lines:
            style = "bold green" if line.startswith("  Adopted ") else ""
            console.print(Text(line, style), soft_wrap=True)
        if (now := time.monotonic()) - last_render_time >= FRAME_SECONDS / 2:
            view = render_panel(
                monitor.history, monitor.config, now - start_time, monitor.stop.is_set()
            )
            live.update(view, refresh=True)
            last_render_time = now

    with Live(
        console=console,
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:
        # Keep the cursor visible: a kill would leave it hidden in the user's shell.
        console.show_cursor()
        yield write_lines
