"""Cases from JSON or YAML objects."""

from collections.abc import Iterable, Mapping
from typing import Any

from evaluation.casefiles.caselist import CaseList
from evaluation.casefiles.cells import CellError
from evaluation.casefiles.columns import Column, Headers
from evaluation.casefiles.entries import Cell, Collector

# The API returns these with a case, and its replies should load as they are.
READ_ONLY = frozenset({"id", "workflowId", "createdAt", "updatedAt", "revisionId"})


def read_records(
    numbered: Iterable[tuple[int, Any]], headers: Headers, *, source: str, unit: str
) -> CaseList:
    collector = Collector(source, unit)
    columns: dict[str, Column | None] = {}
    refused: set[str] = set()
    for row, record in numbered:
        if not isinstance(record, Mapping) or not all(isinstance(key, str) for key in record):
            collector.report(
                row, None, 'A case must be an object, such as {"inputPayload": {"message": "Hi"}}.'
            )
            continue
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
    if columns:
        collector.problems[:0] = headers.unused_mappings(columns)
    return collector.finish()
