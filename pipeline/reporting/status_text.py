"""A study's status as text, printed by `inforsi status` and when `inforsi run` exits."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from inforsi.pipeline.core import ids
from inforsi.pipeline.core.formatting import format_cost, format_count, format_gain, format_score
from inforsi.pipeline.core.terminal_text import to_single_line
from inforsi.pipeline.reporting.messages import (
    CONTROL_ARM_NOTICE,
    format_seed_caveat,
    format_tokens,
)
from inforsi.pipeline.reporting.status import Json

MAX_LISTED_PROTOCOLS = 8
MODEL_HINT = (
    "For research by models, set ZAI_API_KEY and add model=glm (or openai, deepseek, ollama)."
)


def format_status(status: Json, directory: Path) -> str:
    relative_path = os.path.relpath(directory)
    display_path = directory if relative_path.startswith("..") else Path(relative_path)
    quoted_directory, report_path = shlex.quote(str(display_path)), display_path / "report.html"
    lines = [
        *_format_scores(status),
        *_format_gains(status),
        *_format_scorer_failures(status, quoted_directory),
        f"Runs: {status['runs_used']} of {status['runs_budget']}.{_format_usage(status['usage'])}",
        f"Report: {report_path if report_path.is_file() else f'inforsi report {quoted_directory}'}",
        *(
            [f"Best code: inforsi export {quoted_directory} OUT"]
            if status["best"] is not None
            else []
        ),
        *([CONTROL_ARM_NOTICE, MODEL_HINT] if status["team"] == "catalogue" else []),
        f"Study {status['id']} is {status['state']}"
        + (f": {status['reason'].rstrip('.')}." if status["reason"] else "."),
    ]
    return "\n".join(lines)


def _format_scores(status: Json) -> Iterator[str]:
    if status["best"] is None:
        yield f"{status['metric']}: no score yet"
        return
    record = (
        f", best known {format_score(status['record'])}" if status["record"] is not None else ""
    )
    yield f"{status['metric']}: baseline {status['baseline']}, best {status['best']}{record}"


def _format_gains(status: Json) -> Iterator[str]:
    adopted = [protocol for protocol in status["protocols"] if protocol["adopted"]]
    if earlier := adopted[:-MAX_LISTED_PROTOCOLS]:
        yield f"  ({format_count(len(earlier), 'earlier adoption')} in the report)"
    for protocol in adopted[-MAX_LISTED_PROTOCOLS:]:
        voided = ", conclusion voided" if protocol["voided"] else ""
        cells = {
            ids.make_cell_key(protocol["id"], factor["id"]): factor
            for factor in protocol["factors"]
        }
        all_factors_note = " with all factors" * (protocol["adopted_version"] in cells)
        gain = f"{format_gain(protocol['gain'])}{all_factors_note}"
        yield f"  {protocol['id']} {gain}: {to_single_line(protocol['title'])}{voided}"
        for cell, factor in cells.items():
            is_dropped = cell == protocol["adopted_version"]
            effect = "" if factor["effect"] is None else f" ({format_gain(factor['effect'])})"
            caveat = ", but the two runs got unequal CPU" * factor["unequal_cpu"]
            classification = f"{factor['reading']}{effect}{', so left out' * is_dropped}{caveat}"
            yield f"      {to_single_line(factor['name'])}: {classification}"
    if confirmation := status["confirmation"]:
        differences = ", ".join(map(format_gain, confirmation["differences"]))
        yield f"The last gain on fresh seeds: {confirmation['verdict']} ({differences})."
    if adopted:
        yield f"{format_seed_caveat(bool(confirmation))} Effects need not add up to the gain."


def _format_scorer_failures(status: Json, quoted_directory: str) -> Iterator[str]:
    if count := sum(bool(run["scorer_failed"]) for run in status["runs"]):
        yield (
            f"The scorer raised an error in {format_count(count, 'run')}. "
            f"For the tracebacks: inforsi report {quoted_directory} --full"
        )


def _format_usage(usage: Json) -> str:
    if not usage["requests"]:
        return ""
    tokens = format_tokens(usage["input_tokens"], usage["output_tokens"])
    return f" Requests: {usage['requests']}. Tokens: {tokens}. Cost: {format_cost(usage['cost'])}."
