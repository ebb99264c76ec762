"""Cases from JSON or YAML objects."""

from collections.abc import Iterable, Mapping
from typing import Any

from evaluation.casefiles.cells import CellError
from evaluation.casefiles.columns import Column, Headers
from evaluation.casefiles.entries import Cell, Collector
from evaluation.common.values import MISSING, Path

# The API returns these with a case, and its replies should load as they are.
READ_ONLY = frozenset({"id", "workflowId", "createdAt", "updatedAt", "revisionId"})


def read_records(
    numbered: Iterable[tuple[int, Any]], headers: Headers, collector: Collector
) -> None:
    paths = list(map(Path, headers.paths))
    columns: dict[str, Column | None] = {}
    refused: set[str] = set()
    for row, record in numbered:
        if not isinstance(record, Mapping) or not all(isinstance(key, str) for key in record):
            collector.report(
                row, None, 'A case must be an object, such as {"inputPayload": {"message": "Hi"}}.'
            )
            continue
        record = _flattened(record, paths, headers) if paths else record
        for key in record:
            if key in columns:
                continue  # a bad key is reported once, not for every record that has it
            columns[key] = None
            if key not in READ_ONLY or headers.is_mapped(key):
                try:
                    columns[key] = headers.resolve(key)
                except CellError as error:
                    refused.add(key)
                    collector.report(row, key, str(error))
        if refused.isdisjoint(record):
            cells = [Cell(key, column, record[key]) for key in record if (column := columns[key])]
            collector.add(row, cells)
    headers.record_keys.update(dict.fromkeys(columns))


def _flattened(record: Mapping[str, Any], paths: list[Path], headers: Headers) -> dict[str, Any]:
    """Each mapped path in place of the key that it leads into."""
    flat = {}
    for key, value in record.items():
        inner = [path for path in paths if path.steps[0] == key and path.written not in record]
        if not inner or headers.is_known(key):
            flat[key] = value
        found = {path.written: path.find(record) for path in inner}
        flat |= {name: each for name, each in found.items() if each is not MISSING}
    return flat
