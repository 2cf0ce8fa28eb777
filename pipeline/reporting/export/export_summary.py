"""The generated SUMMARY.md, NOTES.md and results.tsv of an export."""

import csv
import io
import json
import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from inforsi.ledger.records import Purpose
from inforsi.pipeline.core import ids
from inforsi.pipeline.core.formatting import truncate_middle
from inforsi.pipeline.core.terminal_text import to_single_line
from inforsi.pipeline.reporting import messages
from inforsi.pipeline.reporting.export.manifest import Manifest
from inforsi.pipeline.reporting.report.page import FILTERS
from inforsi.pipeline.reporting.spreadsheet import escape_cell
from inforsi.pipeline.reporting.study_summary import Run, StudySummary
from inforsi.pipeline.state import lineage
from inforsi.tasks import Files

SUMMARY_FILENAMES = ("SUMMARY.md", "NOTES.md", "results.tsv")
# An underscore within a word and a number's sign are not Markdown syntax.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")


def render_summary_files(summary: StudySummary, manifest: Manifest) -> Files:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(FILTERS, text=escape_markdown, listed=_format_list)
    *page_names, table_name = SUMMARY_FILENAMES
    pages = {
        name: environment.get_template(f"{name}.j2").render(
            summary=summary, manifest=manifest, ids=ids, messages=messages
        )
        for name in page_names
    }
    return {
        name: text.encode()
        for name, text in (pages | {table_name: _format_results_table(summary)}).items()
    }


def escape_markdown(text: str) -> str:
    """Escape inline Markdown. Block syntax is not escaped: the result must not start a line."""
    return _MARKUP.sub(r"\\\g<0>", to_single_line(text))


def _format_list(values: object) -> str:
    return escape_markdown(
        truncate_middle(json.dumps(values, ensure_ascii=False).strip("[]") or "none", 300)
    )


def _format_results_table(summary: StudySummary) -> str:
    """Return a TSV table of all runs, including discarded ones."""
    adopted_run_keys = {
        ids.BASELINE,
        *(protocol_result.adopted for protocol_result in summary.adopted),
    }
    buffer = io.StringIO()
    writer = csv.writer(buffer, dialect="excel-tab", lineterminator="\n")
    metric = escape_cell(to_single_line(summary.task.metric))
    writer.writerow(("run", "purpose", metric, "status", "description"))
    for run in summary.runs:
        if run.score is None:
            status = run.result.outcome.value if run.result else "unfinished"
        elif run.registration.purpose is Purpose.CONFIRM:
            status = "check"
        else:
            status = "keep" if run.registration.run_key in adopted_run_keys else "discard"
        writer.writerow(
            (run.id, run.registration.purpose, run.score, status, _describe_run(summary, run))
        )
    return buffer.getvalue()


def _describe_run(summary: StudySummary, run: Run) -> str:
    """Return a description with a generated prefix, so a spreadsheet cannot run it as a formula."""
    registration = run.registration
    if not registration.protocol:
        return "the diagnostics" if registration.purpose is Purpose.DIAGNOSTIC else "the baseline"
    proposal = lineage.get_protocol(summary.history, registration.protocol).proposal
    factors = dict(zip(ids.get_factor_ids(proposal), proposal.factors, strict=True))
    without = (
        f", without {factors[registration.factor_off].name}" if registration.factor_off else ""
    )
    return to_single_line(f"{registration.protocol}: {proposal.title}{without}")
