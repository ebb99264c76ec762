"""Migrating the database, and waiting while it is locked or restarting."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from django.conf import settings
from django.core.files import locks
from django.core.management import call_command
from django.db import Error, InterfaceError, InternalError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from registry.errors import InvalidState

log = logging.getLogger(__name__)
T = TypeVar("T")

UNAVAILABLE = (OperationalError, InterfaceError, InternalError)
"""These errors mean that the database cannot do it yet, not that it refuses the data."""

stopping = threading.Event()
"""Set once this process has been told to stop."""

MOST_WAIT_SECONDS = 600
MOST_WAIT_WHILE_STOPPING_SECONDS = 2
# A wait inside the database cannot be interrupted, so a long one is made of short ones.
LOCK_WAIT_MS = 1000
PAUSE_SECONDS = 0.2
LOG_EVERY_SECONDS = 30
# PostgreSQL's codes for: a lost connection, a deadlock, a shutdown, a lock that timed out, too
# many connections, and a transaction that was ended for idling.
PASSING_STATES = ("08", "40", "57P", "55P03", "53300", "25P03")

MIGRATION_LOCK = 0x6576616C


def with_retries(act: Callable[[], T], stop: threading.Event = stopping) -> T:
    """Repeats a whole transaction while the database is locked or restarting.

    A commit may succeed and still report failure, so `act` must be safe to repeat.
    """
    deadline, log_at = time.monotonic() + MOST_WAIT_SECONDS, 0.0
    while True:
        try:
            with short_waits():
                return act()
        except Error as error:
            now = time.monotonic()
            if stop.is_set():
                deadline = min(deadline, now + MOST_WAIT_WHILE_STOPPING_SECONDS)
            if not _may_pass(error) or connection.in_atomic_block or now > deadline:
                raise
            if now >= log_at:
                log.warning("Waiting for the database: %s", str(error).strip().partition("\n")[0])
                log_at = now + LOG_EVERY_SECONDS
            connection.close()
            time.sleep(PAUSE_SECONDS)


def short_waits() -> AbstractContextManager[None]:
    """Has the database give up on a lock after LOCK_WAIT_MS, in a transaction or out of one."""
    return _short_sqlite_waits() if connection.vendor == "sqlite" else _short_postgresql_waits()


@contextmanager
def _short_sqlite_waits() -> Iterator[None]:
    connection.ensure_connection()
    sqlite = connection.connection
    (usual,) = sqlite.execute("PRAGMA busy_timeout").fetchone()
    sqlite.execute(f"PRAGMA busy_timeout = {LOCK_WAIT_MS}")
    try:
        yield
    finally:
        if connection.connection is sqlite:
            sqlite.execute(f"PRAGMA busy_timeout = {usual}")


@contextmanager
def _short_postgresql_waits() -> Iterator[None]:
    """On PostgreSQL even a read can wait, behind a migration or a VACUUM FULL."""
    connection.ensure_connection()
    postgres, change = connection.connection, "set_config('lock_timeout', %s, false)"
    with connection.wrap_database_errors:
        query = f"SELECT current_setting('lock_timeout'), {change}"
        usual, short = postgres.execute(query, [f"{LOCK_WAIT_MS}ms"]).fetchone()
    try:
        yield
    finally:
        if usual != short and connection.connection is postgres:
            with suppress(Error), connection.wrap_database_errors:  # the connection may be lost
                postgres.execute(f"SELECT {change}", [usual])


def limit_locks() -> None:
    """Has PostgreSQL end this transaction if it waits long for a lock, or stalls for a lease."""
    if connection.vendor == "postgresql" and connection.in_atomic_block:
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT set_config('lock_timeout', %s, true), "
                "set_config('idle_in_transaction_session_timeout', %s, true)",
                [f"{LOCK_WAIT_MS}ms", f"{settings.EVALREG_LEASE_SECONDS}s"],
            )


def _may_pass(error: Error) -> bool:
    """A full disk or a read-only database needs a person, so waiting would only hide it."""
    if code := getattr(error.__cause__, "sqlite_errorcode", None):
        return code & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED)
    if state := getattr(error.__cause__, "sqlstate", None):
        return state.startswith(PASSING_STATES)
    return isinstance(error, OperationalError | InterfaceError)  # no answer from the server


def migrate() -> None:
    """Brings the schema up to date. Safe when several processes start together."""
    with _migration_lock():
        if connection.vendor == "sqlite":
            with connection.cursor() as cursor:
                cursor.execute("PRAGMA journal_mode=WAL")
        executor = MigrationExecutor(connection)
        loader = executor.loader
        unknown = loader.applied_migrations.keys() - loader.disk_migrations.keys()
        if any(app == "registry" for app, _ in unknown):
            raise InvalidState("This database was written by a newer evalreg. Upgrade this one.")
        if executor.migration_plan(loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


@contextmanager
def _migration_lock() -> Iterator[None]:
    if connection.vendor == "sqlite":
        path = Path(f"{connection.settings_dict['NAME']}.lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as lock:
            locks.lock(lock, locks.LOCK_EX)
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
        try:
            yield
        finally:
            cursor.execute("SELECT pg_advisory_unlock(%s)", [MIGRATION_LOCK])
