"""Runs the experiments named on the command line, each in its own process with a timeout."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

harness = import_module("harness")
ANSWERS_DIRECTORY = Path("answers")
SHUTDOWN_MARGIN_SECONDS = 0.5


def run_experiment(experiment: str, seconds: float, pending: list[str]) -> str:
    """Run `experiment` and return its state. `pending` lists the experiments that follow it."""
    artifact = Path(harness.FACTS["artifact"])
    command = [sys.executable, "-B", "harness.py", "--program", harness.FACTS["entry"]]
    command += [f"--output={artifact}", f"--seconds={seconds}", f"--experiment={experiment}"]
    process = subprocess.Popen(command, start_new_session=True)
    try:
        state = "crashed" if process.wait(seconds) or not artifact.is_file() else "finished"
    except subprocess.TimeoutExpired:
        state = "timeout"
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    harness.kill_descendants()
    # Anything in these directories was written by a program, and is not an experiment's output.
    for name in (experiment, *pending):
        shutil.rmtree(ANSWERS_DIRECTORY / name, ignore_errors=True)
    output_directory = ANSWERS_DIRECTORY / experiment
    output_directory.mkdir(parents=True, exist_ok=True)
    for output in (artifact, harness.METRICS):
        if state == "finished" and output.is_file():
            output.replace(output_directory / output.name)
    return state


def main(experiments: list[str]) -> None:
    total_seconds = harness.FACTS["limits"]["seconds"]
    # The last experiment ends just before the sandbox would kill the whole run.
    deadline = time.monotonic() + total_seconds - min(SHUTDOWN_MARGIN_SECONDS, total_seconds / 10)
    progress: dict[str, dict[str, object]] = {}

    def record_progress(experiment: str, state: str, seconds: float | None) -> None:
        progress[experiment] = {"state": state, "seconds": seconds}
        harness.save(ANSWERS_DIRECTORY / "progress.json", json.dumps(progress))

    ANSWERS_DIRECTORY.mkdir(exist_ok=True)
    harness.become_subreaper()
    for index, experiment in enumerate(experiments):
        start_time = time.monotonic()
        if start_time >= deadline:
            break
        print(f"harness: experiment {experiment}", file=sys.stderr, flush=True)
        record_progress(experiment, "timeout", None)  # Final if the whole run is killed.
        seconds = min(total_seconds / len(experiments), deadline - start_time)
        state = run_experiment(experiment, seconds, experiments[index + 1 :])
        record_progress(experiment, state, time.monotonic() - start_time)


if __name__ == "__main__":
    main(sys.argv[1:])
