"""A sweep's jobs in Slurm's queue, for which submitit's launcher exposes no handles."""

import shutil
import subprocess

from inforsi.pipeline.core.errors import Stopped

LAUNCHER_NAME = "submitit_slurm"
COMMAND_TIMEOUT_SECONDS = 60


def get_job_name(token: str) -> str:
    return f"inforsi-{token}"


def require_commands() -> None:
    for command in ("sbatch", "srun", "squeue", "scancel"):
        if not shutil.which(command):
            raise Stopped(f"Slurm's {command} is not on the PATH. Start the sweep on a login node.")


def has_jobs(token: str) -> bool | None:
    """Return None if squeue fails or times out."""
    output = _run_command("squeue", "--noheader", "--name", get_job_name(token))
    return None if output is None else bool(output.strip())


def cancel_pending_jobs(token: str) -> None:
    """Leave running jobs, which detect the released lease and close their ledgers cleanly."""
    _run_command("scancel", "--state", "PENDING", "--name", get_job_name(token))


def _run_command(*argv: str) -> bytes | None:
    try:
        return subprocess.check_output(argv, timeout=COMMAND_TIMEOUT_SECONDS)
    except subprocess.SubprocessError:
        return None
