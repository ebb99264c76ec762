"""A file's own columns with some of their values, for a person who is to map them."""

from collections.abc import Iterable
from itertools import islice
from typing import IO, Any

from evaluation.casefiles.columns import Headers
from evaluation.casefiles.entries import is_blank
from evaluation.casefiles.reading import open_file
from evaluation.casefiles.records import READ_ONLY
from evaluation.casefiles.tables import HEADER_SEARCH_ROWS, Row, locate_header

SAMPLES = 3


def survey(
    source: IO[bytes] | bytes, *, filename: str, headers: Headers, sheet: str | None = None
) -> dict[str, list[Any]]:
    """The first values under each header or key that `headers` does not map already."""
    file = open_file(source, filename, headers, sheet)
    found: dict[str, list[Any]] = {}
    for name, value in _table(file.rows, headers) if file.is_table else _records(file.rows):
        samples = found.setdefault(name, [])
        if len(samples) < SAMPLES and not is_blank(value):
            samples.append(value)
    return {name: samples for name, samples in found.items() if not headers.covers(name)}


def _table(rows: Iterable[Row], headers: Headers) -> Iterable[tuple[str, str]]:
    if top := list(islice(rows, HEADER_SEARCH_ROWS)):
        start = locate_header(top, headers)
        names = {at: cell.strip() for at, cell in enumerate(top[start].cells) if cell.strip()}
        yield from ((name, "") for name in names.values())
        for row in top[start + 1 :]:
            yield from ((names[at], cell) for at, cell in enumerate(row.cells) if at in names)


def _records(numbered: Iterable[tuple[int, Any]]) -> Iterable[tuple[str, Any]]:
    """All are read, since a key need be in only one."""
    for _, record in numbered:
        if isinstance(record, dict):
            yield from (item for item in record.items() if item[0] not in READ_ONLY)
