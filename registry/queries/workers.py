"""Whether any worker is alive."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import DatabaseError
from django.db.models import Count, Max, Q
from django.db.models.functions import Now

from registry.models import Worker

# A worker that has missed several heartbeats is taken for dead.
SILENCE = timedelta(seconds=15)


@dataclass(frozen=True)
class Workers:
    alive: int
    last_seen_at: datetime | None


def count_workers() -> Workers | None:
    """Counts the live workers, or returns None when the database does not answer."""
    alive = Q(stopped=False, seen_at__gte=Now() - SILENCE)
    try:
        found = Worker.objects.aggregate(
            alive=Count("pk", filter=alive), last_seen_at=Max("seen_at")
        )
    except DatabaseError:
        return None
    return Workers(**found)
