"""The append-only DuckDB file, with one writer and any number of readers."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import duckdb
from pydantic import ValidationError

from inforsi.ledger.errors import LedgerError
from inforsi.ledger.history import History
from inforsi.ledger.locks import acquire_writer_lock, has_writer, lock_ledger_files
from inforsi.ledger.migration import (
    MIGRATABLE_FORMATS,
    CommitEvidence,
    Row,
    get_migrated_kinds,
    migrate_rows,
)
from inforsi.ledger.records import KINDS, MemberStepRecord, Record
from inforsi.ledger.watermark import WATERMARK_FILE, read_watermark, write_watermark

FORMAT_VERSION = 2
LEDGER_FILE = "ledger.duckdb"
WAL_FILE = f"{LEDGER_FILE}.wal"
TEMP_PREFIX = ".draft-"
"""The prefix of a temporary directory whose content is renamed into the study when complete."""

_SETTINGS: dict[str, Any] = {
    "storage_compatibility_version": "v1.4.0",
    "autoinstall_known_extensions": False,
    "threads": 1,
    # Most bodies are short, so DuckDB would leave the long materials among them uncompressed.
    "zstd_min_string_length": 64,
    # What is not yet checkpointed is held in memory, and replayed by every reader.
    "checkpoint_threshold": "4MB",
    # Index scans over large rows are up to 100 times slower than reading the columns.
    "index_scan_max_count": 0,
    "index_scan_percentage": 0,
}
_SCHEMA = f"""
    CREATE TABLE format AS SELECT {FORMAT_VERSION} AS version;
    CREATE TABLE records (
        seq BIGINT NOT NULL, kind VARCHAR, key VARCHAR, duty VARCHAR, body JSON NOT NULL,
        PRIMARY KEY (kind, key)
    );
"""

R = TypeVar("R", bound=Record)


class Ledger:
    """A study's records. Use it in a `with` block, or close it."""

    def __init__(
        self,
        directory: Path,
        path: Path,
        exit_stack: ExitStack,
        *,
        running: bool,
        read_only: bool = False,
    ) -> None:
        self.directory = directory
        self.running = running
        """Whether a process was writing the study when this was opened."""
        self._exit_stack = exit_stack
        self._mutex = threading.RLock()
        with self._translate_errors():
            self._connection = exit_stack.enter_context(duckdb.connect(path, read_only, _SETTINGS))
            # Closing would otherwise rewrite a file that this version may not understand.
            self._connection.execute("PRAGMA disable_checkpoint_on_shutdown")
            ((version,),) = self._connection.execute("SELECT max(version) FROM format").fetchall()
        self._needs_migration = version in MIGRATABLE_FORMATS
        if version != FORMAT_VERSION and not self._needs_migration:
            raise LedgerError(
                f"{directory} has ledger format {version}, and this inforsi reads format "
                f"{FORMAT_VERSION}. Upgrade inforsi; the study was not changed."
            )

    @staticmethod
    def exists(directory: str | Path) -> bool:
        return (Path(directory) / LEDGER_FILE).is_file()

    @staticmethod
    def open(directory: str | Path) -> "Ledger":
        """Return a snapshot in the current format. The study may be running, and is not changed."""
        directory = Path(directory)
        if not Ledger.exists(directory):
            cause = (
                f"it has no {LEDGER_FILE}" if directory.is_dir() else "there is no such directory"
            )
            raise LedgerError(
                f"{directory} is not a study: {cause}. Name a study's own directory, "
                "as in studies/packing26-none."
            )
        with ExitStack() as exit_stack:
            # DuckDB locks other processes out of a writer's file, so read a copy.
            temp_directory = Path(
                exit_stack.enter_context(tempfile.TemporaryDirectory(prefix="inforsi-"))
            )
            with lock_ledger_files(directory, changing=False):
                running = has_writer(directory)
                watermark = _read_commit_evidence(directory)
                _copy_ledger_files(directory, temp_directory)
            ledger = Ledger(directory, temp_directory / LEDGER_FILE, exit_stack, running=running)
            ledger._require_complete(watermark)
            if ledger._needs_migration:
                ledger._migrate_records()
            ledger._exit_stack = exit_stack.pop_all()
        return ledger

    def _get_last_seq(self) -> int:
        return int(self.execute_query("SELECT coalesce(max(seq), 0) FROM records")[1][0][0])

    def _require_complete(self, watermark: int | CommitEvidence) -> None:
        last_seq, evidence = self._get_last_seq(), None
        if isinstance(watermark, int) and last_seq < watermark:
            evidence = (
                f"it ends at record {last_seq}, but {WATERMARK_FILE} shows {watermark} records"
            )
        elif isinstance(watermark, CommitEvidence) and self._needs_migration:
            _, keys = self.execute_query("SELECT kind, key FROM records")
            evidence = watermark.describe_loss(last_seq, keys)
        if evidence:
            wal_exists = (self.directory / WAL_FILE).exists()
            raise LedgerError(
                f"The ledger in {self.directory} is behind its directory: {evidence}. Its "
                f"write-ahead log, {WAL_FILE}, is "
                f"{'truncated or damaged' if wal_exists else 'missing'}, or {LEDGER_FILE} was "
                "replaced by an older copy. The study was not changed.\n"
                "Restore those files, or the whole directory from a copy, and run the same "
                "command. Otherwise start a study with another name=. This study's code versions "
                "are still in repo.git, as tags."
            )

    def _migrate_records(self) -> None:
        query = "SELECT seq, kind, key, body FROM records WHERE kind IN ? ORDER BY seq"
        _, rows = self.execute_query(query, get_migrated_kinds())
        self._replace_rows(list(migrate_rows(Row(*row) for row in rows)))
        self.execute_query("UPDATE format SET version = ?", FORMAT_VERSION)

    def _replace_rows(self, rows: Sequence[Row]) -> None:
        """Overwrite the rows with the same `seq`. Only the migration may change a stored record."""
        if rows:
            self.execute_query(
                "UPDATE records SET kind = replacement.kind, key = replacement.key, "
                "body = replacement.body FROM (SELECT unnest(?) AS seq, unnest(?) AS kind, "
                "unnest(?) AS key, unnest(?) AS body) AS replacement "
                "WHERE records.seq = replacement.seq",
                *map(list, zip(*rows, strict=True)),
            )

    def close(self) -> None:
        self._exit_stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            raise LedgerError(
                f"The ledger in {self.directory} cannot be used: {error}\n"
                "If the disk is full, free some space and run the same command. If the file is "
                "damaged, restore the directory from a copy, or start a study with another name=."
            ) from error

    def _parse_record(self, kind: str, body: str) -> Record:
        try:
            return KINDS[kind].model_validate_json(body)
        except (KeyError, ValidationError):
            raise LedgerError(
                f"{self.directory} has a record ({kind}) that this inforsi cannot read. "
                "If a newer version wrote it, upgrade inforsi; the study was not changed."
            ) from None

    def execute_query(self, query: str, *values: object) -> tuple[list[str], list[tuple[Any, ...]]]:
        """Return the column names and the rows."""
        with self._mutex, self._translate_errors():
            cursor = self._connection.execute(query, values)
            return [column[0] for column in cursor.description], cursor.fetchall()

    @cached_property
    def history(self) -> History:
        """All records except the lazy-loaded ones."""
        return self._read_history()

    def _read_history(self) -> History:
        lazy_kinds = [kind for kind, record_type in KINDS.items() if record_type.lazy_loaded]
        _, rows = self.execute_query(
            "SELECT kind, body FROM records WHERE kind NOT IN ? ORDER BY seq", lazy_kinds
        )
        return History(self._parse_record(kind, body) for kind, body in rows)

    def fetch_records(self, kind: type[R], duty: str | None = None) -> list[R]:
        """Return the records of `kind` in `seq` order, lazy-loaded or not."""
        query = (
            "SELECT body FROM records WHERE kind = $1 AND ($2 IS NULL OR duty = $2) ORDER BY seq"
        )
        _, rows = self.execute_query(query, kind.kind, duty)
        return [cast(R, self._parse_record(kind.kind, body)) for (body,) in rows]

    def has_any_record(self, *kinds_and_keys: tuple[type[Record], str]) -> bool:
        where = " OR ".join(["(kind = ? AND key = ?)"] * len(kinds_and_keys))
        values = (value for kind, key in kinds_and_keys for value in (kind.kind, key))
        return bool(self.execute_query(f"SELECT 1 FROM records WHERE {where}", *values)[1])


StudyMigration = Callable[[Ledger], tuple[Sequence[Record], Sequence[Record]]]
"""Migrates a study's other files. Returns the records to replace, by `seq`, and those to append.

It must be idempotent, as it runs again after a kill.
"""


class LedgerWriter(Ledger):
    """The only process that may append. Thread-safe."""

    def __init__(self, directory: Path, migrate_study: StudyMigration | None = None) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.listeners: list[Callable[[Sequence[Record]], None]] = []
        """Called with the records of each append once it is durable. They must not block."""
        self._insert_statements: dict[int, duckdb.Statement] = {}
        # Each thread that ran a checkpoint would keep its buffers in a malloc arena of its own.
        self._append_thread = ThreadPoolExecutor(1, thread_name_prefix="ledger")
        _validate_before_writing(directory)
        with ExitStack() as exit_stack:
            exit_stack.enter_context(acquire_writer_lock(directory))
            with lock_ledger_files(directory, changing=True):
                if not Ledger.exists(directory):
                    self._create_database()
                super().__init__(directory, directory / LEDGER_FILE, exit_stack, running=True)
            if self._needs_migration:
                self._migrate(migrate_study)
            self._seq = self._get_last_seq()
            # Only a ledger whose records can all be read may be rewritten.
            self.history = self._read_history()
            self.execute_query("PRAGMA enable_checkpoint_on_shutdown")
            with lock_ledger_files(directory, changing=True):
                self._watermark_descriptor = os.open(
                    directory / WATERMARK_FILE, os.O_WRONLY | os.O_CREAT, 0o666
                )
                exit_stack.callback(os.close, self._watermark_descriptor)
                write_watermark(self._watermark_descriptor, self._seq)
            # An insert has no plan to optimize, and the optimizer is a third of its cost.
            self._appender = exit_stack.enter_context(self._connection.cursor())
            self._appender.execute("PRAGMA disable_optimizer")
            self._exit_stack = exit_stack.pop_all()

    def _create_database(self) -> None:
        # Renamed into place, so that a kill cannot leave a ledger without its tables.
        with (
            tempfile.TemporaryDirectory(prefix=TEMP_PREFIX, dir=self.directory) as temp_directory,
            self._translate_errors(),
        ):
            temp_path = Path(temp_directory) / LEDGER_FILE
            with duckdb.connect(temp_path, config=_SETTINGS) as connection:
                connection.execute(_SCHEMA)
            temp_path.replace(self.directory / LEDGER_FILE)

    def _migrate(self, migrate_study: StudyMigration | None) -> None:
        """Migrate in one transaction, so that a kill leaves the ledger wholly in either format."""
        if migrate_study is None:
            raise LedgerError(
                f"{self.directory} has an earlier ledger format. Run the study once to migrate it; "
                "it was not changed."
            )
        self.execute_query("BEGIN")
        self._migrate_records()
        replacements, additions = migrate_study(self)
        self._replace_rows(
            [
                Row(record.seq, record.kind, record.key, record.model_dump_json())
                for record in replacements
            ]
        )
        for record in _stamp_records(additions, self._get_last_seq()):
            self.execute_query("INSERT INTO records VALUES (?, ?, ?, ?, ?)", *_to_values(record))
        with lock_ledger_files(self.directory, changing=True):
            self.execute_query("COMMIT")

    def close(self) -> None:
        with self._mutex, lock_ledger_files(self.directory, changing=True):
            super().close()

    def _get_insert_statement(self, row_count: int) -> duckdb.Statement:
        # Parsing is a third of an append's cost.
        if row_count not in self._insert_statements:
            values = ", ".join(["(?, ?, ?, ?, ?)"] * row_count)
            query = f"INSERT INTO records VALUES {values}"
            (self._insert_statements[row_count],) = self._connection.extract_statements(query)
        return self._insert_statements[row_count]

    def append(self, *records: Record) -> None:
        """Store all of `records` durably, or none. Raise if a kind and key exist already."""
        with self._mutex:
            stamped = _stamp_records(records, self._seq)
            values = [value for record in stamped for value in _to_values(record)]
            with lock_ledger_files(self.directory, changing=True), self._translate_errors():
                insert = self._get_insert_statement(len(stamped))
                self._append_thread.submit(self._appender.execute, insert, values).result()
                write_watermark(self._watermark_descriptor, self._seq + len(stamped))
            self._seq += len(stamped)
            for record in stamped:
                if not record.lazy_loaded:
                    self.history.add(record)
            for listener in self.listeners:
                listener(stamped)


def _validate_before_writing(directory: Path) -> None:
    """Open read-only, as a writable connection truncates or deletes a damaged WAL."""
    with lock_ledger_files(directory, changing=False), ExitStack() as exit_stack:
        if Ledger.exists(directory) and not has_writer(directory):
            path = directory / LEDGER_FILE
            ledger = Ledger(directory, path, exit_stack, running=False, read_only=True)
            ledger._require_complete(_read_commit_evidence(directory))


def _read_commit_evidence(directory: Path) -> int | CommitEvidence:
    return read_watermark(directory) or CommitEvidence.collect(directory)


def _copy_ledger_files(source: Path, destination: Path) -> None:
    """Repeat the copy if a checkpoint overlaps it, as can happen to a reader without the lock."""
    while True:
        modified_ns = (source / LEDGER_FILE).stat().st_mtime_ns
        shutil.copyfile(source / LEDGER_FILE, destination / LEDGER_FILE)
        (destination / WAL_FILE).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(source / WAL_FILE, destination / WAL_FILE)
        if (source / LEDGER_FILE).stat().st_mtime_ns == modified_ns:
            return


def _stamp_records(records: Sequence[Record], last_seq: int) -> list[Record]:
    now = time.time()
    return [
        record.model_copy(update={"seq": seq, "at": now, "key": record.key or f"#{seq}"})
        for seq, record in enumerate(records, last_seq + 1)
    ]


def _to_values(record: Record) -> tuple[object, ...]:
    duty = record.duty if isinstance(record, MemberStepRecord) else None
    return record.seq, record.kind, record.key, duty, record.model_dump_json()
