"""Excel workbooks to rows of text and back."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import openpyxl
from openpyxl.utils.cell import get_column_letter, range_boundaries

from evaluation.casefiles.encoding import unify_line_ends
from evaluation.casefiles.problems import CaseFileError, Problem, quote, refusal
from evaluation.casefiles.tables import CellFault, Row

MAX_UNPACKED_BYTES = 200_000_000
MAX_CELLS = 10_000_000
MAX_CELL_LENGTH = 32_767  # Excel's limit; openpyxl cuts longer text silently

_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+[0-9]+:[A-Z]+[0-9]+)""")
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_DIGITS_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
# Colours, padding, quotes and escapes, and the brackets and locale around a currency's sign.
_DECORATION = re.compile(r'\[\$([^-\]]*)[^\]]*\]|\[[A-Za-z]+\]|[_*].|["\\]')
_AMOUNT_FORMAT = re.compile(
    r"(?P<before>[$€£¥₹] ?)?(?P<groups>#,##)?0(?:\.(?P<decimals>0+))?(?P<after>\s?[%€$£])?"
)


def read_rows(data: bytes, filename: str, sheet: str | None) -> list[Row]:
    """The rows that are not blank, from the named sheet or the only filled one."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise refusal(
            filename,
            "This is an old .xls workbook, or has a password. Save it as .xlsx without one.",
        )
    try:
        _check_archive(data, filename)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no cases
            return _Workbook(data, filename).rows(sheet)
    except CaseFileError:
        raise
    except Exception as error:  # a damaged file makes openpyxl raise almost anything
        raise refusal(
            filename,
            "This is not a readable .xlsx workbook. Save it again from the spreadsheet or, "
            "if it is text, rename it to .csv.",
        ) from error


def write_rows(rows: list[list[str]]) -> bytes:
    problems = [
        Problem(number, header, "The value is too long for a workbook. Export as CSV or JSON.")
        for number, row in enumerate(rows, 1)
        for header, text in zip(rows[0], row, strict=True)
        if len(text.encode("utf-16-le")) > 2 * MAX_CELL_LENGTH
    ]
    if problems:
        raise CaseFileError("The export", problems)
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("cases")
    sheet.freeze_panes = "A2"
    for index in range(len(rows[0])):
        sheet.column_dimensions[get_column_letter(index + 1)].width = 30
    for row in rows:
        sheet.append([_text_cell(sheet, text) for text in row])
    output = io.BytesIO()
    book.save(output)
    return output.getvalue()


def _text_cell(sheet: Any, text: str) -> Any:
    cell = openpyxl.cell.WriteOnlyCell(sheet, text or None)
    cell.number_format = "@"  # so that 007 is still 007 after someone edits it
    return cell


def _check_archive(data: bytes, filename: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise refusal(
                filename,
                f"The workbook unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. "
                "Save the sheet as CSV.",
            )
        for member in members:
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise zipfile.BadZipFile("no spreadsheet compresses this way")
            # A bounded read fails the checksum of a member that understates its size.
            with archive.open(member) as content:
                if b"<!ENTITY" in content.read(member.file_size + 1):
                    raise zipfile.BadZipFile("no spreadsheet declares XML entities")


class _Workbook:
    def __init__(self, data: bytes, filename: str) -> None:
        self._data = data
        self._filename = filename
        self._cells_seen = 0

    def rows(self, wanted: str | None) -> list[Row]:
        sheet = self._choose(self._open(values=True).worksheets, wanted)
        if sheet is None:
            return []
        # openpyxl's read-only mode reports neither formulas nor merged cells, so look in the XML.
        with sheet._get_source() as source:
            xml = source.read()
        formulas = self._formulas(sheet.title) if _FORMULA.search(xml) else set()
        rows = []
        for number, cells in self._scan(sheet):
            is_text = all(isinstance(cell.value, str | None) for cell in cells)
            row = Row(number, number, [], is_as_typed=is_text)
            for index, cell in enumerate(cells):
                text, fault = _read_cell(cell, (number, index) in formulas)
                row.cells.append(text)
                if fault:
                    row.faults[index] = fault
            if row.filled:
                rows.append(row)
        _fill_merged(rows, [reference.decode() for reference in _MERGED.findall(xml)])
        return rows

    def _open(self, *, values: bool) -> Any:
        return openpyxl.load_workbook(
            io.BytesIO(self._data), read_only=True, data_only=values, keep_links=False
        )

    def _choose(self, sheets: list[Any], wanted: str | None) -> Any:
        if wanted is None:
            sheets = [sheet for sheet in sheets if self._is_filled(sheet)]
            sheets = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
            if len(sheets) <= 1:
                return sheets[0] if sheets else None
            problem = "Several sheets are filled."
        else:
            for sheet in sheets:
                if sheet.title.strip().casefold() == wanted.strip().casefold():
                    return sheet
            problem = f"No sheet is named {quote(wanted)}."
        titles = ", ".join(quote(sheet.title) for sheet in sheets[:20])
        raise refusal(self._filename, f"{problem} Set 'sheet' to one of {titles}.")

    def _is_filled(self, sheet: Any) -> bool:
        return any(cell.value is not None for _, cells in self._scan(sheet) for cell in cells)

    def _formulas(self, title: str) -> set[tuple[int, int]]:
        self._cells_seen = 0
        found = {
            (number, index)
            for number, cells in self._scan(self._open(values=False)[title])
            for index, cell in enumerate(cells)
            if cell.data_type == "f"
        }
        self._cells_seen = 0
        return found

    def _scan(self, sheet: Any) -> Iterator[tuple[int, Any]]:
        sheet.reset_dimensions()  # some programs understate the size, which would drop rows
        for number, cells in enumerate(sheet.iter_rows(), 1):
            self._cells_seen += len(cells) + 1
            if self._cells_seen > MAX_CELLS:
                raise refusal(
                    self._filename,
                    f"The workbook spans over {MAX_CELLS:,} cells. Save the sheet as CSV.",
                )
            yield number, cells


def _fill_merged(rows: list[Row], references: list[str]) -> None:
    """A cell merged down several rows is stored in the first, but is meant for them all."""
    last_rows: dict[int, dict[int, int]] = {}
    for reference in references:
        bounds: Any = range_boundaries(reference)
        left, top, _, bottom = bounds
        last_rows.setdefault(top, {})[left - 1] = bottom
    active: dict[int, tuple[Row, int]] = {}
    for row in rows:
        active = {index: span for index, span in active.items() if span[1] >= row.number}
        for index, (first, _) in active.items():
            row.cells.extend([""] * (index + 1 - len(row.cells)))
            row.cells[index] = first.cells[index]
            if index in first.faults:
                row.faults[index] = first.faults[index]
        for index, bottom in last_rows.get(row.number, {}).items():
            if index < len(row.cells):
                active[index] = (row, bottom)


def _read_cell(cell: Any, is_formula: bool) -> tuple[str, CellFault | None]:
    value = cell.value
    if value is None:
        if is_formula and cell.data_type != "str":
            message = "The formula has no saved result. Open the workbook and save it again."
            return "=", CellFault(message)
        return "", None
    if cell.data_type == "e":
        return str(value), CellFault(f"The cell shows the error {quote(str(value))}. Correct it.")
    if isinstance(value, bool):
        return str(value).lower(), None
    if isinstance(value, int | float):
        return _read_number(value, cell.number_format)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}", None
    if isinstance(value, datetime.datetime) and "h" not in cell.number_format.lower():
        value = value if value.time() != datetime.time() else value.date()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat(), None
    return unify_line_ends(_ESCAPED_CONTROL.sub(lambda code: chr(int(code[1], 16)), value)), None


def _read_number(value: float, number_format: str) -> tuple[str, CellFault | None]:
    # Spreadsheets work to 15 digits; more would turn =0.1+0.2 into 0.30000000000000004.
    number = Decimal(f"{value:.15g}")
    text = f"{number:f}"
    retype = "Format the cell as Text and type it again, or use a :number column."
    if abs(number) >= 10**15:
        message = f"{quote(text)} has more digits than a spreadsheet keeps. {retype}"
        return str(value), CellFault(message, only_as_text=True)
    if number_format.lower() in ("general", "@"):
        return text, None
    if digits := _DIGITS_FORMAT.fullmatch(number_format):
        decimals = len(digits[2] or "")
        width = len(digits[1]) + (decimals + 1 if decimals else 0) + (number < 0)
        shown = f"{number:0{width}.{decimals}f}"
        if Decimal(shown) == number:
            return shown, None
    message = (
        f"The cell holds {text} but shows it in the format {quote(number_format)}, so its text "
        f"is ambiguous. {retype}"
    )
    return text, CellFault(message, only_as_text=True, shown=_as_amount(number, number_format))


def _as_amount(number: Decimal, number_format: str) -> str | None:
    """Money, a percentage or a grouped number as it is shown, unless that rounds it."""
    for_positives = _DECORATION.sub(r"\1", number_format.partition(";")[0])
    if not (parts := _AMOUNT_FORMAT.fullmatch(for_positives.strip())):
        return None
    before, groups, decimals, after = parts.groups("")
    size = abs(number) * (100 if "%" in after else 1)
    digits = f"{size:{',' if groups else ''}.{len(decimals)}f}"
    is_whole = Decimal(digits.replace(",", "")) == size
    return f"{'-' if number < 0 else ''}{before}{digits}{after}" if is_whole else None
