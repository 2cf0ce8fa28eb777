"""The dependencies of running and scoring a version, which the runner injects."""

from dataclasses import dataclass
from pathlib import Path
from threading import Event

from inforsi.ledger import History
from inforsi.pipeline.core import ids
from inforsi.pipeline.sandbox import Sandbox
from inforsi.pipeline.state.version_store import VersionStore
from inforsi.tasks import Task


@dataclass(frozen=True)
class EvaluationContext:
    directory: Path
    history: History
    task: Task
    versions: VersionStore
    sandbox: Sandbox
    stop: Event

    def get_job_name(self, job_id: str) -> str:
        return ids.make_job_name(self.history.frozen.id, job_id)
