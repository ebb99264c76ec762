"""A JSON value as the text in a box, and the kind of value that the text stands for."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from evaluation.casefiles.cells import PARSERS, CellError
from evaluation.common.jsontext import dumps
from registry.templatetags.workspace import readable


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
    """With the line ends that a browser's box has, whatever it was given and whatever it sends."""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def same(one: Any, other: Any) -> bool:
    """Stricter than `==`, for which 1, 1.0 and true are equal and keys have no order."""
    return json.dumps(one) == json.dumps(other)


def is_left_blank(kind: str, text: str) -> bool:
    return not text.strip() and (kind not in KINDS or KINDS[kind].needs_text)


def from_box(kind: str, text: str, *, trim: bool) -> Any:
    """Raises CellError."""
    if kind not in KINDS:
        raise CellError("Choose what kind of value it is.")
    if is_left_blank(kind, text):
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
