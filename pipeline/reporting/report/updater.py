"""Rewriting the report in the background while a study runs."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from threading import Event, Thread

from inforsi.ledger import History
from inforsi.ledger.records import Frozen, Record
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.errors import Interrupted
from inforsi.pipeline.core.terminal_text import escape_control_characters
from inforsi.pipeline.core.user_errors import USER_ERRORS
from inforsi.pipeline.reporting.atomic_write import write_atomically
from inforsi.pipeline.reporting.monitor import StudyMonitor
from inforsi.pipeline.reporting.report.file import REPORT_FILENAME, format_header, is_current
from inforsi.pipeline.reporting.report.page import compile_templates, render_page
from inforsi.pipeline.reporting.report.pictures import PICTURE_DIRECTORY, PictureCache

MIN_INTERVAL_SECONDS = 2.0
CPU_FRACTION = 0.01


@contextmanager
def keep_report_current(monitor: StudyMonitor) -> Iterator[None]:
    """Update the report on separate threads, so that no error in it can stop the study."""
    updater = _ReportUpdater(monitor)
    monitor.ledger.listeners.append(updater.update_record_count)
    update_thread = Thread(target=updater.run_update_loop, name="report")
    update_thread.start()
    try:
        yield
    finally:
        updater.shutdown_event.set()
        update_thread.join()
        final_thread = Thread(target=updater.write_final_report, name="report")
        final_thread.start()
        final_thread.join()


class _ReportUpdater:
    def __init__(self, monitor: StudyMonitor) -> None:
        self.monitor, self.path = monitor, monitor.directory / REPORT_FILENAME
        self.pictures = PictureCache(monitor.directory, monitor.directory / PICTURE_DIRECTORY)
        self.shutdown_event = Event()
        self.update_record_count(())

    def update_record_count(self, appended: Sequence[Record]) -> None:
        # Read between appends, so that the page never shows a partial batch of records.
        self.record_count = len(self.monitor.history.records)

    def run_update_loop(self) -> None:
        interval, written_count = MIN_INTERVAL_SECONDS, 0
        while not self.shutdown_event.wait(interval):
            if (record_count := self.record_count) == written_count:
                continue
            compile_templates()  # A one-time cost, so it is excluded from the timing.
            start_time = time.thread_time()
            with suppress(Interrupted, *USER_ERRORS):
                self._write_report(is_running=True)
                written_count = record_count
            interval = max(MIN_INTERVAL_SECONDS, (time.thread_time() - start_time) / CPU_FRACTION)

    def write_final_report(self) -> None:
        try:
            self._write_report(is_running=False)
        except USER_ERRORS as error:
            message = escape_control_characters(f"{self.path} could not be written: {error}")
            with suppress(OSError):
                print(message, file=sys.stderr)

    def _write_report(self, *, is_running: bool) -> None:
        ledger = copy(self.monitor.ledger)
        ledger.running = is_running
        if is_running:
            ledger.history = History(self.monitor.history.records[: self.record_count])
        if not ledger.history.get_last(Frozen):
            return
        self._render_pictures(ledger.history)
        if not is_current(self.path, format_header(ledger, self.pictures)):
            chunks = render_page(ledger, self.pictures)
            write_atomically(
                self.path, self._abort_on_shutdown(chunks) if is_running else chunks, "study"
            )

    def _render_pictures(self, history: History) -> None:
        monitor = self.monitor
        # The page marks a missing picture, and `inforsi report` prints the cause.
        with suppress(Interrupted, *USER_ERRORS):
            for artifact in self.pictures.find_missing_artifacts(history):
                if not monitor.stop.is_set():
                    job_name = ids.make_job_name(history.frozen.id, "picture")
                    self.pictures.render_picture(
                        artifact, monitor.get_sandbox(), job_name, monitor.stop
                    )

    def _abort_on_shutdown(self, chunks: Iterable[str]) -> Iterator[str]:
        """Abort this render on shutdown, so that Ctrl-C waits only for the final one."""
        for chunk in chunks:
            if self.shutdown_event.is_set():
                raise Interrupted
            yield chunk
