"""Rows of any format become validated, uniquely named cases."""

import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, overload

from evaluation.casefiles.cells import PARSERS, CellError, retyped
from evaluation.casefiles.columns import (
    CASE_ID,
    EXPECTED_ANSWER,
    EXPECTED_LABEL,
    KEY_ORDER,
    PREFIXES,
    Column,
)
from evaluation.casefiles.edited import mended
from evaluation.casefiles.expected_answers import LABEL, check_for
from evaluation.casefiles.naming import readable_name, suite_name
from evaluation.casefiles.problems import MAX_PROBLEMS, CaseFileError, Problem, quote
from evaluation.cases.attached import GatheredFiles
from evaluation.cases.case import MAX_TASK_TYPE, Case, name_key
from evaluation.common import jsontext
from evaluation.common.errors import InvalidInput
from evaluation.common.jsontext import check_storable
from evaluation.common.sequences import Spool
from evaluation.common.values import is_number

MAX_ALIKE = 10_000
INPUTS = ("inputPayload", "attachments", "messages", "user")
_UNNAMED = "unnamed"


@dataclass(frozen=True)
class CaseEntry:
    """A case with what the registry keeps beside it. None means that the file did not say."""

    case: Case
    task_type: str | None = None
    enabled: bool | None = None
    case_id: str | None = None
    """What to export as `evalregId`. Those that were read are in `CaseList.case_ids`."""


class CaseList(Sequence[CaseEntry]):
    """Each read builds a new entry, so a caller holds only the entries that it keeps."""

    def __init__(self, files: GatheredFiles | None = None) -> None:
        self.files = files or GatheredFiles()
        """Has the bytes of the cases' attachments."""
        self.encoding: str | None = None
        """The code page that the file was read in, or None for Unicode."""
        self.columns: set[tuple[str, str | None]] = set()
        """What the file has columns for, blank or not: each a field, and a key in it or None."""
        self.case_ids: dict[str, str] = {}
        """The `evalregId` of each case that has one, by the case's name."""
        self.may_be_respelt = False
        """Whether a spreadsheet may have read numbers or dates in its cells."""
        self.names: list[str] = []
        self._generated: list[int] = []
        self._spool = Spool()

    def append(self, entry: CaseEntry) -> None:
        self._spool.append((entry.case.as_fields(), entry.task_type, entry.enabled))
        self.names.append(entry.case.name)

    @property
    def is_small(self) -> bool:
        """Whether all its cases can be held in memory at once, in a few megabytes."""
        return len(self) <= 2000 and self._spool.size <= 2 * 2**20

    def give_name(self, index: int, generated: str) -> None:
        self.names[index] = generated
        self._generated.append(index)

    def spell_out_names(self, kept: Container[str]) -> None:
        """Gives the generated names the letters of every script, but for those with these keys."""
        taken = set(map(name_key, self.names)) if self._generated else ()
        for index in (at for at in self._generated if name_key(self.names[at]) not in kept):
            if name_key(name := readable_name(self[index].case)) not in taken:
                self.names[index] = name

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[CaseEntry]:
        return map(self._entry, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> CaseEntry: ...

    @overload
    def __getitem__(self, index: slice) -> list[CaseEntry]: ...

    def __getitem__(self, index: int | slice) -> CaseEntry | list[CaseEntry]:
        if isinstance(index, slice):
            return [self._entry(position) for position in range(len(self))[index]]
        return self._entry(index)

    def _entry(self, index: int) -> CaseEntry:
        fields, task_type, enabled = self._spool[index]
        return CaseEntry(Case.stored(self.names[index], fields, self.files), task_type, enabled)


class Cell(NamedTuple):
    header: str
    column: Column
    value: Any


class Collector:
    """Gathers every row's problems, so that one attempt shows all that must be fixed."""

    def __init__(self, files: GatheredFiles | None = None, *, may_name_code: bool = False) -> None:
        self.problems: list[Problem] = []
        self._may_name_code = may_name_code
        self._source, self._unit = "", "row"
        self._folder: Path | None = None
        self._entries = CaseList(files)
        self._unnamed: dict[str, list[int]] = defaultdict(list)
        self._rows_by_name: dict[str, tuple[str, int]] = {}

    def begin(
        self, source: str, unit: str, encoding: str | None = None, folder: Path | None = None
    ) -> None:
        """Names the file that the following rows are from. Their paths start at `folder`."""
        self.raise_problems()
        self._source, self._unit, self._folder = source, unit, folder
        self._entries.encoding = encoding or self._entries.encoding

    def doubt_spelling(self) -> None:
        self._entries.may_be_respelt = True

    def report(self, row: int | None, column: str | None, message: str) -> None:
        self.problems.append(Problem(row, column, message))
        if len(self.problems) >= MAX_PROBLEMS:
            self.raise_problems()

    def raise_problems(self) -> None:
        if self.problems:
            raise CaseFileError(self._source, self.problems, self._unit)

    def add(self, row: int, cells: list[Cell]) -> None:
        problems_before = len(self.problems)
        is_exported = any(cell.column.field == CASE_ID for cell in cells)
        fields = self._fields(row, cells, is_exported=is_exported)
        if len(self.problems) > problems_before:
            return
        task_type, enabled = fields.pop("taskType", None), fields.pop("enabled", None)
        case_id = fields.pop(CASE_ID, None)
        self._note_columns(cells, fields)
        errors = _registry_errors(task_type, enabled)
        try:
            case = self._case({"name": _UNNAMED, **fields}, cells if is_exported else None)
            case = self._entries.files.take_in(case, self._folder)
        except InvalidInput as error:
            errors |= error.fields
            if not fields.keys() & INPUTS:
                errors["inputPayload"] = ["The case has no input. Fill it in, or remove the case."]
        for field, messages in errors.items():
            for message in messages:
                self.report(row, _header_of(field, cells), message)
        if errors:
            return
        if case_id is not None and "name" in fields:
            self._entries.case_ids[case.name] = str(case_id)
        elif case_id is not None:
            advice = "Give it one, or clear the id to make it a new case."
            self.report(row, CASE_ID, f"A case with an id needs its name too. {advice}")
        if "name" in fields:
            self._claim_name(row, case.name, cells)
        else:
            alike = self._unnamed[suite_name(case)]
            alike.append(len(self._entries))
            if len(alike) > MAX_ALIKE:
                fault = f"Over {MAX_ALIKE:,} cases have this input and no name. Remove the copies."
                raise CaseFileError(self._source, [Problem(row, None, fault)], self._unit)
        self._entries.append(CaseEntry(case, (task_type or "").strip() or None, enabled))

    def finish(self) -> CaseList:
        if not self._entries and not self.problems:
            self.report(None, None, "There are no cases. Add at least one.")
        self.raise_problems()
        self._name_the_unnamed()
        return self._entries

    def _case(self, fields: dict[str, Any], exported: list[Cell] | None) -> Case:
        """Only a row that would be refused is mended, so a valid file means what it says."""
        try:
            return Case.from_fields(fields, may_name_code=self._may_name_code)
        except InvalidInput:
            if exported is None:
                raise
        blank = {cell.column.name for cell in exported if is_blank(cell.value)}
        fields = mended(fields, blank, may_name_code=self._may_name_code)
        return Case.from_fields(fields, may_name_code=self._may_name_code)

    def _fields(self, row: int, cells: list[Cell], *, is_exported: bool) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        merged = {c.column.name for c in cells if c.column.mapped and c.column.kind == "list"}
        cells = _inputs_gathered(cells, merged) if merged else cells
        # Whole objects first, so that single keys are added to them.
        for header, column, raw in sorted(cells, key=lambda cell: cell.column.key is not None):
            if is_blank(raw):
                continue
            try:
                merges = bool(merged) and column.name in merged
                value = _parse_edited(column, raw) if is_exported else _parse(column, raw)
                _store(fields, column, value, merges=merges)
            except CellError as error:
                message = str(error)
                if column.name == "reference" and not column.mapped:
                    message += " If it is the file's own, map it to reference.answer or ignore."
                self.report(row, header, message)
        answers = [c.column for c in cells if c.column.adds_check and not is_blank(c.value)]
        if answers and not self.problems and isinstance(checks := fields.get("checks", []), list):
            is_label = answers[0].adds_check == EXPECTED_LABEL
            check = LABEL if is_label else check_for(fields["reference"]["answer"])
            fields["checks"] = [*checks, check]
        if isinstance(order := fields.pop(KEY_ORDER, None), list):
            _put_in_order(fields, order)
        return fields

    def _note_columns(self, cells: list[Cell], fields: dict[str, Any]) -> None:
        columns = self._entries.columns
        for _, column, _ in cells:
            if column.name == "scoringRules" and self._unit == "row":
                # In a table, the critical rules have columns of their own.
                rules = fields.get("scoringRules")
                keys = ("matchMode", "strictJson", *(rules if isinstance(rules, dict) else ()))
                columns.update((column.field, key) for key in keys)
            else:
                columns.add((column.field, column.key))
            if column.adds_check:
                columns.add((EXPECTED_ANSWER, None))

    def _claim_name(self, row: int, name: str, cells: list[Cell]) -> None:
        key = name_key(name)
        if key in self._rows_by_name:
            source, first = self._rows_by_name[key]
            place = f"{self._unit} {first}"
            if source != self._source:
                place += f" of {source}"
            self.report(
                row,
                _header_of("name", cells),
                f"{quote(name)} is also the name in {place}. "
                "Rename one; names must differ by more than letter case.",
            )
        self._rows_by_name.setdefault(key, (self._source, row))

    def _name_the_unnamed(self) -> None:
        """Repeats are numbered in order of content, so that sorting the rows renames nothing."""
        for stem, indexes in self._unnamed.items():
            if len(indexes) > 1:
                indexes.sort(key=lambda index: _content(self._entries[index]))
            names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
            free = (name for name in names if name_key(name) not in self._rows_by_name)
            for index, name in zip(indexes, free, strict=False):
                self._entries.give_name(index, name)


def _inputs_gathered(cells: list[Cell], merged: set[str]) -> list[Cell]:
    """Each column of an input's list is one item, so that an option keeps its place."""
    for name in merged:
        parts = [c for c in cells if c.column.name == name and c.column.field == "inputPayload"]
        if len(parts) > 1:
            items = [part.value for part in parts]
            while items and is_blank(items[-1]):
                items.pop()
            whole = parts[0]._replace(value=items or None)
            cells = [
                whole if c is parts[0] else c for c in cells if c is parts[0] or c not in parts
            ]
    return cells


def _put_in_order(fields: dict[str, Any], columns: list[Any]) -> None:
    """The keys that `columns` names come first. A name whose cell is blank is passed over."""
    for field, prefix in PREFIXES.items():
        if isinstance(whole := fields.get(field), dict):
            keys = {f"{prefix}.{key}": key for key in whole}
            first = (keys[name] for name in map(str, columns) if name in keys)
            fields[field] = dict.fromkeys(first) | whole


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _parse_edited(column: Column, raw: Any) -> Any:
    """An export's column has the type of what it held, so a cell may be given another."""
    try:
        return _parse(column, raw)
    except CellError as error:
        if column.key is None or column.field not in PREFIXES or column.kind == "list":
            raise
        text = raw if column.field == "inputPayload" else raw.strip()
        if (value := retyped(text, column.kind)) is not None:
            return value
        if column.name == "reference.answer" and text[0] not in '{["':
            return text  # Its check reads a number from text, or the case is refused.
        raise CellError(f"{error} If it is text, put it in double quotes.") from None


def _parse(column: Column, raw: Any) -> Any:
    if not isinstance(raw, str):
        is_numbered = column.key is None and column.kind == "text" and type(raw) is int
        value = str(raw) if is_numbered else raw
    elif column.separator:
        value = [item.strip() for item in raw.split(column.separator) if item.strip()]
    elif column.field == "reference" and column.kind == "number" and raw.strip().endswith("%"):
        value = raw.strip()  # To `finalAnswer`, 20% is 20, where a spreadsheet holds 0.2.
    else:
        # An input reaches the model as typed. In a check, a stray space would only make it fail.
        value = PARSERS[column.kind](raw if column.field == "inputPayload" else raw.strip())
    if column.kind != "list":
        return value
    if column.field == "tags" and isinstance(raw, str) and not raw.lstrip().startswith("["):
        value = [tag.strip() for each in value for tag in re.split("[,;|]", each) if tag.strip()]
    items = [value] if is_number(value) else value
    if column.field in PREFIXES or not isinstance(items, list):
        return items
    return [str(item) if is_number(item) else item for item in items]


def _store(fields: dict[str, Any], column: Column, value: Any, *, merges: bool) -> None:
    target, key = fields, column.field
    if column.key is not None:
        whole = fields.get(column.field, {})
        if not isinstance(whole, dict):
            raise CellError(f"It belongs in {column.field}, which must be a JSON object.")
        target = fields[column.field] = dict(whole)  # the original may be the caller's
        key = column.key
    if merges and isinstance(target.get(key), list) and isinstance(value, list):
        value = [*target[key], *value]
    elif key in target:
        raise CellError(f"{quote(column.name)} is given twice. Keep one.")
    target[key] = value


def _registry_errors(task_type: Any, enabled: Any) -> dict[str, list[str]]:
    errors = {}
    if task_type is not None:
        if not isinstance(task_type, str) or len(task_type.strip()) > MAX_TASK_TYPE:
            errors["taskType"] = [f"Must be text of at most {MAX_TASK_TYPE} characters."]
        else:
            try:
                check_storable(task_type)
            except jsontext.JsonError as error:
                errors["taskType"] = [str(error)]
    if enabled is not None and not isinstance(enabled, bool):
        errors["enabled"] = ["Must be true or false."]
    return errors


def _header_of(field: str, cells: Iterable[Cell]) -> str:
    """The header behind a field that failed validation, as the file spells it."""
    owners = [cell for cell in cells if cell.column.field == field]
    owners = [cell for cell in owners if not is_blank(cell.value)] or owners[:1]
    return ", ".join(cell.header for cell in owners) or field


def _content(entry: CaseEntry) -> tuple[str, ...]:
    case = entry.case
    return case.input_digest, case.checks_digest, entry.task_type or "", str(entry.enabled)
