"""The members of a team, and their tools."""

from inforsi.pipeline.members.factory import create_member

__all__ = ["create_member"]
