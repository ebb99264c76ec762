"""Reading many rows in little memory."""

from collections.abc import Iterator
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet

CHUNK = 500
DEEP_OFFSET = 1000


def pages(
    rows: QuerySet[Any, Any], *, newest_first: bool = False, size: int = CHUNK
) -> Iterator[list[Any]]:
    """Walks rows by id, holding neither a cursor nor more than one page."""
    rest = rows = rows.order_by("-pk" if newest_first else "pk")
    while page := list(rest[:size]):
        yield page
        if len(page) < size:
            return
        rest = rows.filter(**{"pk__lt" if newest_first else "pk__gt": page[-1].pk})


def slice_ids(ids: QuerySet[Any, int], offset: int, count: int) -> list[int]:
    """Returns one page of `ids`, which must be ordered."""
    page = ids[offset : offset + count]
    if connection.vendor != "postgresql" or offset < DEEP_OFFSET:
        return list(page)
    # Until it has analysed a new batch, PostgreSQL expects few rows, and so it fetches and sorts
    # them all. That takes four times as long as walking the index.
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SET LOCAL enable_bitmapscan = off")
        return list(page)
