"""Fields that are typed as rows of boxes, or else as JSON."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from django import forms

from evaluation.casefiles.cells import PARSERS, CellError
from evaluation.common.jsontext import dumps
from evaluation.common.text import clip
from providers.conversation import ROLES
from registry.admin.shared.forms import JsonObject, Mappings, Text
from registry.templatetags.workspace import readable

# Every box is a field of the request, and Django refuses a request with over 1,000.
MOST_ROWS = 30
Row = dict[str, str]


class Kind(NamedTuple):
    label: str
    read: Callable[[str], Any]
    write: Callable[[Any], str]
    needs_text: bool = True


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


KINDS = {
    "text": Kind("Text", str, str),
    "crlf": Kind("Text, CRLF", lambda text: text.replace("\n", "\r\n"), str),
    "number": Kind("Number", PARSERS["number"], dumps),
    "boolean": Kind("True or false", PARSERS["boolean"], dumps),
    "list": Kind("List of lines", _lines, "\n".join),
    "tools": Kind(
        "Tool names",
        lambda text: [{"name": name} for name in _lines(text)],
        lambda calls: "\n".join(call["name"] for call in calls),
        needs_text=False,
    ),
    "empty": Kind("Empty text", lambda _: "", lambda _: "", needs_text=False),
    "null": Kind("Null", lambda _: None, lambda _: "", needs_text=False),
    "json": Kind(
        "JSON", PARSERS["json"], lambda v: dumps(v) if isinstance(v, str) else readable(v)
    ),
}
USUAL = ("text", "crlf", "number", "boolean", "list", "empty", "null", "json")


def as_typed(text: str) -> str:
    """Gives a text the line ends that it has in a browser's box."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def same(one: Any, other: Any) -> bool:
    """Compares more strictly than `==`, which ignores key order and equates 1, 1.0 and true."""
    return json.dumps(one) == json.dumps(other)


def _is_left_blank(kind: str, text: str) -> bool:
    return not text.strip() and (kind not in KINDS or KINDS[kind].needs_text)


def from_box(kind: str, text: str, *, trim: bool) -> Any:
    """Reads a box's text as a value of this kind, or raises CellError."""
    if kind not in KINDS:
        raise CellError("Choose what kind of value it is.")
    if _is_left_blank(kind, text):
        raise CellError("It has no value. Fill it in, or remove it.")
    if text.strip() and kind in ("empty", "null"):
        raise CellError(f"{KINDS[kind].label} takes no value. Clear it, or choose another kind.")
    return KINDS[kind].read(text.strip() if trim else text)


def to_box(value: Any, *, trim: bool, kinds: tuple[str, ...] = USUAL) -> dict[str, str]:
    """The plainest kind that gives this very value back."""
    for kind in kinds:
        with suppress(CellError, TypeError, KeyError):
            text = as_typed(KINDS[kind].write(value))
            if same(from_box(kind, text, trim=trim), value):
                return {"kind": kind, "value": text}
    return {"kind": "json", "value": KINDS["json"].write(value)}


def kind_choices(kinds: tuple[str, ...], chosen: str) -> list[tuple[str, str]]:
    """CRLF is offered only to keep a text that has it."""
    return [(kind, KINDS[kind].label) for kind in kinds if kind != "crlf" or kind == chosen]


class TypedRows(list[Row]):
    """What the boxes hold, as opposed to a stored list."""


class RowsWidget(forms.Textarea):
    """Reads the boxes named `field-number-box`, and is itself the box for JSON."""

    def value_from_datadict(self, data: Any, files: Any, name: str) -> str | TypedRows:
        if name in data:
            return data[name]
        rows: dict[str, Row] = {}
        for key in data:
            if box := re.fullmatch(rf"{name}-(\w+)-(\w+)", key):
                rows.setdefault(box[1], {})[box[2]] = as_typed(data[key])
        return TypedRows(rows.values())


class Rows(forms.Field):
    """A field whose value is a stored one, `TypedRows`, or the text of the box for JSON."""

    template: str
    """The template of one row."""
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
        """Returns the value as rows, or None if boxes would not give this very value back."""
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
        super().__init__(**options)
        # An input is sent as typed, and a blank box leaves its key out. Elsewhere a stray space
        # would only make a check fail, and a blank box would lose one.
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
            if _is_left_blank(kind, text) and (self._is_input or not key):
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
