"""A task's key ideas and dead ends: the reference for judging entries."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from pydantic import Field, model_validator

import inforsi
from inforsi.eval.round_zero.settings import StrictModel

IDEAS_FILE = "ideas.json"


class Idea(StrictModel):
    id: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,19}$")
    name: str
    name_zh: str | None = None
    description: str = Field(min_length=1, max_length=2000)
    source: str


class IdeaList(StrictModel):
    main: str
    """The idea that questions 1 and 3 require."""
    ideas: list[Idea] = Field(max_length=20)
    dead_ends: list[Idea] = Field(max_length=20)

    @model_validator(mode="after")
    def _validate_ids(self) -> Self:
        ids = [idea.id for idea in (*self.ideas, *self.dead_ends)]
        if len(set(ids)) < len(ids):
            raise ValueError("two ideas have the same id")
        if self.main not in ids[: len(self.ideas)]:
            raise ValueError("main is not the id of one of `ideas`")
        return self


def read_ideas(task_directory: Path) -> IdeaList | None:
    if not (path := task_directory / IDEAS_FILE).is_file():
        return None
    try:
        return inforsi.validate_settings(IdeaList, json.loads(path.read_bytes()), str(path))
    except ValueError as error:
        raise inforsi.Stopped(f"{path} is not JSON: {error}") from None


def load_current_ideas(config: inforsi.Config) -> IdeaList | None:
    """Load the idea list from the task's current files, not from a study's frozen copy."""
    with TemporaryDirectory() as temp_directory:
        task = inforsi.freeze_task(config.task, config.task_settings, Path(temp_directory, "task"))
        return read_ideas(task.directory)
