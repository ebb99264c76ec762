"""Fields that are typed as rows of boxes, or else as JSON."""

import re
from contextlib import suppress
from typing import Any

from django import forms

from evaluation.casefiles.cells import CellError
from evaluation.common.text import clip
from providers.conversation import ROLES
from registry.admin.cases.boxes import (
    USUAL,
    as_typed,
    from_box,
    is_left_blank,
    kind_choices,
    same,
    to_box,
)
from registry.admin.shared.forms import JsonObject, Mappings, Text

# Every box is a field of the request, and Django refuses a request with over 1,000.
MOST_ROWS = 30

Row = dict[str, str]


class TypedRows(list[Row]):
    """What the boxes hold, as opposed to a stored list."""


class RowsWidget(forms.Textarea):
    """Its rows' boxes are named `field-number-box`. It is itself the box for JSON."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> str | TypedRows:
        if name in data:
            return data[name]
        rows: dict[str, Row] = {}
        for key in data:
            if box := re.fullmatch(rf"{name}-(\w+)-(\w+)", key):
                rows.setdefault(box[1], {})[box[2]] = as_typed(data[key])
        return TypedRows(rows.values())


class Rows(forms.Field):
    """Its value is a stored one, `TypedRows`, or the text of the box for JSON."""

    template: str
    """Of one row."""
    as_json: Text
    additions: list[tuple[str, Row]]
    """The rows that can be added, each with its label."""

    def __init__(self, **options: Any) -> None:
        widget = RowsWidget({"rows": 4, "class": "code", "spellcheck": "false"})
        super().__init__(required=False, widget=widget, **options)

    def write(self, value: Any) -> list[Row]:
        raise NotImplementedError

    def read(self, rows: list[Row]) -> Any:
        raise NotImplementedError

    def shown(self, row: Row) -> dict[str, Any]:
        """What the row's template needs."""
        return {**row, "kinds": kind_choices(USUAL, row.get("kind", ""))}

    def rows_of(self, value: Any) -> TypedRows | None:
        """None if boxes would not give this very value back."""
        if len(value or ()) <= MOST_ROWS:
            with suppress(forms.ValidationError):
                rows = TypedRows(self.write(value) if value else ())
                if same(self.read(rows) or None, value or None):
                    return rows
        return None

    def json_of(self, value: Any) -> str:
        return self.as_json.prepare_value(value) if value else ""

    def prepare_value(self, value: Any) -> str | TypedRows:
        if isinstance(value, str | TypedRows):
            return value
        rows = self.rows_of(value)
        return self.json_of(value) if rows is None else rows

    def clean(self, value: Any) -> Any:
        return (self.as_json.clean(value) if isinstance(value, str) else self.read(value)) or None


class Pairs(Rows):
    """An object, with a row for each key."""

    template = "registry/case/rows/pair.html"
    as_json = JsonObject(required=False)

    def __init__(self, *, add: str, is_input: bool = False, **options: Any) -> None:
        """An input is sent as typed, and a blank box leaves its key out. Elsewhere a stray space
        would only make a check fail, and a blank box would lose one.
        """
        super().__init__(**options)
        self._is_input = is_input
        self.additions = [(add, {"kind": "text"})]

    def write(self, value: dict[str, Any]) -> list[Row]:
        return [
            {"key": re.sub("[\r\n]", "", key), **to_box(item, trim=not self._is_input)}
            for key, item in value.items()
        ]

    def read(self, rows: list[Row]) -> dict[str, Any]:
        value: dict[str, Any] = {}
        for row in rows:
            key, kind, text = row.get("key", "").strip(), row.get("kind", ""), row.get("value", "")
            if is_left_blank(kind, text) and (self._is_input or not key):
                continue
            if not key:
                raise forms.ValidationError(f"The value '{clip(text, 40)}' needs a name.")
            if key in value:
                raise forms.ValidationError(f"'{clip(key)}' is given twice. Keep one.")
            try:
                value[key] = from_box(kind, text, trim=not self._is_input)
            except CellError as error:
                raise forms.ValidationError(f"'{clip(key)}': {error}") from None
        return value


class Turns(Rows):
    """A conversation. A turn that is more than a role and a text is a row of JSON."""

    template = "registry/case/rows/turn.html"
    as_json = Mappings()
    additions = [
        ("Add a user's turn", {"role": "user", "kind": "text"}),
        ("Add an assistant's turn", {"role": "assistant", "kind": "text"}),
    ]

    def shown(self, row: Row) -> dict[str, Any]:
        return {**row, "roles": ROLES}

    def write(self, value: list[Any]) -> list[Row]:
        return list(map(self._row, value))

    def _row(self, turn: Any) -> Row:
        if isinstance(turn, dict) and list(turn) == ["role", "content"] and turn["role"] in ROLES:
            box = to_box(turn["content"], trim=False, kinds=("text", "crlf"))
            if box["kind"] != "json":
                return {"role": turn["role"], **box}
        return to_box(turn, trim=False, kinds=())

    def read(self, rows: list[Row]) -> list[Any]:
        turns = []
        for number, row in enumerate(rows, 1):
            try:
                content = from_box(row.get("kind", ""), row.get("value", ""), trim=False)
            except CellError as error:
                raise forms.ValidationError(f"Turn {number}: {error}") from None
            turns.append({"role": row["role"], "content": content} if "role" in row else content)
        return turns
