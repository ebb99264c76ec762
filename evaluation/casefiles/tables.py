"""Cases from rows of text cells, whether they came from a CSV file or a workbook."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from evaluation.casefiles.cells import CellError
from evaluation.casefiles.columns import CASE_ID, KEY_ORDER, Column, Headers, squash
from evaluation.casefiles.entries import INPUTS, Cell, Collector
from evaluation.casefiles.problems import quote

HEADER_SEARCH_ROWS = 50
MAX_TITLE_ROWS = 3

_NO_ROW = 0
"""The number of the header that is made up for a table without one."""
_NOT_CHECKS = (
    "name",
    "taskType",
    "enabled",
    "inputPayload",
    "attachments",
    "messages",
    "toolResults",
    "tags",
    "notes",
    "tools",
    "user",
    KEY_ORDER,
    CASE_ID,
)
_TEXT_KINDS = ("text", "quoted", "list")
_POINT_THOUSANDS = re.compile(r"\s*[-+]?[1-9][0-9]{0,2}\.[0-9]{3}\s*")
_SPREADSHEET_ERROR = re.compile(r"\s*#(N/A|(REF|VALUE|DIV/0|NUM|NULL|SPILL|CALC)!|NAME\?)\s*")


@dataclass(frozen=True, slots=True)
class CellFault:
    """Why a workbook's cell cannot be trusted. It is reported unless its column is ignored."""

    message: str
    only_as_text: bool = False
    shown: str | None = None
    """An amount as its format shows it, such as `20%`, which is what a column of text reads."""


@dataclass(frozen=True, slots=True)
class Row:
    """A row that is not blank. After a cell with line breaks, `line` runs ahead of `number`."""

    number: int
    line: int
    cells: list[str]
    faults: dict[int, CellFault] = field(default_factory=dict)
    is_as_typed: bool = False
    """Whether its cells are known to be text, which a spreadsheet leaves alone."""

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]


def find_header(rows: Sequence[Row], headers: Headers) -> int:
    """The index of the first row that is mostly column names, or else of the nearest to that."""
    top = rows[:HEADER_SEARCH_ROWS]
    scores = []
    for index, row in enumerate(top):
        scores.append(sum(map(headers.is_known, row.filled)))
        if scores[-1] > max(len(row.filled) / 2, 1):
            return index
    if any(scores):
        return scores.index(max(scores))
    return next((index for index, row in enumerate(top[: MAX_TITLE_ROWS + 1]) if row.filled[1:]), 0)


def locate_header(top: list[Row], headers: Headers) -> int:
    """Finds the header's index. A table that is mapped by position is given a header first."""
    if not headers.last_position(top[0].cells):
        return find_header(top, headers)
    top.insert(0, Row(_NO_ROW, 0, [str(n + 1) for n in range(len(top[0].cells))]))
    return 0


def read_table(
    rows: Iterable[Row], headers: Headers, collector: Collector, separator: str | None = None
) -> None:
    rest = iter(rows)
    if not (top := list(islice(rest, HEADER_SEARCH_ROWS))):
        return
    start = locate_header(top, headers)
    table = _Table(top[start], headers, collector, separator)
    table.check_title(top[:start])
    collector.raise_problems()
    for row in chain(top[start + 1 :], rest):
        table.read(row)


class _Table:
    def __init__(
        self, header: Row, headers: Headers, collector: Collector, separator: str | None
    ) -> None:
        self._header = header
        self._collector = collector
        self._separator = separator
        self._names = {
            index: cell.strip() for index, cell in enumerate(header.cells) if cell.strip()
        }
        self._columns: dict[int, Column] = {}
        collector.problems += headers.unused_mappings(self._names.values())
        self._resolve(headers)
        self._is_export = any(column.field == CASE_ID for column in self._columns.values())

    def check_title(self, above: Sequence[Row]) -> None:
        """Rows above the header are skipped, so they must not be cases that sorting moved."""
        for block, row in enumerate(reversed(above), 1):
            if row.number != self._header.number - block:
                return  # a blank row sets the title apart
            filled = len(row.filled)
            is_wide = filled > 1 and 2 * filled >= len(self._names)
            if is_wide or block > MAX_TITLE_ROWS:
                self._collector.report(
                    row.number,
                    None,
                    f"This row is above the header (row {self._header.number}). If it is a case, "
                    "move it below; if it is a title, leave a blank row under it.",
                )
                return

    def read(self, row: Row) -> None:
        if self._repeats_header(row):
            return
        problems = self._collector.problems
        before = len(problems)
        cells = [
            Cell(self._names[index], column, self._text(row, index, column))
            for index, column in self._columns.items()
        ]
        if message := self._width_fault(row, cells):
            self._collector.report(row.number, None, message)
        else:
            for index, cell in zip(self._columns, cells, strict=True):
                if message := self._cell_fault(cell, row.faults.get(index)):
                    self._collector.report(row.number, cell.header, message)
        if len(problems) == before:
            self._collector.add(row.number, cells)
        if row.line != row.number:
            problems[before:] = [
                replace(problem, message=f"{problem.message} (Line {row.line} in an editor.)")
                for problem in problems[before:]
            ]

    def _text(self, row: Row, index: int, column: Column) -> str:
        if (fault := row.faults.get(index)) and fault.shown:
            # The author of an export's answer typed the amount, whatever the column held before.
            is_answer = self._is_export and column.name == "reference.answer"
            if column.kind in _TEXT_KINDS or (is_answer and fault.shown.endswith("%")):
                return fault.shown
        return row.cells[index] if index < len(row.cells) else ""

    def _resolve(self, headers: Headers) -> None:
        report, number = self._collector.report, self._header.number or None
        seen: dict[str, Column] = {}
        for index, name in self._names.items():
            try:
                column = headers.resolve(name)
            except CellError as error:
                report(number, name, str(error))
                continue
            if column is None:
                continue
            other = seen.setdefault(column.name, column)
            merges = column.kind == other.kind == "list" and (column.mapped or other.mapped)
            if not merges and any(c.name == column.name for c in self._columns.values()):
                report(number, name, f"Another column is {quote(column.name)} too. Keep one.")
            self._columns[index] = column
        has_input = any(column.field in INPUTS for column in self._columns.values())
        if not has_input and not self._collector.problems:
            report(number, None, "No column holds the input. Add or map one, as input.message.")

    def _repeats_header(self, row: Row) -> bool:
        """Files that were joined end to end have their header more than once."""
        return self._header.number != _NO_ROW and all(
            index < len(row.cells) and squash(row.cells[index]) == squash(name)
            for index, name in self._names.items()
        )

    def _width_fault(self, row: Row, cells: list[Cell]) -> str | None:
        quoting = (
            f"Put double quotes around cells that hold {quote(self._separator)} or a line break."
            if self._separator
            else ""
        )
        for index, text in enumerate(row.cells):
            is_index = index == 0 and text.strip().isdecimal()  # as pandas writes one
            if index not in self._names and text.strip() and not is_index:
                return (
                    f"Cell {index + 1}, {quote(text)}, has no header. Name its column or "
                    f"delete it. {quoting}"
                ).strip()
        count, width = len(row.cells), len(self._header.cells)
        if self._separator is None or count == width:
            return None
        if count > width:
            # Extra blank cells are harmless, but a cell that starts with a space suggests
            # that an unquoted sentence was split at its comma.
            suspect = any(text.startswith(" ") for text in row.filled)
        else:
            # Missing cells count as blank, but a short row with no check was probably cut.
            suspect = count <= max(self._columns) and not any(
                cell.value.strip() for cell in cells if cell.column.field not in _NOT_CHECKS
            )
        if suspect:
            return (
                f"The header has {width} cells and this row has {count}. Give it one for each "
                f"column, even if blank. {quoting}"
            )
        return None

    def _cell_fault(self, cell: Cell, fault: CellFault | None) -> str | None:
        kind, text = cell.column.kind, cell.value
        if fault and not fault.shown and (kind in _TEXT_KINDS or not fault.only_as_text):
            return fault.message
        if kind == "number" and self._separator == ";" and _POINT_THOUSANDS.fullmatch(text):
            text = text.strip()
            return (
                f"{quote(text)} is ambiguous in a file with semicolons. Write "
                f"{text.replace('.', '')}, or {text}0 for the fraction."
            )
        if is_spreadsheet_error(text):
            return (
                f"{quote(text)} is a spreadsheet's error. Correct the formula or, to mean this "
                "text, put it in double quotes in a :json column."
            )
        return None


def is_spreadsheet_error(text: str) -> bool:
    return _SPREADSHEET_ERROR.fullmatch(text) is not None
