"""A short description of a task, for readers outside the team such as an audit's judge."""

from pathlib import Path

from inforsi.pipeline.core.formatting import truncate_middle
from inforsi.tasks import Task

MAX_SUMMARY_CHARACTERS = 2000


def read_task_summary(task_directory: Path) -> str:
    """Return the description up to its first `##` heading, truncated to MAX_SUMMARY_CHARACTERS."""
    introduction = Task.open(task_directory).description.partition("\n## ")[0].strip()
    return truncate_middle(introduction, MAX_SUMMARY_CHARACTERS)
