import csv
import io
import json
from pathlib import Path

import pytest
from rich.cells import cell_len

import inforsi
from inforsi.pipeline.core.terminal_text import escape_control_characters
from inforsi.pipeline.reporting.sql.query import QueryExecutor
from inforsi.pipeline.reporting.sql.views import VIEWS
from tests.reporting.support import INJECTION_TEXT

pytestmark = pytest.mark.bubblewrap


@pytest.fixture(scope="module")
def executor(finished_study):
    with inforsi.Ledger.open(finished_study) as snapshot:
        yield QueryExecutor(snapshot)


def test_views_match_status(finished_study, executor, cli):
    status = json.loads(cli("status", finished_study, "--json"))

    def fetch_rows(query):
        return executor.execute_query(query)[1]

    assert fetch_rows("SELECT id, outcome, score FROM runs") == [
        (run["id"], run["outcome"], run["score"]) for run in status["runs"]
    ]
    assert fetch_rows("SELECT id, gain, adopted FROM protocols") == [
        (protocol["id"], protocol["gain"], protocol["adopted"]) for protocol in status["protocols"]
    ]
    assert fetch_rows("SELECT effect, reading FROM effects WHERE protocol = 'r1a'") == [
        (2, "helps"),
        (-0.5, "hurts"),
        (0, "no effect"),
    ]
    assert fetch_rows(
        "SELECT count(*), sum(cost) FROM usage JOIN calls ON calls.id = usage.call"
    ) == [(status["usage"]["requests"], pytest.approx(status["usage"]["cost"]))]
    assert fetch_rows("SELECT private->>'held-out' FROM runs WHERE id = 'base-1'") == [("1001.0",)]
    assert status["now"] is None


def test_query_rejects_writes_and_file_access(finished_study, executor, tmp_path):
    (tmp_path / "mine.csv").write_text("a\n1\n")
    for query in (
        "DELETE FROM records",
        "SELECT 1; DROP TABLE runs",
        "SET enable_external_access = true",
        f"COPY runs TO '{tmp_path}/out.csv'",
        f"ATTACH '{finished_study}/ledger.duckdb' AS original",
        f"FROM '{tmp_path}/mine.csv'",
        f"FROM read_text('{tmp_path}/mine.csv')",
        f"FROM glob('{tmp_path}/*')",
    ):
        with pytest.raises(inforsi.Stopped, match="A query is one SELECT"):
            executor.execute_query(query)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.csv"]


def test_json_preserves_text_and_other_formats_escape_control_characters(finished_study, cli):
    query = "SELECT hypothesis, gain, 'nan'::DOUBLE AS gain FROM protocols WHERE id = 'r1b'"
    text = f"The score rises. {INJECTION_TEXT}"
    assert json.loads(cli("sql", finished_study, query, "--json")) == [
        {"hypothesis": text, "gain": None, "gain_1": None}
    ]
    assert list(csv.reader(io.StringIO(cli("sql", finished_study, query, "--csv"))))[1] == [
        escape_control_characters(text),
        "",
        "nan",
    ]
    table = cli(
        "sql", finished_study, "SELECT unnest(['圆圆', chr(27) || '[2J']) AS text, 'x' AS y"
    )
    assert "\x1b" not in table
    assert len({cell_len(line) for line in table.splitlines()}) == 1


def test_view_columns_are_listed_and_documented(finished_study, cli):
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text("utf-8")
    listing = cli("sql", finished_study)
    for view in VIEWS:
        (row,) = (line for line in manual.splitlines() if line.startswith(f"| `{view.name}` | A"))
        assert all(f"`{column}`" in row and column in listing for column in view.columns)
