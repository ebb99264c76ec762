"""The types that a column can have, and how a cell's text becomes a value of each."""

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from evaluation.casefiles.problems import quote
from evaluation.common import jsontext

_NUMBER = re.compile(r"([-+]?)(?=\.?[0-9])0*([1-9][0-9]*)?(\.[0-9]*)?([eE][-+]?[0-9]+)?")
# With three digits after it, the comma could as well be grouping thousands.
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,([0-9]{1,2}|[0-9]{4,})")
# pandas writes a list in this way, and an array in the same way with no commas.
_PYTHON_ITEM = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|-?\d++(?:\.\d++)?"""
_PYTHON_LIST = re.compile(rf"\[\s*+(?:(?:{_PYTHON_ITEM})(?:,\s*+|\s++|(?=\])))++\]")
_BOOLEANS = {
    **dict.fromkeys(("true", "yes", "y", "on", "1"), True),
    **dict.fromkeys(("false", "no", "n", "off", "0"), False),
}

_SEPARATED = re.compile(r"[^\s;|]\s*[;|]\s*[^\s;|]")


class CellError(ValueError):
    """A header or a cell cannot be read; the caller knows where it is."""


def _number(text: str) -> Any:
    text = text.strip()
    match = _NUMBER.fullmatch(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    if not match:
        raise CellError(
            f"{quote(text)} is not a plain number. Write it like 1234.5, with no unit and "
            "no thousands separator."
        )
    sign, whole, fraction, exponent = match.groups("")
    try:
        return jsontext.loads(f"{sign.strip('+')}{whole or 0}{fraction.rstrip('.')}{exponent}")
    except jsontext.JsonError:
        raise CellError(f"{quote(text)} is too large for a number. Make the column text.") from None


def _boolean(text: str) -> bool:
    try:
        return _BOOLEANS[text.strip().lower()]
    except KeyError:
        raise CellError(f"{quote(text)} is neither true nor false. Write one of those.") from None


def _json(text: str) -> Any:
    try:
        return jsontext.loads(text.strip())
    except jsontext.JsonError as error:
        raise CellError(
            f"{quote(text)} is not valid JSON: {str(error).rstrip('.')}. "
            'JSON text needs straight double quotes, as in {"key": "text"}.'
        ) from None


def _list(text: str) -> Any:
    if not text.lstrip().startswith("["):
        return [line.strip() for line in text.split("\n") if line.strip()]
    try:
        return jsontext.loads(text.strip())
    except jsontext.JsonError:
        if _PYTHON_LIST.fullmatch(text.strip()):
            with suppress(ValueError, SyntaxError):
                return [ast.literal_eval(item) for item in re.findall(_PYTHON_ITEM, text)]
        # Read as one phrase, a mistyped list of forbidden claims would pass every answer.
        raise CellError(
            f"{quote(text)} begins like a JSON list but is not one. Write it like "
            '["one", "[two]"], or put one item on each line of the cell.'
        ) from None


def _quoted(text: str) -> str:
    """Returns the text as it is, unless the whole cell is a JSON string."""
    if text.lstrip().startswith('"'):
        with suppress(jsontext.JsonError):
            return str(jsontext.loads(text.strip()))
    return text


PARSERS: dict[str, Callable[[str], Any]] = {
    "text": str,
    "quoted": _quoted,
    "number": _number,
    "boolean": _boolean,
    "list": _list,
    "json": _json,
}


def is_joined(*lists: Sequence[str] | None) -> bool:
    """Whether any of the lists is one item that looks like several, such as `refund; credit`."""
    return any(items and len(items) == 1 and _SEPARATED.search(items[0]) for items in lists)
