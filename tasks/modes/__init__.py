"""Evaluation modes: how a task's programs are checked, run and scored.

To add one, subclass `ArtifactMode` in a module here, and select it in `get_mode`. The pipeline
reaches a mode only through that function.
"""

from inforsi.tasks.format import layout
from inforsi.tasks.format.task import Task
from inforsi.tasks.modes.artifact import ArtifactMode
from inforsi.tasks.modes.imported import ImportedMode


def get_mode(task: Task) -> ArtifactMode:
    is_imported = (task.directory / layout.SUPPORT / layout.IMPORT_RUNTIME).is_dir()
    return ImportedMode(task) if is_imported else ArtifactMode(task)
