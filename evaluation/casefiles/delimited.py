"""CSV and TSV text to rows and back."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from evaluation.casefiles.columns import Headers
from evaluation.casefiles.problems import CaseFileError, refusal
from evaluation.casefiles.tables import HEADER_SEARCH_ROWS, Row, find_header

SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)


def read_rows(text: str, filename: str, headers: Headers) -> tuple[list[Row], str]:
    """The rows that are not blank, and the separator between their cells."""
    # The limit is process-wide and only ever raised. Its default would refuse a long document.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    candidates, first_line = SEPARATORS, 1
    if declared := _SEPARATOR_LINE.match(text):
        text, candidates, first_line = text[declared.end() :], declared[1], 2
    samples = {separator: _header(text, separator, headers) for separator in candidates}
    separator = max(samples, key=lambda candidate: _rank(samples[candidate], headers))
    # A space after a separator is layout only if the header is written that way too.
    later_headers = [cell for cell in samples[separator].cells[1:] if cell.strip()]
    padded = bool(later_headers) and all(cell.startswith(" ") for cell in later_headers)
    dialect = {"delimiter": separator, "skipinitialspace": padded, "strict": True}
    try:
        return list(_rows(text, filename, first_line, **dialect)), separator
    except CaseFileError:
        if separator != "\t":
            raise
        # Many programs write TSV with no quoting at all, so a quote there is just a character.
        rows = list(_rows(text, filename, first_line, **dialect, quoting=csv.QUOTE_NONE))
        if len({len(row.cells) for row in rows}) > 1 or any(map(_has_quoted_cell, rows)):
            raise
        return rows, separator


def write_rows(rows: list[list[str]], separator: str) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8."""
    output = io.StringIO()
    csv.writer(output, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    return output.getvalue().encode("utf-8-sig")


def _header(text: str, separator: str, headers: Headers) -> Row:
    """The header as it would be with this separator."""
    rows: list[Row] = []
    with suppress(CaseFileError):
        rows += islice(_rows(text, "", 1, delimiter=separator), HEADER_SEARCH_ROWS)
    return rows[find_header(rows, headers)] if rows else Row(1, 1, [])


def _rank(header: Row, headers: Headers) -> tuple[int, ...]:
    """Only the header can tell the separator: the other rows are prose, full of commas."""
    width = len(header.filled)
    known = sum(map(headers.is_known, header.filled))
    if known == width > 1:
        return 1, -header.line, known
    return 0, known, width > 1, -header.line, width


def _rows(text: str, filename: str, first_line: int, **dialect: Any) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), **dialect)
    number, line = 1, first_line
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield Row(number, line, cells)
            number, line = number + 1, first_line + reader.line_num
    except csv.Error:
        where = f" (Line {line} in an editor.)" if line != number else ""
        raise refusal(
            filename,
            "A cell opens with a double quote but does not end with one. Put quotes around the "
            f'whole cell and double those inside it: "a ""quoted"" word".{where}',
            number,
            "row",
        ) from None


def _has_quoted_cell(row: Row) -> bool:
    return any(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in row.cells)
