"""Getting the database ready, and riding out its bad moments."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from django.core.files import locks
from django.core.management import call_command
from django.db import Error, InterfaceError, OperationalError, connection
from django.db.migrations.executor import MigrationExecutor

from registry.errors import InvalidState

log = logging.getLogger(__name__)
T = TypeVar("T")

PATIENCE_SECONDS = 600
MIGRATION_LOCK = 0x6576616C
IDLE_TRANSACTION_ENDED = "25P03"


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


def with_retries(act: Callable[[], T]) -> T:
    """Repeats a whole transaction while the database is locked or restarting.

    A commit may succeed and still report failure, so `act` must be safe to repeat.
    """
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return act()
        except Error as error:
            if not _may_pass(error) or connection.in_atomic_block or time.monotonic() > deadline:
                raise
            log.warning("Waiting for the database: %s", str(error).strip().partition("\n")[0])
            connection.close()
            time.sleep(1)


def _may_pass(error: Error) -> bool:
    stalled = getattr(error.__cause__, "sqlstate", None) == IDLE_TRANSACTION_ENDED
    return stalled or isinstance(error, OperationalError | InterfaceError)
