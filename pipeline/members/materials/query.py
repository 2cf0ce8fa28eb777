"""The `query` tool: lookup and search of published records that a material omits."""

import re

from inforsi.pipeline.core.formatting import truncate_middle
from inforsi.pipeline.members.context import TeamContext
from inforsi.pipeline.members.materials import text
from inforsi.pipeline.members.materials.view import View
from inforsi.pipeline.versions.diffs import decode_file

MAX_ARTIFACT_CHARACTERS = 6_000
MAX_SEARCH_MATCHES = 20


def query_record(team: TeamContext, view: View, query: str) -> str:
    time_limit = team.task.config.limits.seconds
    if result := view.get_run(query):
        parts = [
            text.render_macro("render_run", result, None, time_limit),
            f"Logs:\n{text.format_code_block(result.log)}",
        ]
        if result.artifact and team.task.config.public_artifact:
            artifact = decode_file(team.versions.repository.read_blob(result.artifact)) or ""
            excerpt = truncate_middle(artifact, MAX_ARTIFACT_CHARACTERS)
            parts.append(f"Artifact:\n{text.format_code_block(excerpt)}")
        return "\n\n".join(parts)
    if (round := re.fullmatch(r"r(\d{1,6})", query)) and int(round[1]) <= view.step.round:
        return (
            "\n\n".join(_render_round(view, int(round[1]), time_limit))
            or "Nothing is published yet."
        )
    terms = query.casefold().split()
    matches = []
    for number in range(view.step.round, -1, -1):
        lines = "\n".join(_render_round(view, number, time_limit)).splitlines()
        matches += [
            f"r{number}: {truncate_middle(line, 600)}"
            for line in lines
            if all(term in line.casefold() for term in terms)
        ]
        if len(matches) >= MAX_SEARCH_MATCHES:
            break
    return "\n".join(matches[:MAX_SEARCH_MATCHES]) or "Nothing that is published matches."


def _render_round(view: View, number: int, time_limit: float) -> list[str]:
    if number:
        return list(text.render_round(view.get_round(number), time_limit).values())
    discussions = (
        text.render_macro("render_discussion", *stage, []) for stage in view.discussions.items()
    )
    return (
        [text.render_macro("render_entries", "Entries", view.entries), *discussions]
        if view.entries
        else []
    )
