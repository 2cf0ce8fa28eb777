"""The part of a material that all members share: the published record, oldest first.

It is append-only, except that earlier rounds are compacted into a digest every few rounds.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from threading import Lock
from weakref import WeakKeyDictionary

from inforsi.ledger import History
from inforsi.ledger.records import Phase
from inforsi.pipeline.core import ids
from inforsi.pipeline.members.context import TeamContext
from inforsi.pipeline.members.materials import text
from inforsi.pipeline.members.materials.view import View

MAX_DIGEST_ROUNDS, MAX_DIGEST_ADOPTIONS = 10, 8

Sections = list[tuple[str, str]]
"""(label, text) pairs."""


@dataclass(frozen=True)
class Extent:
    first_full_round: int
    """0 keeps round zero's discussions."""
    max_code_characters: int


# Each call of a study would otherwise render the same few rounds again.
_section_caches: WeakKeyDictionary[History, dict[object, Sections]] = WeakKeyDictionary()
_cache_lock = Lock()
MAX_CACHE_ENTRIES = 64


def render_board(team: TeamContext, view: View, extent: Extent) -> Iterator[tuple[str, str]]:
    first_full_round = extent.first_full_round
    for number in (0, *range(max(first_full_round, 1), view.step.round + 1)):
        key = extent, number, view.get_revision(number)
        with _cache_lock:
            cache = _section_caches.setdefault(team.history, {})
            if key not in cache:
                if len(cache) >= MAX_CACHE_ENTRIES:
                    cache.clear()
                cache[key] = list(
                    (_render_round if number else _render_preamble)(team, view, extent, number)
                )
            sections = cache[key]
        yield from sections


def _render_baseline(team: TeamContext, view: View, extent: Extent, run_key: str) -> str:
    task_config = team.task.config
    listing = text.format_listing(
        team.versions.get_files(run_key),
        task_config.entry,
        extent.max_code_characters,
        team.toolbox,
    )
    run = text.render_macro("render_run", view.get_run(run_key), None, task_config.limits.seconds)
    return f"{run}\n\n{listing}"


def _render_preamble(
    team: TeamContext, view: View, extent: Extent, _: int
) -> Iterator[tuple[str, str]]:
    first_full_round = extent.first_full_round
    if first_full_round == 0:
        code = _render_baseline(team, view, extent, ids.BASELINE)
        yield "baseline", f"# The first baseline, version {ids.BASELINE}\n{code}"
        draft_stage = ids.make_stage_id(0, Phase.DRAFT)
        if drafted_entries := [entry for entry in view.entries if entry.stage == draft_stage]:
            yield (
                "entries",
                text.render_macro("render_entries", "Entries as drafted", drafted_entries),
            )
        for stage, discussions in view.discussions.items():
            yield stage, text.render_macro("render_discussion", stage, discussions, view.entries)
    else:
        yield "entries", text.render_macro("render_entries", "Entries", view.valid_entries)
    if entry_assignments := view.get_entry_assignments(max(0, first_full_round - 1)):
        yield "assignment", text.render_macro("render_assignment", entry_assignments)
    if first_full_round > 1:
        adopted_rounds = [round for round in view.get_adopted_rounds() if round < first_full_round]
        digest_rounds = {
            *adopted_rounds[-MAX_DIGEST_ADOPTIONS:],
            *range(max(1, first_full_round - MAX_DIGEST_ROUNDS), first_full_round),
        }
        yield (
            "digest",
            text.render_macro(
                "render_digest", [view.get_round(round) for round in sorted(digest_rounds)]
            ),
        )


def _render_round(
    team: TeamContext, view: View, extent: Extent, number: int
) -> Iterator[tuple[str, str]]:
    round = view.get_round(number)
    heading = f"# Round {number}, whose baseline is version {round.baseline.key}"
    is_new = number > 1 and round.baseline.round == number - 1
    if is_new or number == extent.first_full_round:
        heading += f"\n{_render_baseline(team, view, extent, round.baseline.key)}"
    yield f"r{number}-baseline", heading
    for label, section in text.render_round(round, team.task.config.limits.seconds).items():
        yield f"r{number}-{label}", section
