"""Saving rows so that the large texts in them are stored once."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

from django.db import connection, models, transaction

from evaluation.calls.pieces import shared_pieces
from evaluation.common.sequences import chunks
from registry.models import Answer, Text
from registry.models.texts import MARK, SEPARATOR, PackedColumn, SharesTexts
from registry.text_parts import LARGE, Part, split, split_at

Row = TypeVar("Row", bound=models.Model)

# The parts are copies, so only this many rows are cut up at a time.
ROWS_AT_A_TIME = 100


def save_answers(answers: Sequence[tuple[Answer, Mapping[str, Any] | None]]) -> list[Answer]:
    """Saves new rows, each given with the input that its rendered prompt was made from."""
    return create_sharing_texts(Answer, answers)


def create_sharing_texts(model: type[Row], rows: Sequence[tuple[Row, Any]]) -> list[Row]:
    """Creates the rows in bulk. Each comes with the input that it was made from, or None."""
    created = [row for row, _ in rows]
    fields = [field.name for field in model._meta.fields if isinstance(field, SharesTexts)]
    if not any(_needs_packing(_column(row, field)) for row in created for field in fields):
        return model._default_manager.bulk_create(created)
    with transaction.atomic():
        for chunk in chunks(rows, ROWS_AT_A_TIME):
            _create(model, fields, chunk)
    return created


def _column(row: Any, field: str) -> str:
    return row._meta.get_field(field).get_prep_value(getattr(row, field)) or ""


def _needs_packing(column: str) -> bool:
    # Stored as it is, a short text that starts with the mark would be misread.
    return len(column) >= LARGE or column.startswith(MARK)


def _create(model: Any, fields: Sequence[str], rows: Sequence[tuple[Any, Any]]) -> None:
    packed = [
        (row, field, getattr(row, field), parts)
        for row, input_payload in rows
        for field in fields
        if (parts := _parts(row, field, input_payload))
    ]
    ids = _store({part.text for *_, parts in packed for part in parts if part.shared})
    try:
        for row, field, _, parts in packed:
            setattr(row, field, PackedColumn.of(parts, ids))
        model.objects.bulk_create([row for row, _ in rows])
    finally:
        for row, field, whole, _ in packed:
            setattr(row, field, whole)
    link, owner = model.texts.through, f"{model._meta.model_name}_id"
    links = {(row.pk, ids[part.text]) for row, *_, parts in packed for part in parts if part.shared}
    link.objects.bulk_create(link(**{owner: pk}, text_id=text_id) for pk, text_id in sorted(links))


def _parts(row: Any, field: str, input_payload: Any) -> list[Part]:
    """Cuts the column into parts, or returns none if it is to be stored whole."""
    if not _needs_packing(column := _column(row, field)):
        return []
    if field == "model_calls":
        return split_at(column, shared_pieces(row.calls))
    return [
        part._replace(shared=True) if SEPARATOR in part.text else part
        for part in split(column, input_payload)
    ]


def _store(texts: Collection[str]) -> dict[str, int]:
    """Stores the texts that are new, and returns the id of every text."""
    by_digest = {hashlib.sha256(text.encode()).hexdigest(): text for text in texts}
    ids = _hold(by_digest)
    # Sorted, so that two writers of the same texts wait for each other in the same order.
    while missing := sorted(by_digest.keys() - ids.keys()):
        new = (Text(digest=digest, content=by_digest[digest]) for digest in missing)
        Text.objects.bulk_create(new, ignore_conflicts=True)
        ids |= _hold(missing)
    return {text: ids[digest] for digest, text in by_digest.items()}


def _hold(digests: Collection[str]) -> dict[str, int]:
    """Returns the stored texts' ids, and keeps a prune off them until this transaction ends."""
    # Django has no shared row lock. On SQLite, the transaction already locks out other writers.
    lock = " FOR KEY SHARE" if connection.vendor == "postgresql" else ""
    ids: dict[str, int] = {}
    with connection.cursor() as cursor:
        for chunk in chunks(digests):
            places = ", ".join(["%s"] * len(chunk))
            cursor.execute(
                f"SELECT digest, id FROM registry_text WHERE digest IN ({places}){lock}", chunk
            )
            ids.update(cursor.fetchall())
    return ids
