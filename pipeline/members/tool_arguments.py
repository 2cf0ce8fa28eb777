"""The arguments of the tools that submit nothing. Models see these as JSON schemas."""

from pydantic import Field

from inforsi.ledger.submissions import FrozenModel, Name, OptionalName, Text


class Query(FrozenModel):
    text: Name = Field(description="A run's id, a round such as r2, or words to find")


class ReadFile(FrozenModel):
    path: str | None = Field(default=None, description="Leave out to list the files")
    first_line: int = Field(default=1, ge=1)


class ReadCode(FrozenModel):
    path: str | None = Field(default=None, description="Leave out to list the files")
    first_line: int = Field(default=1, ge=1)
    version: Name


class NoteText(FrozenModel):
    text: Text


class DeleteFile(FrozenModel):
    path: str


class WriteFile(FrozenModel):
    path: str
    content: str


class CopyFile(FrozenModel):
    path: str
    version: Name
    to: str = Field(description="Its path in the workspace")


class EditFile(FrozenModel):
    path: str
    old: str = Field(min_length=1, description="Text that occurs exactly once")
    new: str


class Commit(FrozenModel):
    part: Name = Field(description="groundwork, a factor's id, or instrumentation")


class Checkout(FrozenModel):
    cell: OptionalName = Field(
        default=None, description="A factor's id. Leave out for the candidate"
    )
