"""Rendering of records and programs as text for members."""

import json
import re
from functools import cache, partial
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from inforsi.pipeline.core.formatting import format_gain, format_score, truncate_middle
from inforsi.pipeline.members.materials.view import Round
from inforsi.pipeline.versions.diffs import decode_file, describe_file
from inforsi.tasks import Files


@cache
def _load_macros() -> object:
    environment = Environment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(
        score=format_score,
        gain=format_gain,
        truncate_middle=truncate_middle,
        json=partial(json.dumps, ensure_ascii=False),
    )
    source = Path(__file__).with_name("record.j2").read_text(encoding="utf-8")
    return environment.from_string(source).module


def render_macro(macro: str, *arguments: object) -> str:
    return str(getattr(_load_macros(), macro)(*arguments)).strip()


def render_round(round: Round, time_limit: float) -> dict[str, str]:
    """Return the round's sections by label, in publication order."""
    sections = {}
    if round.proposals:
        sections["proposals"] = render_macro("render_proposals", round)
    if round.selected and round.items:
        sections["selection"] = render_macro("render_selection", round)
    if round.adoption:
        sections["results"] = render_macro("render_results", round, time_limit)
    if round.analyses:
        sections["findings"] = render_macro("render_findings", round)
    return sections


def format_code_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def format_listing(files: Files, entry: str, max_characters: int, omitted_files: Files) -> str:
    """Return whole files up to `max_characters`, `entry` first, and the names of the rest.

    A file whose content equals that in `omitted_files` is only named.
    """
    blocks, omitted_labels = [], []
    for path in sorted(files, key=lambda path: (path != entry, not path.endswith(".py"), path)):
        text = decode_file(files[path], path) if len(files[path]) <= max_characters else None
        if text is None or omitted_files.get(path) == files[path]:
            omitted_labels.append(describe_file(path, files[path]))
        else:
            blocks.append(f"{path}:\n{format_code_block(text)}")
            max_characters -= len(text)
    if omitted_labels:
        blocks.append(f"Not shown here: {truncate_middle(', '.join(omitted_labels), 2000)}")
    return "\n\n".join(blocks)
