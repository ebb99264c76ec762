"""Reading many rows in little memory."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

CHUNK = 500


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
