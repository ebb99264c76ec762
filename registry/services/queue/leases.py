"""Claims on a batch or a run. Every write by the holder is conditional on still holding it."""

import uuid
from dataclasses import dataclass
from typing import Any

from django.conf import settings
from django.db import connection, transaction
from django.db.models import DateTimeField, Expression, Q, QuerySet
from django.db.models.functions import Now


class LeaseLost(Exception):
    """Someone else took the work over, so nothing more may be written."""


class _Expiry(Expression):
    """By the database's clock, so that workers on several machines need not agree on the time.

    Every stored answer pays for this, and `Now() + timedelta` takes longer to compile than to run.
    """

    output_field = DateTimeField()

    def as_postgresql(self, *_: Any) -> tuple[str, list[str]]:
        return "STATEMENT_TIMESTAMP() + %s::interval", [self._length()]

    def as_sqlite(self, *_: Any) -> tuple[str, list[str]]:
        return "STRFTIME(%s, 'NOW', %s)", ["%Y-%m-%d %H:%M:%f", self._length()]

    def _length(self) -> str:
        return f"+{settings.EVALREG_LEASE_SECONDS} seconds"


def _bound_row_locks() -> None:
    """Has PostgreSQL end this transaction if it stalls, so that no lock outlasts the lease."""
    if connection.vendor == "postgresql" and connection.in_atomic_block:
        with connection.cursor() as cursor:
            limit = f"'{settings.EVALREG_LEASE_SECONDS:d}s'"
            cursor.execute(f"SET LOCAL idle_in_transaction_session_timeout = {limit}")


def unheld(rows: QuerySet[Any]) -> QuerySet[Any]:
    return rows.filter(Q(lease_expires_at=None) | Q(lease_expires_at__lt=Now()))


@dataclass(frozen=True)
class Lease:
    pk: int
    row: QuerySet[Any]
    """Matches the row only while this lease holds it."""

    @classmethod
    @transaction.atomic(savepoint=False)
    def take(cls, rows: QuerySet[Any], pk: int, **changes: Any) -> "Lease | None":
        """Claims the row, if it is still among `rows` and nobody holds it or has it locked."""
        _bound_row_locks()
        token = uuid.uuid4().hex
        # Waiting for one locked row would hold up all the work behind it.
        row = unheld(rows.filter(pk=pk)).select_for_update(no_key=True, skip_locked=True)
        free = rows.model.objects.filter(pk__in=row.values("pk"))
        if not free.update(lease_token=token, lease_expires_at=_Expiry(), **changes):
            return None
        return cls(pk, rows.model.objects.filter(pk=pk, lease_token=token))

    def only_while(self, **state: Any) -> "Lease":
        return Lease(self.pk, self.row.filter(**state))

    def renew(self, **changes: Any) -> bool:
        _bound_row_locks()
        return bool(self.row.update(lease_expires_at=_Expiry(), **changes))

    def hold(self, **changes: Any) -> None:
        """Renews, and inside a transaction keeps the row locked until it ends."""
        if not self.renew(**changes):
            raise LeaseLost

    def release(self) -> None:
        self.row.update(lease_token=None, lease_expires_at=None)
