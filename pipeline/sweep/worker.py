"""The process that runs one study of a sweep, while the sweep's lease is held."""

import pickle
import signal
import sys
from pathlib import Path
from threading import Event, Thread

from inforsi.pipeline.core.terminal_text import escape_control_characters
from inforsi.pipeline.core.user_errors import USER_ERRORS
from inforsi.pipeline.reporting.progress import show_progress
from inforsi.pipeline.runner.launch import get_study_directory, stop_on_signals
from inforsi.pipeline.runner.main_loop import Result, run_study
from inforsi.pipeline.sweep.directory import POLL_INTERVAL_SECONDS, SweepDirectory


def _monitor_lease(directory: SweepDirectory, token: str, stop: Event) -> None:
    while not stop.wait(POLL_INTERVAL_SECONDS):
        if not directory.is_leased(token):
            stop.set()


def main(directory: SweepDirectory, token: str) -> None:
    config = pickle.load(sys.stdin.buffer)
    with stop_on_signals() as stop, directory.register_worker():
        # Slurm sends SIGUSR2 to warn a job of its time limit.
        signal.signal(signal.SIGUSR2, lambda *_: stop.set())
        if not directory.is_leased(token):
            return
        Thread(target=_monitor_lease, args=(directory, token, stop), daemon=True).start()
        try:
            result = run_study(get_study_directory(config), config, stop, [show_progress])
        except USER_ERRORS as error:
            result = Result("stopped", str(error))
        directory.write_outcome(config.name, result.state, result.reason)
        prefix = "Finished: " if result.state == "finished" else ""
        print(escape_control_characters(prefix + result.reason))


if __name__ == "__main__":
    main(SweepDirectory(Path(sys.argv[1])), sys.argv[2])
