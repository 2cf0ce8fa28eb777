"""The Member interface, and the choice of its implementation."""

from typing import Protocol

from inforsi.pipeline.members.call import Call
from inforsi.pipeline.members.catalogue import CatalogueMember
from inforsi.pipeline.members.context import TeamContext
from inforsi.pipeline.members.model import ModelMember
from inforsi.solvers.catalogue import load_catalogue


class Member(Protocol):
    def run_call(self, call: Call) -> str | None:
        """Return None if a submission was accepted, and otherwise the reason why none was."""


def create_member(team: TeamContext, member: str) -> Member:
    model_settings = team.config.get_model_settings(member)
    if model_settings.name:
        return ModelMember(team.open_provider(model_settings), model_settings)
    return CatalogueMember(load_catalogue(team.task.config.catalogue or ""))
