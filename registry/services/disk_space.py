"""Making SQLite's file smaller after a prune."""

import shutil
from pathlib import Path

from django.db import connection
from django.utils import timezone

from registry.models import EvaluationBatch, EvaluationRun
from registry.queries import health
from registry.services.ingest.inbox import current_inbox


def shrink_database() -> str | None:
    """Gives SQLite's free pages back to the disk, or returns why it did not."""
    if connection.vendor != "sqlite" or not _pragma("freelist_count"):
        return None
    # VACUUM locks out every writer while it copies the database, once aside and once to the log.
    if _is_in_use():
        return "a worker or a run is using it"
    used = (_pragma("page_count") - _pragma("freelist_count")) * _pragma("page_size")
    if shutil.disk_usage(Path(connection.settings_dict["NAME"]).parent).free < 2 * used:
        return f"that needs {2 * used / 1e6:,.0f} MB of free disk"
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
        cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return None


def _is_in_use() -> bool:
    workers = health.workers()
    if workers is None or workers.alive:
        return True
    if current_inbox().names():
        return True
    now = timezone.now()
    batches = EvaluationBatch.objects.filter(lease_expires_at__gt=now)
    return (
        batches.exists()
        or EvaluationRun.objects.filter(batch=None, lease_expires_at__gt=now).exists()
    )


def _pragma(name: str) -> int:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA {name}")
        return cursor.fetchone()[0]
