"""The drill's own connection to a database: to read its rows, and to get in its way."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg

from benchmarks.drill.checks import Run, Stored
from benchmarks.drill.news import StoredVerdict

_RUN = """r.id, v.name, a.raw_output, r.status, s.id, s.score,
    (SELECT count(*) FROM registry_result WHERE run_id = r.id)"""
_JOINS = """
    LEFT JOIN registry_caserevision v ON v.id = r.revision_id
    LEFT JOIN registry_answer a ON a.id = r.answer_id
    LEFT JOIN registry_result s ON s.id = r.result_id"""
_LEASED = ("registry_evaluationbatch", "registry_evaluationrun")


class Database:
    url: str
    NOW: str
    LOCKS: tuple[str, ...]
    """The ways to keep a holder from storing its answers."""
    _connection: Any = None

    def connect(self) -> Any:
        raise NotImplementedError

    def is_locked(self, batch: int) -> bool:
        """Whether an open transaction keeps others from writing the batch."""
        raise NotImplementedError

    def set_trap(self, table: str) -> None:
        """From now on, a transaction that adds a row to the table gets no further."""
        raise NotImplementedError

    def is_trapped(self) -> bool:
        raise NotImplementedError

    def remove_trap(self) -> None:
        raise NotImplementedError

    def query(self, statement: str) -> list[Any]:
        """On a connection that is kept, since a new one for each look would cost the most CPU."""
        self._connection = self._connection or self.connect()
        cursor = self._connection.execute(statement)
        return cursor.fetchall() if cursor.description else []

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def batches_of(self, model: str) -> list[int]:
        batches = f"SELECT id FROM registry_evaluationbatch WHERE model_name = '{model}'"
        return sorted(pk for (pk,) in self.query(batches))

    def batch(self, batch: int) -> Stored:
        """Read in one statement, so that the totals and the rows are of one moment."""
        rows = self.query(f"""
            SELECT b.status, b.passed_runs, b.failed_runs, b.errored_runs, b.score_sum, {_RUN}
            FROM registry_evaluationbatch b
            LEFT JOIN registry_evaluationrun r ON r.batch_id = b.id {_JOINS}
            WHERE b.id = {batch:d}""")
        return Stored(rows[0][0], tuple(rows[0][1:5]), [Run(*row[5:]) for row in rows if row[5]])

    def single_runs(self, model: str) -> Stored:
        rows = self.query(f"""
            SELECT {_RUN} FROM registry_evaluationrun r {_JOINS}
            WHERE r.batch_id IS NULL AND r.model_name = '{model}'""")
        return Stored(None, (), [Run(*row) for row in rows])

    def verdict(self, batch: int) -> StoredVerdict:
        (row,) = self.query(f"""
            SELECT verdict_state = 'STORED', verdict,
                (SELECT count(*) FROM registry_storedcomparison WHERE batch_id = b.id)
            FROM registry_evaluationbatch b WHERE id = {batch:d}""")
        return StoredVerdict(*row)

    def owes_events(self) -> bool:
        return bool(
            self.query("""
                SELECT id FROM registry_webhookevent WHERE NOT is_addressed UNION ALL
                SELECT id FROM registry_webhookdelivery WHERE status IN ('QUEUED', 'RETRYING')""")
        )

    def has_lapsed(self, batch: int) -> bool:
        """Whether the lease on the batch has run out."""
        lapsed = f"id = {batch:d} AND lease_expires_at < {self.NOW}"
        return bool(self.query(f"SELECT 1 FROM registry_evaluationbatch WHERE {lapsed}"))

    @contextmanager
    def locked(self, lock: str) -> Iterator[None]:
        """Holds one of LOCKS. The drill can still read, since it is the one that holds it."""
        self._lock(lock)
        try:
            yield
        finally:
            self.close()

    def _lock(self, lock: str) -> None:
        self.query(lock)


class Sqlite(Database):
    NOW = "strftime('%Y-%m-%d %H:%M:%f', 'now')"
    LOCKS = ("BEGIN IMMEDIATE",)

    def __init__(self, path: Path) -> None:
        self.url, self._path = f"sqlite:///{path}", path

    def connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, isolation_level=None, timeout=60)

    def is_locked(self, batch: int) -> bool:
        return self._stays_locked(0)

    def set_trap(self, table: str) -> None:
        """SQLite cannot lock one table, so a trigger counts without end."""
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i FROM n"
        self.query(f"""
            CREATE TRIGGER trap AFTER INSERT ON registry_{table}
            BEGIN SELECT count(*) FROM ({endless}); END""")

    def is_trapped(self) -> bool:
        """No other transaction of a drill holds the write lock for a whole second."""
        return self._stays_locked(1000)

    def remove_trap(self) -> None:
        self.query("DROP TRIGGER trap")

    def _stays_locked(self, milliseconds: int) -> bool:
        self.query(f"PRAGMA busy_timeout = {milliseconds}")
        try:
            self.query("BEGIN IMMEDIATE")
            self.query("ROLLBACK")
        except sqlite3.OperationalError:
            return True
        finally:
            self.query("PRAGMA busy_timeout = 60000")
        return False


class Postgresql(Database):
    NOW = "clock_timestamp()"
    LOCKS = (
        "; ".join(f"SELECT FROM {t} WHERE lease_token IS NOT NULL FOR UPDATE" for t in _LEASED),
        # As CREATE INDEX does, which lets reads and row locks through.
        f"LOCK {', '.join(_LEASED)} IN SHARE MODE",
        # As a migration or VACUUM FULL does.
        f"LOCK {', '.join(_LEASED)}",
        "LOCK registry_answer",
    )

    def __init__(self, url: str) -> None:
        self.url = url

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(self.url, autocommit=True, prepare_threshold=None)

    def is_locked(self, batch: int) -> bool:
        row = f"SELECT 1 FROM registry_evaluationbatch WHERE id = {batch:d}"
        return not self.query(f"{row} FOR NO KEY UPDATE SKIP LOCKED")

    def set_trap(self, table: str) -> None:
        self._trapped = f"registry_{table}"
        self._lock(f"LOCK {self._trapped} IN SHARE MODE")

    def is_trapped(self) -> bool:
        waiting = f"relation = '{self._trapped}'::regclass AND NOT granted"
        return bool(self.query(f"SELECT 1 FROM pg_locks WHERE {waiting}"))

    def remove_trap(self) -> None:
        self.close()

    def _lock(self, lock: str) -> None:
        while True:
            with suppress(psycopg.errors.DeadlockDetected):
                self.query(f"BEGIN; {lock}")
                return
            self.close()
