"""Cached pictures of the baseline and best artifacts, rendered by the task's picture.py."""

from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from inforsi.ledger import History
from inforsi.ledger.records import RunResult
from inforsi.pipeline.core import ids
from inforsi.pipeline.evaluation import auxiliary_jobs
from inforsi.pipeline.sandbox import Sandbox
from inforsi.pipeline.state import lineage
from inforsi.pipeline.versions.repository import Repository
from inforsi.tasks import Task
from inforsi.tasks.format import layout

PICTURE_DIRECTORY = "pictures"
MAX_PICTURE_BYTES = 2 << 20


@dataclass(frozen=True)
class PictureCache:
    """One SVG file per artifact. An empty file records that rendering failed."""

    study_directory: Path
    output_directory: Path
    """Receives new pictures. Pictures cached in `study_directory` take precedence."""

    def _get_path(self, artifact: str) -> Path:
        cached_path = self.study_directory / PICTURE_DIRECTORY / f"{artifact}.svg"
        return cached_path if cached_path.is_file() else self.output_directory / cached_path.name

    @property
    def is_supported(self) -> bool:
        return (self.study_directory / ids.TASK_DIRECTORY / layout.PICTURE).is_file()

    def find_missing_artifacts(self, history: History) -> list[str]:
        results = (history.get(RunResult, ids.BASELINE), lineage.get_best_run(history))
        artifacts = dict.fromkeys(result.legal_artifact for result in results if result)
        return [
            artifact
            for artifact in artifacts
            if self.is_supported and artifact and not self._get_path(artifact).is_file()
        ]

    def render_picture(
        self, artifact: str, sandbox: Sandbox, job_name: str, stop_event: Event
    ) -> None:
        task = Task.open(self.study_directory / ids.TASK_DIRECTORY)
        content = Repository(self.study_directory).read_blob(artifact)
        temp_directory = self.output_directory / "drawing"
        svg = auxiliary_jobs.draw_picture(
            task, sandbox, content, job_name, temp_directory, stop_event
        )
        picture, temp_path = (svg or "").encode(), temp_directory / "picture.tmp"
        temp_path.write_bytes(picture if len(picture) <= MAX_PICTURE_BYTES else b"")
        temp_path.replace(self._get_path(artifact))

    def get_data_url(self, result: RunResult | None) -> str | None:
        """Return a data URL for an <img>, where an SVG can neither run scripts nor fetch."""
        path = self._get_path(result.legal_artifact) if result and result.legal_artifact else None
        if not (path and path.is_file() and (picture := path.read_bytes())):
            return None
        return f"data:image/svg+xml;base64,{b64encode(picture).decode()}"
