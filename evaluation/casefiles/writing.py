"""Exports, which read back as the same cases."""

import json
from collections.abc import Iterable
from typing import Any

from evaluation.casefiles import delimited, layout
from evaluation.casefiles.caselist import CaseEntry
from evaluation.casefiles.columns import CASE_ID, COLUMNS
from evaluation.casefiles.problems import quote, refusal
from evaluation.common.jsontext import dumps

FORMATS = {
    "json": "application/json",
    "jsonl": "application/x-ndjson",
    "yaml": "application/yaml",
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}


def write_cases(entries: Iterable[CaseEntry], *, file_format: str) -> bytes:
    """Raises CaseFileError for an unknown format, or a value too long for a workbook's cell."""
    if file_format not in FORMATS:
        message = f"{quote(file_format)} is not a format. Use one of {', '.join(FORMATS)}."
        raise refusal("The export", message)
    records = [_record(entry) for entry in entries]
    if file_format == "json":
        return (json.dumps(records, ensure_ascii=False, indent=2) + "\n").encode()
    if file_format == "jsonl":
        return "".join(dumps(record) + "\n" for record in records).encode()
    if file_format == "yaml":
        from evaluation.casefiles import yamltext

        return yamltext.dump(records).encode()
    rows = layout.to_rows(records)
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
