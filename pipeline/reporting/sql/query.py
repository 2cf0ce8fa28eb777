"""Running queries on a ledger snapshot, with external file access disabled."""

import json
from typing import Any

from inforsi.ledger import Ledger, LedgerError, LedgerWriter
from inforsi.pipeline.core.errors import Stopped
from inforsi.pipeline.reporting.sql.views import VIEWS
from inforsi.pipeline.reporting.study_summary import StudySummary

QueryResult = tuple[list[str], list[tuple[Any, ...]]]


class QueryExecutor:
    """Loads the views into `snapshot` and locks its DuckDB settings until it is closed."""

    def __init__(self, snapshot: Ledger) -> None:
        assert not isinstance(snapshot, LedgerWriter)
        self._snapshot, summary = snapshot, StudySummary(snapshot)
        for view in VIEWS:
            rows = [dict(zip(view.columns, row, strict=True)) for row in view.iterate_rows(summary)]
            # Pass one JSON string: DuckDB inserts Python rows about 100 times more slowly.
            snapshot.execute_query(
                f"CREATE TEMP TABLE {view.name} AS SELECT unnest(row) "
                f"FROM (SELECT unnest(from_json_strict(?, '{json.dumps([view.columns])}')) AS row)",
                json.dumps(rows),
            )
        for setting in ("autoload_known_extensions", "enable_external_access"):
            snapshot.execute_query(f"SET {setting} = false")
        snapshot.execute_query("SET lock_configuration = true")

    def execute_query(self, query: str) -> QueryResult:
        try:
            # query() accepts only a single SELECT, and renames duplicate columns.
            return self._snapshot.execute_query("SELECT * FROM query(?)", query)
        except LedgerError as error:
            cause = str(error.__cause__).partition("\n\nLINE ")[0]
            raise Stopped(
                f"{cause}\nA query is one SELECT, and reads only this study. "
                "Omit QUERY to list the views."
            ) from None
