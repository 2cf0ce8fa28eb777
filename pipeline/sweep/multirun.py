"""The process that runs Hydra's multirun. It is a process group leader. If the command is killed,
it terminates that group and cancels the pending Slurm jobs."""

import os
import pickle
import signal
import sys
import time
from threading import Thread
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig

from inforsi.pipeline.sweep import slurm
from inforsi.pipeline.sweep.directory import POLL_INTERVAL_SECONDS
from inforsi.pipeline.sweep.job import Job

QUEUE_POLL_INTERVAL_SECONDS = 10


def _run_multirun(job: Job, launcher: str, settings: dict[str, Any]) -> None:
    """Sweep over the indices of the unfinished studies, whose configs are already validated.
    A config file that is edited while a job is pending therefore cannot affect it."""
    primary_config = {
        "defaults": [
            "_self_",
            {"override hydra/launcher": launcher},
            {"override hydra/job_logging": "none"},
        ],
        "study": None,
        "hydra": {
            "job": {"name": "inforsi"},
            "launcher": settings,
            "sweep": {"dir": ".", "subdir": "."},
            "output_subdir": None,
        },
    }
    ConfigStore.instance().store("sweep", primary_config)
    sys.argv[1:] = ["--multirun", f"study=range(0,{len(job.configs)})"]

    # Hydra inspects the source file of its task function, and a Job instance has none.
    @hydra.main(config_path=None, config_name="sweep", version_base="1.3")
    def run_job(job_config: DictConfig) -> None:
        job(job_config)

    run_job()


def _poll_queue(job: Job, multirun_thread: Thread) -> None:
    """Poll squeue directly. submitit abandons all jobs when one is cancelled, and without
    Slurm accounting it waits for the cancelled job indefinitely."""
    has_submitted, last_poll_time = False, time.monotonic()
    while job.directory.is_leased(job.token):
        time.sleep(POLL_INTERVAL_SECONDS)
        interval = QUEUE_POLL_INTERVAL_SECONDS if multirun_thread.is_alive() else 1
        if time.monotonic() - last_poll_time > interval:
            is_submitting = multirun_thread.is_alive() and not has_submitted
            has_jobs, last_poll_time = slurm.has_jobs(job.token), time.monotonic()
            if has_jobs is False and not is_submitting:
                return
            has_submitted = has_submitted or bool(has_jobs)
            if has_jobs is None and not (multirun_thread.is_alive() or has_submitted):
                return
    slurm.cancel_pending_jobs(job.token)


def main(job: Job, launcher: str, settings: dict[str, Any]) -> None:
    if launcher == "joblib" and isinstance(settings["n_jobs"], int):
        settings["n_jobs"] = min(settings["n_jobs"], len(job.configs))
    if launcher == slurm.LAUNCHER_NAME:
        settings["name"] = slurm.get_job_name(job.token)
    multirun_thread = Thread(target=_run_multirun, args=(job, launcher, settings), daemon=True)
    multirun_thread.start()
    if launcher == slurm.LAUNCHER_NAME:
        _poll_queue(job, multirun_thread)
    else:
        while job.directory.is_leased(job.token) and multirun_thread.is_alive():
            multirun_thread.join(POLL_INTERVAL_SECONDS)
        while job.directory.is_leased(job.token) and job.directory.has_workers():
            time.sleep(POLL_INTERVAL_SECONDS)
    if multirun_thread.is_alive():
        sys.stdout.flush()
        # Otherwise joblib's processes idle for minutes. The studies have their own process groups.
        os.killpg(0, signal.SIGTERM)


if __name__ == "__main__":
    main(*pickle.load(sys.stdin.buffer))
