"""Claims on a batch or a run. Every write by the holder is conditional on still holding it."""

import time
import uuid
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import DateTimeField, Expression, F, Q, QuerySet
from django.db.models.functions import Now

from registry.inbox.folder import Inbox
from registry.services.database import limit_locks

# Longer than a waiting holder goes between two tries, even through the server's pool.
WATCH_SECONDS = 3.0
LOOK_EVERY_SECONDS, MOST_SECONDS_A_LOOK = 0.2, 0.7


class LeaseLost(Exception):
    """Someone else took the work over, so nothing more may be written."""


class _Expiry(Expression):
    """When a lease expires, by the database's clock, so that workers need not agree on the time.

    It is SQL because it runs for every stored answer, and `Now() + timedelta` is slow to build.
    """

    output_field = DateTimeField()

    def as_postgresql(self, *_: Any) -> tuple[str, list[str]]:
        return "STATEMENT_TIMESTAMP() + %s::interval", [self._length()]

    def as_sqlite(self, *_: Any) -> tuple[str, list[str]]:
        return "STRFTIME(%s, 'NOW', %s)", ["%Y-%m-%d %H:%M:%f", self._length()]

    def _length(self) -> str:
        return f"+{settings.EVALREG_LEASE_SECONDS} seconds"


def held_by(token: str) -> dict[str, Any]:
    """The values that give a row's lease to this token."""
    return {"lease_token": token, "lease_expires_at": _Expiry()}


def free_ids(rows: QuerySet[Any]) -> list[int]:
    """The rows that may be taken, oldest first. Takes WATCH_SECONDS if any lease has expired.

    A lease also expires when a lock or an outage keeps its holder from renewing it. So a holder
    counts as dead only after it has let that time go by with nothing in its way.
    """
    tokens = dict(_unheld(rows).order_by("pk").values_list("pk", "lease_token"))
    expired = _without_journal({pk for pk, token in tokens.items() if token}, tokens)
    watch_until = time.monotonic() + WATCH_SECONDS
    while expired and (started := time.monotonic()) < watch_until:
        time.sleep(LOOK_EVERY_SECONDS)
        with transaction.atomic():
            limit_locks()
            writable = _unheld(rows).select_for_update(no_key=True, skip_locked=True)
            expired = set(writable.filter(pk__in=expired).values_list("pk", flat=True))
            # Some table locks, such as that of CREATE INDEX, hold up nothing short of a write.
            rows.model.objects.filter(pk__in=expired).update(lease_token=F("lease_token"))
        if time.monotonic() - started > MOST_SECONDS_A_LOOK:
            expired.clear()  # this had to wait for a lock, and so may the holder
    expired = _without_journal(expired, tokens)
    return [pk for pk, token in tokens.items() if not token or pk in expired]


def _without_journal(ids: set[int], tokens: dict[int, str]) -> set[int]:
    """A journal has its writer's token in its name, and keeps that lease until it is ingested."""
    names = " ".join(Inbox(settings.EVALREG_INBOX).names()) if ids else ""
    return {pk for pk in ids if tokens[pk] not in names}


def _unheld(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.filter(Q(lease_expires_at=None) | Q(lease_expires_at__lt=Now()))


@dataclass(frozen=True)
class Lease:
    pk: int
    token: str
    target: QuerySet[Any]
    """Matches the row, whoever holds it."""

    @classmethod
    @transaction.atomic(savepoint=False)
    def take(cls, rows: QuerySet[Any], pk: int, **changes: Any) -> "Lease | None":
        """Claims one of `free_ids`, if it is still among `rows` and is neither held nor locked."""
        limit_locks()
        token = uuid.uuid4().hex
        # Waiting for one locked row would hold up all the work behind it.
        row = _unheld(rows.filter(pk=pk)).select_for_update(no_key=True, skip_locked=True)
        free = rows.model.objects.filter(pk__in=row.values("pk"))
        if not free.update(**held_by(token), **changes):
            return None
        return cls(pk, token, rows.model.objects.filter(pk=pk))

    @cached_property
    def row(self) -> QuerySet[Any]:
        """Matches the row only while this lease holds it."""
        return self.target.filter(lease_token=self.token)

    def only_while(self, **state: Any) -> "Lease":
        return Lease(self.pk, self.token, self.target.filter(**state))

    def renew(self, **changes: Any) -> bool:
        limit_locks()
        return bool(self.row.update(lease_expires_at=_Expiry(), **changes))

    def hold(self, **changes: Any) -> None:
        """Renews, and inside a transaction keeps the row locked until it ends."""
        if not self.renew(**changes):
            raise LeaseLost

    def release(self) -> None:
        self.row.update(lease_token=None, lease_expires_at=None)
