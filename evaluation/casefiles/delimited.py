"""CSV and TSV text to rows and back."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from evaluation.casefiles.columns import Headers
from evaluation.casefiles.encoding import TextFile
from evaluation.casefiles.problems import CaseFileError, refusal
from evaluation.casefiles.tables import HEADER_SEARCH_ROWS, Row, find_header

MAX_BLANK_ROWS = 2**20  # a spreadsheet has this many rows, and may save them all

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^"\n])"?[,;\t ]*\n', re.IGNORECASE)


def read_rows(file: TextFile, headers: Headers) -> tuple[Iterator[Row], str]:
    """The rows that are not blank, and the separator between their cells."""
    # The limit is process-wide and only ever raised. Its default would refuse a long document.
    csv.field_size_limit(max(csv.field_size_limit(), file.size))
    candidates, first_line = _SEPARATORS, 1
    if declared := _SEPARATOR_LINE.match(next(file.lines())):
        candidates, first_line = declared[1], 2
    if separator := _separator_with_no_header(file, first_line, candidates, headers):
        return _body(file, first_line, separator, padded=False), separator
    samples = {separator: _header(file, first_line, separator, headers) for separator in candidates}
    separator = max(samples, key=lambda candidate: _rank(samples[candidate], headers))
    # A space after a separator is layout only if the header is written that way too.
    later_headers = [cell for cell in samples[separator].cells[1:] if cell.strip()]
    padded = bool(later_headers) and all(cell.startswith(" ") for cell in later_headers)
    return _body(file, first_line, separator, padded=padded), separator


def _body(file: TextFile, first_line: int, separator: str, *, padded: bool) -> Iterator[Row]:
    rows = partial(
        _rows, file, first_line, delimiter=separator, skipinitialspace=padded, strict=True
    )
    if separator == "\t" and _is_unquoted(rows):
        return rows(quoting=csv.QUOTE_NONE)
    return rows()


def _separator_with_no_header(
    file: TextFile, first_line: int, candidates: str, headers: Headers
) -> str | None:
    """Picks, of the separators that give every mapped position, the one with the evenest rows."""
    alike = {}
    if not headers.last_position([]):
        return None
    for separator in sorted(candidates, key="\t,;|".find):
        rows = _top(file, first_line, separator)
        if rows and not (needed := headers.last_position(rows[0].cells)):
            return None
        if rows and len(rows[0].cells) >= (needed or 0):
            alike[separator] = sum(len(row.cells) == len(rows[0].cells) for row in rows)
    return max(alike, key=alike.__getitem__, default=None)


def write_rows(rows: list[list[str]], separator: str) -> bytes:
    """Writes a byte-order mark first, without which Excel misreads UTF-8."""
    output = io.TextIOWrapper(content := io.BytesIO(), "utf-8-sig", newline="", write_through=True)
    csv.writer(output, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    return content.getvalue()


def _is_unquoted(rows: Callable[..., Iterator[Row]]) -> bool:
    """Many programs write TSV with no quoting at all, so a quote there is just a character."""
    with suppress(CaseFileError):
        deque(rows(), maxlen=0)
        return False
    widths = set()
    for row in rows(quoting=csv.QUOTE_NONE):
        widths.add(len(row.cells))
        if len(widths) > 1 or _has_quoted_cell(row):
            return False
    return True


def _header(file: TextFile, first_line: int, separator: str, headers: Headers) -> Row:
    """The header as it would be with this separator."""
    rows = _top(file, first_line, separator)
    return rows[find_header(rows, headers)] if rows else Row(1, 1, [])


def _top(file: TextFile, first_line: int, separator: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(CaseFileError):
        rows += islice(_rows(file, first_line, delimiter=separator), HEADER_SEARCH_ROWS)
    return rows


def _rank(header: Row, headers: Headers) -> tuple[int, ...]:
    """Only the header can tell the separator: the other rows are prose, full of commas."""
    width = len(header.filled)
    known = sum(map(headers.is_known, header.filled))
    if known == width > 1:
        return 1, -header.line, known
    return 0, known, width > 1, -header.line, width


def _rows(file: TextFile, first_line: int, **dialect: Any) -> Iterator[Row]:
    reader = csv.reader(islice(file.lines(), first_line - 1, None), **dialect)
    number, line, blank = 1, first_line, 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield Row(number, line, cells)
            elif (blank := blank + 1) > MAX_BLANK_ROWS:
                fault = f"It has over {MAX_BLANK_ROWS:,} blank rows. Remove them."
                raise refusal(file.filename, fault)
            number, line = number + 1, first_line + reader.line_num
    except csv.Error:
        where = f" (Line {line} in an editor.)" if line != number else ""
        raise refusal(
            file.filename,
            "A cell opens with a double quote but does not end with one. Put quotes around the "
            f'whole cell and double those inside it: "a ""quoted"" word".{where}',
            number,
            "row",
        ) from None


def _has_quoted_cell(row: Row) -> bool:
    return any(len(cell) > 1 and cell[0] == cell[-1] == '"' for cell in row.cells)
