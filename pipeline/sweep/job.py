"""The callable that Hydra's launcher runs for each study."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from omegaconf import DictConfig

from inforsi.pipeline.sweep.directory import SweepDirectory

# Longer than Slurm's usual 30 s between SIGTERM and SIGKILL.
REQUEUE_WAIT_SECONDS = 60


def build_module_command(name: str) -> list[str]:
    # With -P, a file such as random.py in the cwd cannot shadow the standard library.
    return [sys.executable, "-P", "-m", f"inforsi.pipeline.sweep.{name}"]


@dataclass(frozen=True)
class Job:
    """Runs the study in a subprocess, as joblib terminates all its workers when one crashes."""

    directory: SweepDirectory
    token: str
    working_directory: Path
    configs: dict[str, bytes]

    def __call__(self, job_config: DictConfig) -> None:
        directory, name = self.directory, list(self.configs)[job_config.study]
        if not directory.is_leased(self.token):
            return
        directory.prepare_study_files(name)
        exit_code = self._run_worker(name)
        if not directory.is_leased(self.token):
            return
        outcome = directory.read_outcome(name)
        if "SLURM_JOB_ID" in os.environ and os.environ.get("SUBMITIT_EXECUTOR") == "slurm":
            self._wait_for_requeue(outcome)
        if not outcome:
            cause = f"was killed by signal {-exit_code}" if exit_code < 0 else "failed"
            reason = f"Its process {cause}. See {directory.get_log_path(name)}, then rerun."
            directory.write_outcome(name, "stopped", reason)

    def _run_worker(self, name: str) -> int:
        with (
            self.directory.get_log_path(name).open("ab") as log,
            subprocess.Popen(
                [*build_module_command("worker"), self.directory.path, self.token],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=self.working_directory,
                start_new_session=True,
            ) as worker,
        ):
            try:
                worker.communicate(self.configs[name])
            finally:
                # submitit requeues a job by raising SystemExit in it.
                worker.terminate()
        return worker.returncode

    def _wait_for_requeue(self, outcome: tuple[str, str] | None) -> None:
        """Slurm signals the worker too. A job that returned then would be marked as completed."""
        if not outcome or outcome[0] == "interrupted":
            time.sleep(REQUEUE_WAIT_SECONDS)
