"""The comparison as JSON, and as an HTML page with the style sheet of a study's report."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from inforsi.ledger import Ledger
from inforsi.pipeline.core.formatting import format_score
from inforsi.pipeline.core.terminal_text import escape_control_characters
from inforsi.pipeline.reporting.atomic_write import write_atomically
from inforsi.pipeline.reporting.privacy import redact_stop_reason
from inforsi.pipeline.reporting.report.file import REPORT_FILENAME
from inforsi.pipeline.sweep import text
from inforsi.pipeline.sweep.comparison import DONE_STATES, Comparison, Row

JSON_FILENAME = "comparison.json"
_TEMPLATE_DIRECTORIES = (
    Path(__file__).parent,
    Path(__file__).parents[1] / "reporting/report/templates",
)


@dataclass(frozen=True)
class _Plot:
    """A line for each setting, with a dot for each study's best score."""

    scale: str
    lines: dict[str, list[Row]]
    min_score: float
    max_score: float

    def get_x_position(self, score: float) -> str:
        span = self.max_score - self.min_score
        return f"{2 + 96 * ((score - self.min_score) / span if span else 0.5):.2f}%"


def write_page(comparison: Comparison, directory: Path) -> Path:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATE_DIRECTORIES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: escape_control_characters(value) if type(value) is str else value,
    )
    environment.filters["score"] = format_score
    chunks = environment.get_template("sweep.html").generate(
        comparison=comparison,
        text=text,
        stop_reasons=[redact_stop_reason(reason) for reason in text.list_stop_reasons(comparison)],
        done_states=DONE_STATES,
        plots=list(_build_plots(comparison)),
        names_with_report={
            row.name for row in comparison.rows if _has_report(directory.parent / row.name)
        },
    )
    write_atomically(directory / REPORT_FILENAME, chunks, "sweep")
    write_atomically(directory / JSON_FILENAME, [json.dumps(asdict(comparison), indent=2)], "sweep")
    return directory / REPORT_FILENAME


def _has_report(study_directory: Path) -> bool:
    return Ledger.exists(study_directory) and (study_directory / REPORT_FILENAME).is_file()


def _build_plots(comparison: Comparison) -> Iterator[_Plot]:
    for scale in text.list_scales(comparison):
        scale_rows = [row for row in comparison.rows if row.scale == scale and row.best is not None]
        scores = [row.best for row in scale_rows if row.best is not None]
        lines = {
            text.format_label(group.values): rows
            for group in comparison.groups
            if (rows := [row for row in scale_rows if row.name in group.studies])
        }
        if scores:
            yield _Plot(scale, lines, min(scores), max(scores))
