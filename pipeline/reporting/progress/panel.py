"""The live panel of current activity, rendered below the progress lines."""

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from inforsi.ledger import History
from inforsi.ledger.records import Frozen
from inforsi.pipeline.core.formatting import format_cost, format_score
from inforsi.pipeline.core.settings import Config
from inforsi.pipeline.core.terminal_text import escape_control_characters
from inforsi.pipeline.reporting.messages import format_record_comparison
from inforsi.pipeline.reporting.progress.activity import (
    find_pending_best,
    format_call,
    format_run_time,
    get_activity,
)
from inforsi.pipeline.reporting.status import Json
from inforsi.pipeline.state import budget, lineage

BAR_WIDTH = 20
ACCENT_COLOR = "cyan"

Row = tuple[str, RenderableType]


def render_panel(
    history: History, config: Config, seconds: float, is_stopping: bool
) -> RenderableType:
    activity_status = get_activity(history, config)
    stage = "Stopping" if is_stopping else activity_status["stage"]
    title = Text.assemble((stage, f"bold {ACCENT_COLOR}"), (f"  {_format_elapsed(seconds)}", "dim"))
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(no_wrap=True, overflow="ellipsis")
    if history.get_last(Frozen):
        for label, value in (
            *_build_status_rows(history, config),
            *_build_activity_rows(activity_status),
        ):
            table.add_row(_render_text(label), value)
    return Group("", Rule(title, align="left", style="dim"), Padding(table, (0, 0, 0, 2)))


def _build_status_rows(history: History, config: Config) -> list[Row]:
    usage, used = history.usage, budget.count_used_runs(history)
    rows = [("best", _render_best_score(history))]
    if pending_best := find_pending_best(history):
        rows.append(
            (
                "",
                _render_text(
                    f"{format_score(pending_best.score)} in {pending_best.run}, not adopted yet"
                ),
            )
        )
    rows.append(("runs", _render_meter(used, config.runs, f"{used} of {config.runs}")))
    if config.uses_models:
        tokens, cost = f"{usage.counted_tokens:,}", format_cost(usage.cost)
        tokens += f" of {config.max_tokens:,}" if config.max_tokens else ""
        cost += f" of {format_cost(config.max_cost)}" if config.max_cost else ""
        rows.append(("tokens", _render_meter(usage.counted_tokens, config.max_tokens, tokens)))
        rows.append(("cost", _render_meter(usage.cost or 0, config.max_cost, cost)))
    return rows


def _render_best_score(history: History) -> RenderableType:
    if (best := lineage.get_score(lineage.get_best_run(history))) is None:
        return _render_text("no score yet")
    task: Json = history.frozen.task
    line = _render_text(format_score(best), "bold")
    if (record := task["record"]) is not None:
        comparison = format_record_comparison(lineage.get_objective(history), best, record)
        line.append(f"  best known {format_score(record)}: {comparison}", "not bold dim")
    return line


def _build_activity_rows(activity_status: Json) -> list[Row]:
    rows: list[Row] = [
        (call["member"], _render_text(f"{_format_elapsed(call['seconds'])}  {format_call(call)}"))
        for call in activity_status["calls"]
    ]
    rows += [
        (member, _render_text("submitted", "green")) for member in activity_status["submitted"]
    ]
    rows.sort(key=lambda row: row[0])
    rows += [
        (run["id"], _render_meter(run["seconds"], run["limit_seconds"], format_run_time(run)))
        for run in activity_status["runs"]
    ]
    return [("", ""), *rows] if rows else []


def _render_meter(used: float, limit: float | None, caption: str) -> RenderableType:
    if not limit:
        return _render_text(caption)
    row = Table.grid(padding=(0, 2))
    bar = ProgressBar(limit, used, BAR_WIDTH, complete_style=ACCENT_COLOR, finished_style="yellow")
    row.add_row(bar, _render_text(caption))
    return row


def _render_text(text: str, style: str = "") -> Text:
    """Wrap `text` in a `Text`, which rich does not parse as markup."""
    return Text(escape_control_characters(text), style)


def _format_elapsed(seconds: float) -> str:
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"
