"""Reads cases from a file, or from records that are already parsed."""

from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from evaluation.casefiles import delimited, documents
from evaluation.casefiles.caselist import CaseList
from evaluation.casefiles.columns import Headers
from evaluation.casefiles.encoding import TextFile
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
    source: Path | IO[bytes] | bytes,
    *,
    filename: str = "",
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
) -> CaseList:
    """Every case in the file, in its order, or a CaseFileError that lists what to fix.

    `filename` gives the format and names the file in messages. It defaults to the path.
    """
    if isinstance(source, Path):
        with source.open("rb") as stream:
            return read_cases(
                stream, filename=filename or str(source), columns=columns, sheet=sheet
            )
    extension = filename.rpartition(".")[2].lower()
    if extension not in _EXTENSIONS:
        known = ", ".join(f".{known}" for known in _EXTENSIONS)
        raise refusal(filename, f"This is not a kind of case file. Save it as one of {known}.")
    headers = Headers(columns, filename)
    if extension == "xlsx":
        from evaluation.casefiles import workbook

        data = source if isinstance(source, bytes) else source.read()
        return read_table(workbook.read_rows(data, filename, sheet), headers, source=filename)
    if sheet is not None:
        raise refusal(filename, "Only an .xlsx workbook has sheets. Leave 'sheet' out.")
    file = TextFile(source, filename)
    if file.starts_with("```"):
        raise refusal(filename, "The cases are inside a code fence. Remove the ``` lines.")
    if extension in _RECORD_READERS:
        records = _RECORD_READERS[extension](file)
        cases = read_records(records, headers, source=filename, unit="line")
    else:
        rows, separator = delimited.read_rows(file, headers)
        cases = read_table(rows, headers, source=filename, separator=separator)
    cases.encoding = file.encoding
    return cases


def cases_from_records(
    records: Any, *, source: str, columns: Mapping[str, str] | None = None
) -> CaseList:
    """As read_cases, for a parsed list. A problem's row is the position in it, from 1."""
    if not isinstance(records, list | tuple):
        raise refusal(source, "The cases must be a list, with one object for each case.")
    headers = Headers(columns, source)
    return read_records(enumerate(records, 1), headers, source=source, unit="case")
