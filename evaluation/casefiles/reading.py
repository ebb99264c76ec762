"""Reads cases from a file, or from records that are already parsed."""

import errno
import glob
import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from evaluation.casefiles import delimited, documents
from evaluation.casefiles.cells import CellError
from evaluation.casefiles.columns import IGNORE, Column, Headers
from evaluation.casefiles.encoding import TextFile
from evaluation.casefiles.entries import CaseList, Cell, Collector, is_blank
from evaluation.casefiles.problems import quote, refusal
from evaluation.casefiles.tables import HEADER_SEARCH_ROWS, Row, locate_header, read_table
from evaluation.cases.attached import GatheredFiles, files_around
from evaluation.common.unpacking import NOT_GZIP, OverLimit, check_lines, unpack
from evaluation.common.values import MISSING, JsonPath

# The API returns these with a case, and its replies should load as they are.
_READ_ONLY = frozenset({"id", "workflowId", "createdAt", "updatedAt", "revisionId"})

_SAMPLES = 3

_RECORD_READERS = {
    "json": documents.json_records,
    "jsonl": documents.jsonl_records,
    "ndjson": documents.jsonl_records,
    "yaml": documents.yaml_records,
    "yml": documents.yaml_records,
}
_EXTENSIONS = (*_RECORD_READERS, "csv", "tsv", "xlsx")
MAX_UNPACKED_MB = 500


def read_cases(
    source: Path | IO[bytes] | bytes,
    *,
    filename: str = "",
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    files: GatheredFiles | None = None,
) -> CaseList:
    """Every case in the file, in its order, or a CaseFileError that lists what to fix.

    `filename` gives the format and names the file in messages. It defaults to the path.
    `files` has the attachments that were sent along.
    """
    if isinstance(source, Path) and not filename:
        return read_case_files([source], columns=columns, sheet=sheet, files=files)
    collector, headers = Collector(files), Headers(columns, filename)
    source = source.read_bytes() if isinstance(source, Path) else source
    _read(source, filename, headers, sheet, collector)
    return _finish(collector, headers)


def read_case_files(
    paths: Sequence[Path],
    *,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    files: GatheredFiles | None = None,
) -> CaseList:
    """Reads files that hold one set of cases between them."""
    collector, headers = Collector(files or files_around(paths[0])), Headers(columns, str(paths[0]))
    for path in paths:
        with path.open("rb") as stream:
            _read(stream, str(path), headers, sheet, collector, path.parent)
    return _finish(collector, headers)


def read_records(
    source: IO[bytes] | bytes, *, filename: str, keys: Iterable[str]
) -> tuple[str, Iterable[tuple[int, Any]]]:
    """Reads things other than cases from the same kinds of file. `keys` tell a table's header.

    Gives what the numbers count, which is "row" or "line", and each record with its number.
    """
    headers = Headers(dict.fromkeys(keys, IGNORE), filename)
    file = _open_file(source, filename, headers, None)
    if file.is_table:
        return "row", _rows_as_records(iter(file.rows), headers, filename)
    return "line", file.rows


def _rows_as_records(
    rows: Iterator[Row], headers: Headers, filename: str
) -> Iterator[tuple[int, dict[str, str]]]:
    if not (top := list(islice(rows, HEADER_SEARCH_ROWS))):
        return
    start = locate_header(top, headers)
    header = top[start]
    names = {at: cell.strip() for at, cell in enumerate(header.cells) if cell.strip()}
    known = [name for name in names.values() if headers.is_mapped(name)]
    if twice := next((name for name in known if known.count(name) > 1), None):
        raise refusal(filename, f"Two columns are {quote(twice)}. Keep one.", header.number, "row")
    for row in chain(top[start + 1 :], rows):
        if any(cell.strip() for cell in row.cells[max(names) + 1 :]):
            fault = "It has more cells than the header. Put double quotes around a text."
            raise refusal(filename, fault, row.number, "row")
        cells = dict(enumerate(row.cells))
        record = {name: cells.get(at, "") for at, name in names.items()}
        if any(cell.strip() != name for name, cell in record.items()):  # joined files repeat it
            yield row.number, record


def matching_files(folder: Path, name: str) -> list[Path]:
    """The file of that name, or else all that match it as a pattern."""
    if (folder / name).exists() or not glob.has_magic(name):
        return [folder / name]
    if found := sorted(glob.glob(name, root_dir=folder, recursive=True)):
        return [folder / each for each in found]
    raise FileNotFoundError(errno.ENOENT, "No file matches it", str(folder / name))


def cases_from_records(
    records: Any,
    *,
    source: str,
    columns: Mapping[str, str] | None = None,
    may_name_code: bool = False,
    files: GatheredFiles | None = None,
    folder: Path | None = None,
) -> CaseList:
    """Reads a list that is already parsed. A problem's row is its position, counted from 1."""
    if not isinstance(records, list | tuple):
        raise refusal(source, "The cases must be a list, with one object for each case.")
    collector, headers = Collector(files, may_name_code=may_name_code), Headers(columns, source)
    collector.begin(source, "case", folder=folder)
    _read_records(enumerate(records, 1), headers, collector)
    return _finish(collector, headers)


def _finish(collector: Collector, headers: Headers) -> CaseList:
    if headers.record_keys:
        collector.problems[:0] = headers.unused_mappings(headers.record_keys)
    return collector.finish()


def _read(
    source: IO[bytes] | bytes,
    filename: str,
    headers: Headers,
    sheet: str | None,
    collector: Collector,
    folder: Path | None = None,
) -> None:
    file = _open_file(source, filename, headers, sheet)
    collector.begin(filename, "row" if file.is_table else "line", file.encoding, folder)
    if file.may_be_respelt:
        collector.doubt_spelling()
    if file.is_table:
        read_table(file.rows, headers, collector, file.separator)
    else:
        _read_records(file.rows, headers, collector)


class _OpenFile(NamedTuple):
    is_table: bool
    rows: Iterable[Any]
    """A table's rows, or else records with their lines."""
    encoding: str | None = None
    separator: str | None = None
    may_be_respelt: bool = False


def _open_file(
    source: IO[bytes] | bytes, filename: str, headers: Headers, sheet: str | None
) -> _OpenFile:
    extension = filename.lower().removesuffix(".gz").rpartition(".")[2]
    if extension not in _EXTENSIONS:
        known = ", ".join(f".{known}" for known in _EXTENSIONS)
        raise refusal(filename, f"This kind of file cannot be read. Save it as one of {known}.")
    stream = io.BytesIO(source) if isinstance(source, bytes) else source
    if extension == "xlsx":
        from evaluation.casefiles import workbook

        stream = _unpacked(stream, filename)
        cells = workbook.read_rows(stream.read(), filename, sheet)
        return _OpenFile(True, cells, may_be_respelt=not all(row.is_as_typed for row in cells))
    if sheet is not None:
        raise refusal(filename, "Only an .xlsx workbook has sheets. Leave 'sheet' out.")
    file = TextFile(within_limits(stream, filename), filename)
    if file.starts_with("```"):
        raise refusal(filename, "The cases are inside a code fence. Remove the ``` lines.")
    if extension in _RECORD_READERS:
        return _OpenFile(False, _RECORD_READERS[extension](file), file.encoding)
    rows, separator = delimited.read_rows(file, headers)
    return _OpenFile(True, rows, file.encoding, separator, may_be_respelt=True)


def within_limits(stream: IO[bytes], filename: str) -> IO[bytes]:
    """Gives a text file unpacked, or refuses one that is too large."""
    stream = _unpacked(stream, filename)
    is_json = filename.lower().removesuffix(".gz").endswith(".json")
    try:
        check_lines(stream, any_length=is_json)  # programs write JSON on one line
    except OverLimit as error:
        raise refusal(filename, f"{error} Make it smaller, or split it into files.") from None
    return stream


def _unpacked(packed: IO[bytes], filename: str) -> IO[bytes]:
    if not filename.lower().endswith(".gz"):
        return packed
    unpacked, size = tempfile.TemporaryFile(), packed.seek(0, io.SEEK_END)  # noqa: SIM115
    packed.seek(0)
    try:
        unpack(packed, unpacked, size=size, most_mb=MAX_UNPACKED_MB)
    except OverLimit as error:
        raise refusal(filename, f"{error} Unpack it yourself.") from None
    except NOT_GZIP:
        raise refusal(filename, "This is not a whole gzip file. Download it again.") from None
    return unpacked


def _read_records(
    numbered: Iterable[tuple[int, Any]], headers: Headers, collector: Collector
) -> None:
    paths = list(map(JsonPath, headers.paths))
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
            if key not in _READ_ONLY or headers.is_mapped(key):
                try:
                    columns[key] = headers.resolve(key)
                except CellError as error:
                    refused.add(key)
                    collector.report(row, key, str(error))
        if refused.isdisjoint(record):
            cells = [Cell(key, column, record[key]) for key in record if (column := columns[key])]
            collector.add(row, cells)
    headers.record_keys.update(dict.fromkeys(columns))


def _flattened(
    record: Mapping[str, Any], paths: list[JsonPath], headers: Headers
) -> dict[str, Any]:
    """Puts each mapped path in place of the key that it leads into."""
    flat = {}
    for key, value in record.items():
        inner = [path for path in paths if path.steps[0] == key and path.written not in record]
        if not inner or headers.is_known(key):
            flat[key] = value
        found = {path.written: path.find(record) for path in inner}
        flat |= {name: each for name, each in found.items() if each is not MISSING}
    return flat


def survey(
    source: IO[bytes] | bytes, *, filename: str, headers: Headers, sheet: str | None = None
) -> dict[str, list[Any]]:
    """The first values under each header or key that `headers` does not map already."""
    file = _open_file(source, filename, headers, sheet)
    found: dict[str, list[Any]] = {}
    for name, value in _table(file.rows, headers) if file.is_table else _records(file.rows):
        samples = found.setdefault(name, [])
        if len(samples) < _SAMPLES and not is_blank(value):
            samples.append(value)
    return {name: samples for name, samples in found.items() if not headers.covers(name)}


def _table(rows: Iterable[Row], headers: Headers) -> Iterable[tuple[str, str]]:
    if top := list(islice(rows, HEADER_SEARCH_ROWS)):
        start = locate_header(top, headers)
        names = {at: cell.strip() for at, cell in enumerate(top[start].cells) if cell.strip()}
        yield from ((name, "") for name in names.values())
        for row in top[start + 1 :]:
            amounts = {at: fault.shown for at, fault in row.faults.items() if fault.shown}
            cells = dict(enumerate(row.cells)) | amounts
            yield from ((names[at], cell) for at, cell in cells.items() if at in names)


def _records(numbered: Iterable[tuple[int, Any]]) -> Iterable[tuple[str, Any]]:
    """Reads every record, since a key need be in only one."""
    for _, record in numbered:
        if isinstance(record, dict):
            yield from (item for item in record.items() if item[0] not in _READ_ONLY)
