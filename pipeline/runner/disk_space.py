"""Check free disk space before a model call or a run, so that its result can be stored."""

import shutil
from pathlib import Path

from inforsi.pipeline.core.errors import Stopped

MB = 2**20
# Covers a job's report with outputs at their size limit, and the copies of those outputs.
MIN_FREE_MB = 128


def check_free_disk_space(directory: Path) -> None:
    if shutil.disk_usage(directory).free < MIN_FREE_MB * MB:
        raise Stopped(
            f"The disk that holds {directory} has less than {MIN_FREE_MB} MB free, so a reply "
            "or a result could be lost. Free some space, then run the same command."
        )
