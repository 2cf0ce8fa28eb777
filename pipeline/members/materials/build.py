"""A call's material, ordered from stable to changing so that providers' prompt caches hit.

All members share the role, the task and the board. What differs by step comes next, and what
differs by member comes last.
"""

from collections.abc import Iterator

from inforsi.ledger.records import Block, Phase
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.core.formatting import truncate_middle
from inforsi.pipeline.core.settings import EXPERIMENTER
from inforsi.pipeline.members.context import TeamContext
from inforsi.pipeline.members.materials import text
from inforsi.pipeline.members.materials.board_text import Extent, render_board
from inforsi.pipeline.members.materials.view import View
from inforsi.pipeline.state import budget
from inforsi.pipeline.versions.diffs import format_diff

COMPACTION_INTERVAL = 5
MAX_CODE_CHARACTERS, MIN_CODE_CHARACTERS = 48_000, 1_500
MAX_NOTES_CHARACTERS = MAX_ADVICE_CHARACTERS = 8_000
# Code and Chinese both average about three bytes per token.
BYTES_PER_TOKEN = 3
# The rest of the context is reserved for the tool definitions and the conversation.
CONTEXT_FRACTION = 0.6


def build_material(team: TeamContext, view: View) -> tuple[tuple[Block, ...], tuple[str, ...]]:
    """Return the largest material that fits the model's context, and the versions it lists."""
    context_tokens = team.config.get_model_settings(view.step.member).context_tokens
    token_count = 0
    for extent in _iterate_extents(view.step.round):
        versions = _list_versions(view, extent)
        blocks = tuple(
            Block(label=label, text=body)
            for label, body in _render_sections(team, view, extent, versions)
        )
        token_count = sum(len(block.text.encode()) for block in blocks) // BYTES_PER_TOKEN
        if token_count <= context_tokens * CONTEXT_FRACTION:
            return blocks, versions
    raise Stopped(
        f"The material for {view.step.name} needs at least {token_count} tokens, which leaves "
        f"too little of model.context_tokens={context_tokens} for the conversation. Raise that "
        "setting, and change model.name if necessary. The task's description.md accounts for about "
        f"{len(team.task.description.encode()) // BYTES_PER_TOKEN} of the tokens."
    )


def _iterate_extents(round: int) -> Iterator[Extent]:
    last_compaction = max(0, round - 1) // COMPACTION_INTERVAL * COMPACTION_INTERVAL
    for first_full_round in range(last_compaction, round + 1):
        yield Extent(first_full_round, MAX_CODE_CHARACTERS)
    max_characters = MAX_CODE_CHARACTERS
    while (max_characters := max_characters // 2) >= MIN_CODE_CHARACTERS:
        yield Extent(round, max_characters)


def _list_versions(view: View, extent: Extent) -> tuple[str, ...]:
    rounds = range(extent.first_full_round, view.step.round + 1)
    recent_versions = (version for round in rounds for version in view.get_versions(round))
    return tuple(dict.fromkeys([ids.BASELINE, view.baseline.key, *recent_versions]))


def _render_sections(
    team: TeamContext, view: View, extent: Extent, versions: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    config, task_config, step = team.config, team.task.config, view.step
    settings = {
        **config.model_dump(include={"language", "researchers", "batch_limit", "factor_limit"}),
        "proposal_limit": config.proposal_limit,
        "metric": task_config.metric,
        "direction": task_config.direction,
        "min_gain": task_config.min_gain,
        "seconds": task_config.limits.seconds,
        "cpus": task_config.limits.cpus,
        "memory_mb": task_config.limits.memory_mb,
        "diagnostics": task_config.diagnostics,
        "prefer_simpler": task_config.prefer_simpler,
    }
    yield "role", team.prompts.render("role", **settings)
    yield "task", team.task.description.strip()
    if team.toolbox:
        guide = team.toolbox["TOOLBOX.md"].decode()
        yield "toolbox", team.prompts.render("toolbox", guide=guide)
    yield from render_board(team, view, extent)
    if step.member == EXPERIMENTER:
        yield "experimenter", team.task.experimenter_description
    if step.phase is Phase.ANALYSE:
        yield from _render_diffs(team, view, extent)
    if view.advice:
        advice = truncate_middle("\n\n".join(view.advice), MAX_ADVICE_CHARACTERS)
        yield "advice", team.prompts.render("advice", advice=advice)
    yield (
        "step",
        team.prompts.render(step.phase, **settings, **_build_step_variables(team, view, versions)),
    )
    yield "member", team.prompts.render("member", **_build_member_variables(view))


def _render_diffs(team: TeamContext, view: View, extent: Extent) -> Iterator[tuple[str, str]]:
    baseline = {**team.toolbox, **team.versions.get_files(view.baseline.key)}
    protocol_results = [
        protocol_result
        for protocol_result in view.get_round(view.step.round).protocol_results
        if protocol_result.result
    ]
    max_characters = 2 * extent.max_code_characters // max(2, len(protocol_results))
    for protocol_result in protocol_results:
        result, cells = (
            protocol_result.runs[-1],
            (effect.cell for effect in protocol_result.effects),
        )
        diff = format_diff(baseline, {**team.toolbox, **team.versions.get_files(result.key)})
        diff_block = text.format_code_block(truncate_middle(diff, max_characters))
        parts = [f"## The code of {result.key}\n{diff_block}"]
        parts += [
            f"The logs of {run.run}:\n"
            + text.format_code_block(truncate_middle(run.log, max_characters // 6))
            for run in (result, *cells)
            if run and run.log and run.round == result.round
        ]
        yield f"{result.key}-diff", "\n".join(parts)


def _build_step_variables(
    team: TeamContext, view: View, versions: tuple[str, ...]
) -> dict[str, object]:
    history, config, step = team.history, team.config, view.step
    variables: dict[str, object] = {
        "round": step.round,
        "versions": versions,
        "baseline": view.baseline.key,
    }
    if step.stage:
        claimed_ids = view.get_entry_assignments(step.round).values()
        return variables | {
            "stage": step.stage,
            "runs_left": budget.count_remaining_runs(history, config),
            "evidence_left": budget.count_evidence_runs(history, config),
            "entries": {entry.id: entry.name for entry in view.valid_entries},
            "unclaimed": [entry.id for entry in view.valid_entries if entry.id not in claimed_ids],
            "last_discussion": step.stage
            == ids.make_stage_id(0, Phase.DISCUSSION, config.discussions),
        }
    variables |= {
        "start": (view.failed_run or view.baseline).key,
        "entry": team.task.config.entry,
        "check_limit": config.check_limit,
        "smoke_seconds": team.task.config.smoke_seconds,
    }
    if protocol := view.protocol:
        variables |= {
            "protocol": protocol.id,
            "proposal": protocol.proposal_id,
            "parts": ids.get_part_ids(protocol.proposal),
            "cell_factors": ids.get_cell_factor_ids(protocol.proposal),
            "safeguards": [safeguard.name for safeguard in protocol.proposal.safeguards],
        }
    elif selected := view.get_round(step.round).selected:
        variables["experiments"] = [experiment.id for experiment in selected.experiments]
    if failed_run := view.failed_run:
        files, task_config = team.versions.get_files(failed_run.key), team.task.config
        baseline = {**team.toolbox, **team.versions.get_files(view.baseline.key)}
        variables |= {
            "failure": text.render_macro(
                "render_run", failed_run, None, task_config.limits.seconds
            ),
            "log": text.format_code_block(failed_run.log),
            "code": text.format_listing(
                files, task_config.entry, _get_max_code_characters(team, view), baseline
            ),
        }
    return variables


def _get_max_code_characters(team: TeamContext, view: View) -> int:
    return min(
        MAX_CODE_CHARACTERS, team.config.get_model_settings(view.step.member).context_tokens // 2
    )


def _build_member_variables(view: View) -> dict[str, object]:
    step = view.step
    return {
        "member": step.member,
        "duty": step.name,
        "entry": view.get_entry_assignments(step.round).get(step.member),
        "to_review": [item.id for item in view.items_to_review]
        if step.phase is Phase.REVIEW
        else [],
        "notes": "\n".join(f"- {note.text}" for note in view.notes[-40:])[-MAX_NOTES_CHARACTERS:],
    }
