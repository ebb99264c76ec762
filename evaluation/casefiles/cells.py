"""The types that a column can have, and how a cell's text becomes a value of each."""

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from decimal import Decimal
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

# As a spreadsheet shows money and percentages. Brackets make an amount negative.
_AMOUNT = re.compile(
    r"(?P<open>\()?(?P<sign>-?)\s?(?P<before>[$€£¥₹]?)\s?(?P<late_sign>-?)"
    r"(?P<digits>[0-9][0-9.,]{0,40})\s?(?P<after>[$€£%]?)(?(open)\))"
)
_COMMA_GROUPS = re.compile(r"[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
_POINT_GROUPS = re.compile(r"[1-9][0-9]{0,2}(\.[0-9]{3})+(,[0-9]+)?")

_SEPARATED = re.compile(r"[^\s;|]\s*[;|]\s*[^\s;|]")


class CellError(ValueError):
    """A header or a cell cannot be read; the caller knows where it is."""


def _number(text: str) -> Any:
    text = text.strip()
    match = _NUMBER.fullmatch(_with_a_point(text)) or _NUMBER.fullmatch(_amount(text))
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


def _with_a_point(text: str) -> str:
    return text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text


def _amount(text: str) -> str:
    """The number that a spreadsheet holds where it shows `$1,200.50` or `20%`, or else ""."""
    found = _AMOUNT.fullmatch(text)
    if not found or bool(found["before"]) == bool(found["after"]):
        return ""
    digits = found["digits"]
    if _COMMA_GROUPS.fullmatch(digits) and ("." in digits or found["before"] not in ("", "€")):
        digits = digits.replace(",", "")
    elif _POINT_GROUPS.fullmatch(digits):
        digits = digits.replace(".", "").replace(",", ".") if "," in digits else ""
    if not _NUMBER.fullmatch(digits := _with_a_point(digits)):
        return ""
    number = Decimal(digits).scaleb(-2 if found["after"] == "%" else 0).normalize()
    return f"{'-' if any(found.group('open', 'sign', 'late_sign')) else ''}{number:f}"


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


def retyped(text: str, kind: str) -> Any:
    """Reads a cell of an export that is not of its column's type, which its author never chose.

    Returns None where it may as well be a slip, as `1,234` and `{"a": 1` may.
    """
    bare = text.strip()
    if kind == "json" and bare.lower() in ("true", "false"):
        return _boolean(bare)
    if bare[0].isalpha() and bare.lower() not in ("nan", "inf"):  # as pandas writes no number
        return text
    return quoted if (quoted := _quoted(text)) != text else None


def is_joined(*lists: Sequence[str] | None) -> bool:
    """Whether any of the lists is one item that looks like several, such as `refund; credit`."""
    return any(items and len(items) == 1 and _SEPARATED.search(items[0]) for items in lists)
