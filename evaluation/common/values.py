"""JSON values: finding one, and when two are the same (Python says that `True == 1`)."""

import json
import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from functools import lru_cache
from itertools import groupby
from json.encoder import encode_basestring_ascii
from typing import Any, Literal

from evaluation.common.jsontext import dumps

MISSING: Any = object()

_KINDS = {
    dict: "object",
    list: "array",
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
}
_BRACKETED_INDEX = re.compile(r"\[(-?[0-9]+|\*)\]")
_INDEX = re.compile(r"-?[0-9]{1,9}")
# No combining mark is a word character, but two half-width kana signs decompose into one.
_MANY_MARKS = re.compile(r"(?:[^\w\x00-\u02ff]|[\uff9e\uff9f]){32,}+")


def nfc(text: str) -> str:
    return unicodedata.normalize("NFC", _with_marks_in_order(text, "NFD"))


def nfkc(text: str) -> str:
    return unicodedata.normalize("NFKC", _with_marks_in_order(text, "NFKD"))


def _with_marks_in_order(text: str, form: Literal["NFD", "NFKD"]) -> str:
    """Sorts long runs of combining marks as `normalize` would, whose own sort is quadratic."""

    def in_order(run: re.Match[str]) -> str:
        decomposed = "".join(unicodedata.normalize(form, char) for char in run[0])
        parts = groupby(decomposed, lambda char: unicodedata.combining(char) > 0)
        return "".join("".join(sorted(part, key=unicodedata.combining)) for _, part in parts)

    return text if text.isascii() else _MANY_MARKS.sub(in_order, text)


def canonical(value: Any) -> str:
    """One spelling for all equal values, so that checks and digests agree on what is equal."""
    if isinstance(value, str):
        return encode_basestring_ascii(value if value.isascii() else nfc(value))
    if type(value) is int:
        return str(value)
    if type(value) is bool:
        return "true" if value else "false"
    if isinstance(value, dict):
        return canonical_object(canonical_members(value))
    if isinstance(value, list):
        return "[" + ",".join(map(canonical, value)) + "]"
    if isinstance(value, float) and value.is_integer():
        # int(1e23) is not 10**23.
        return str(int(value if abs(value) < 2**53 else Decimal(repr(value))))
    return "null" if value is None else json.dumps(value)


def canonical_members(value: Mapping[str, Any]) -> list[str]:
    """Spells each member of an object, so that a caller can keep those that never change."""
    return [f"{_canonical_key(key)}:{canonical(child)}" for key, child in value.items()]


def canonical_object(members: list[str]) -> str:
    return "{" + ",".join(sorted(members)) + "}"


_canonical_key = lru_cache(maxsize=256)(canonical)


def kind_of(value: Any) -> str:
    """Returns JSON's name for the value's type."""
    return _KINDS.get(type(value), "null")


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def as_text(value: Any) -> str:
    """Returns a string as it is, and anything else as JSON."""
    return value if isinstance(value, str) else dumps(value)


class JsonPath:
    """A place in a JSON value: `items.0.sku`, `items[0].sku`, `items[-1].sku` or `items[*].sku`."""

    def __init__(self, written: str) -> None:
        self.written = written
        dotted = _BRACKETED_INDEX.sub(r".\1", nfc(written))
        self.steps = (dotted.removeprefix(".") if written.startswith("[") else dotted).split(".")

    @classmethod
    def is_valid(cls, written: str) -> bool:
        steps = cls(written).steps
        return steps.count("*") == written.count("[*]") and all(
            step == step.strip() and step not in ("", "$") and not {"[", "]"} & set(step)
            for step in steps
        )

    def find(self, value: Any) -> Any:
        """Returns what the value holds at this path, or MISSING."""
        return _find(value, self.steps)


def _find(value: Any, steps: list[str]) -> Any:
    if not steps:
        return value
    if isinstance(value, list) and steps[0] == "*":
        each = [_find(item, steps[1:]) for item in value]
        if any(found is MISSING for found in each):
            return MISSING  # or an item that lacks the key would escape the check
        return [inner for found in each for inner in found] if "*" in steps[1:] else each
    if isinstance(value, list) and _INDEX.fullmatch(steps[0]):
        index = int(steps[0])
        return _find(value[index], steps[1:]) if -len(value) <= index < len(value) else MISSING
    if isinstance(value, Mapping):
        # A key may hold dots itself, as the column input.a.b makes the key "a.b".
        for taken in range(1, len(steps) + 1):
            name = ".".join(steps[:taken])
            key = name if name in value else next((k for k in value if nfc(k) == name), None)
            if key is not None and (found := _find(value[key], steps[taken:])) is not MISSING:
                return found
    return MISSING
