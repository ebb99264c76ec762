"""The ways in: a file's bytes, or records that are already parsed."""

from collections.abc import Mapping
from typing import Any

from evaluation.casefiles import delimited, documents
from evaluation.casefiles.columns import Headers
from evaluation.casefiles.encoding import decode_text
from evaluation.casefiles.entries import CaseEntry
from evaluation.casefiles.problems import refusal
from evaluation.casefiles.records import read_records
from evaluation.casefiles.tables import read_table

_RECORD_READERS = {
    "json": documents.json_records,
    "jsonl": documents.jsonl_records,
    "ndjson": documents.jsonl_records,
    "yaml": documents.yaml_records,
    "yml": documents.yaml_records,
}
_EXTENSIONS = (*_RECORD_READERS, "csv", "tsv", "xlsx")


def read_cases(
    data: bytes,
    *,
    filename: str,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> list[CaseEntry]:
    """Every case in the file, in its order, or a CaseFileError that lists what to fix."""
    extension = filename.rpartition(".")[2].lower()
    if extension not in _EXTENSIONS:
        known = ", ".join(f".{known}" for known in _EXTENSIONS)
        raise refusal(filename, f"This is not a kind of case file. Save it as one of {known}.")
    headers = Headers(columns, filename)
    if extension == "xlsx":
        from evaluation.casefiles import workbook

        return read_table(workbook.read_rows(data, filename, sheet), headers, source=filename)
    if sheet is not None:
        raise refusal(filename, "Only an .xlsx workbook has sheets. Leave 'sheet' out.")
    text = decode_text(data, filename=filename)
    if text.lstrip().startswith("```"):
        raise refusal(filename, "The cases are inside a code fence. Remove the ``` lines.")
    if extension in _RECORD_READERS:
        records = _RECORD_READERS[extension](text, filename)
        return read_records(records, headers, source=filename, unit="line")
    rows, separator = delimited.read_rows(text, filename, headers)
    return read_table(rows, headers, source=filename, separator=separator)


def cases_from_records(
    records: Any, *, source: str, columns: Mapping[str, str] | None = None
) -> list[CaseEntry]:
    """As read_cases, for a parsed list. A problem's row is the position in it, from 1."""
    if not isinstance(records, list | tuple):
        raise refusal(source, "The cases must be a list, with one object for each case.")
    headers = Headers(columns, source)
    return read_records(enumerate(records, 1), headers, source=source, unit="case")
