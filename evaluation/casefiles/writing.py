"""Writes case files that read back as the same cases."""

import json
import pickle
import re
from collections import Counter
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from itertools import chain, pairwise
from typing import Any

from evaluation.casefiles import delimited
from evaluation.casefiles.columns import CASE_ID, COLUMNS, KEY_ORDER, PREFIXES, Column, squash
from evaluation.casefiles.entries import CaseEntry
from evaluation.casefiles.problems import quote, refusal
from evaluation.casefiles.tables import is_spreadsheet_error
from evaluation.common.jsontext import dumps
from evaluation.common.sequences import chunks

FORMATS = {
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "yaml": "application/yaml",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_MAX_SPREAD_KEYS = 100

_ABSENT: Any = ...  # It is no JSON value, and it stays itself when it is pickled.
_KINDS: dict[frozenset[type], str] = {frozenset({bool}): "boolean", frozenset({str}): "quoted"}
_PLAIN_KEY = re.compile(r"\w([\w .\-]{0,100}\w)?")
# Control characters but tab and line feed, what XML forbids, and the workbook's own _x000D_.
_FRAGILE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ufffe\uffff]|(?<=x005[Ff])_|_(?=x[0-9A-Fa-f]{4})"
)
_FORMULA = re.compile(r"\s*[-=+@\uff1d\uff0b\uff0d\uff20]")


def write_cases(entries: Iterable[CaseEntry], *, file_format: str) -> bytes:
    """Raises CaseFileError for an unknown format, or a value too long for a workbook's cell."""
    if file_format not in FORMATS:
        message = f"{quote(file_format)} is not a format. Use one of {', '.join(FORMATS)}."
        raise refusal("The export", message)
    records = map(_record, entries)
    if file_format == "json":
        alone = (json.dumps([record], ensure_ascii=False, indent=2) for record in records)
        items = b",\n".join(text[2:-2].encode() for text in alone)
        return b"[\n%b\n]\n" % items if items else b"[]\n"
    if file_format == "jsonl":
        return b"".join(f"{dumps(record)}\n".encode() for record in records)
    if file_format == "yaml":
        from evaluation.casefiles import yamltext

        return yamltext.dump(list(records)).encode()
    rows = _to_rows(records)
    if file_format == "xlsx":
        from evaluation.casefiles import workbook

        return workbook.write_rows(rows)
    return delimited.write_rows(rows, "," if file_format == "csv" else "\t")


def _record(entry: CaseEntry) -> dict[str, Any]:
    fields = {**entry.case.as_fields(), "taskType": entry.task_type, "enabled": entry.enabled}
    fields[CASE_ID] = entry.case_id
    return {
        column.field: fields[column.field]
        for column in COLUMNS
        if fields.get(column.field) not in (None, "", [], {})
    }


def _to_rows(records: Iterable[dict[str, Any]]) -> list[list[str]]:
    """The header, then a row for each record."""
    table: dict[str, list[str]] = {}
    # As objects, all the values would take many times the room, so one column is open at a time.
    packed, count = [list[bytes]() for _ in COLUMNS], 0
    for some in chunks(records):
        count += len(some)
        for column, parts in zip(COLUMNS, packed, strict=True):
            parts.append(pickle.dumps([_value(record, column) for record in some]))
    own_orders: list[list[str]] = [[] for _ in range(count)]
    for column in COLUMNS:
        values = [value for part in packed.pop(0) for value in pickle.loads(part)]
        if column.field == KEY_ORDER:
            values = [order or _ABSENT for order in own_orders]
        if column.field in PREFIXES and (keys := _spread_keys(values)):
            for order, whole in zip(own_orders, values, strict=True):
                if whole is not _ABSENT and list(whole) != [key for key in keys if key in whole]:
                    order += (Column(column.field, "text", key).name for key in whole)
            for key in keys:
                inner = [
                    _ABSENT if whole is _ABSENT else whole.get(key, _ABSENT) for whole in values
                ]
                _add(table, Column(column.field, "text", key), inner)
        elif column.field in ("name", "inputPayload") or any(v is not _ABSENT for v in values):
            _add(table, column, values)
    return [list(table), *map(list, zip(*table.values(), strict=True))]


def _value(record: dict[str, Any], column: Column) -> Any:
    value = record.get(column.field, _ABSENT)
    if not isinstance(value, dict):
        return value
    if column.key is not None:
        return value.get(column.key, _ABSENT)
    elsewhere = {other.key for other in COLUMNS if other.field == column.field}
    return {key: item for key, item in value.items() if key not in elsewhere} or _ABSENT


def _spread_keys(objects: list[Any]) -> list[str] | None:
    """Orders the keys so that every object keeps its own order, or else by the commonest."""
    orders = Counter(tuple(whole) for whole in objects if whole is not _ABSENT)
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for keys in orders:
        sorter.add(keys[0])
        for earlier, later in pairwise(keys):
            sorter.add(later, earlier)
    try:
        order = list(sorter.static_order())
    except CycleError:
        order = list(dict.fromkeys(chain(*(keys for keys, _ in orders.most_common()))))
    are_plain = all(_PLAIN_KEY.fullmatch(key) and not _FRAGILE.search(key) for key in order)
    return order if are_plain and len(order) <= _MAX_SPREAD_KEYS else None


def _add(table: dict[str, list[str]], column: Column, values: list[Any]) -> None:
    present = [value for value in values if value is not _ABSENT]
    kind = column.kind
    if kind == "text" and not all(_survives_as_text(value, column) for value in present):
        types = {type(value) for value in present}
        kind = "number" if types <= {int, float} else _KINDS.get(frozenset(types), "json")
    header = column.name if kind == column.kind else f"{column.name}:{kind}"
    cells = ("" if value is _ABSENT else _cell(value, kind, column) for value in values)
    shared: dict[str, str] = {}  # Many columns repeat a few texts, which are then held once.
    table[header] = [shared.setdefault(cell, cell) for cell in cells]


def _cell(value: Any, kind: str, column: Column) -> str:
    """Text that a cell would alter, or a spreadsheet would run, is put inside quotes.

    Its header then says `:quoted`. The usual leading apostrophe would need a reader that strips
    apostrophes, and that would misread other people's files.
    """
    if kind == "text":
        return str(value)
    if kind == "quoted" and _survives_as_text(value, column) and value.lstrip()[0] != '"':
        return str(value)
    if kind == "list" and all(_survives_as_line(item, column) for item in value) and value:
        return "\n".join(value)
    text = dumps(value)
    return _FRAGILE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def _survives_as_text(value: Any, column: Column) -> bool:
    return (
        isinstance(value, str)
        and value.strip() != ""
        and (column.field == "inputPayload" or value == value.strip())
        and not (_FRAGILE.search(value) or _FORMULA.match(value) or value.startswith("\t"))
        and not is_spreadsheet_error(value)
        # A cell that repeats its column's name might make its row pass for a header.
        and squash(value).removesuffix(":quoted") != squash(column.name)
    )


def _survives_as_line(item: Any, column: Column) -> bool:
    return _survives_as_text(item, column) and "\n" not in item and not item.startswith("[")
