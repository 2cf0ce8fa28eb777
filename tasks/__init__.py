"""The task format, the harnesses, the importers and the bundled tasks."""

from inforsi.tasks.format.config import TaskConfig
from inforsi.tasks.format.contract import (
    Command,
    ExecutableContent,
    ExperimentOutput,
    Files,
    Limits,
    ScorerFailure,
    SymlinkContent,
    TaskError,
    Verdict,
    get_deterministic_environment,
)
from inforsi.tasks.format.credentials import is_credential_file
from inforsi.tasks.format.freezing import freeze_task, get_bundled_names, is_bundled
from inforsi.tasks.format.source_changes import find_changed_task_files
from inforsi.tasks.format.task import EXPERIMENTER_HEADING, Task

__all__ = [
    "EXPERIMENTER_HEADING",
    "Command",
    "ExecutableContent",
    "ExperimentOutput",
    "Files",
    "Limits",
    "ScorerFailure",
    "SymlinkContent",
    "Task",
    "TaskConfig",
    "TaskError",
    "Verdict",
    "find_changed_task_files",
    "freeze_task",
    "get_bundled_names",
    "get_deterministic_environment",
    "is_bundled",
    "is_credential_file",
]
