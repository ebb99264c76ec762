"""Reads and writes JSON strictly, so that every reader gets the same value from it."""

import json
import math
from typing import Any, NoReturn

from evaluation.common.text import clip

MAX_DEPTH = 64
MAX_INTEGER_DIGITS = 308  # Longer ones overflow a double, which is all that most readers have.

_READABLE = json.JSONEncoder(ensure_ascii=False)
TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep"
TOO_LONG = f"An integer has more than {MAX_INTEGER_DIGITS} digits"


class JsonError(ValueError):
    """The message names the cause and is itself safe to store."""


def loads(text: str) -> Any:
    """Parse JSON, refusing what `json.loads` would silently drop, invent or choke on."""
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        raise JsonError(f"{cause} at line {error.lineno}, column {error.colno}.") from None
    except RecursionError:
        raise JsonError(f"{TOO_DEEP}.") from None
    if text.count("{") + text.count("[") > MAX_DEPTH and deeper_than(MAX_DEPTH, value):
        raise JsonError(f"{TOO_DEEP}.")
    return value


def dumps(value: Any) -> str:
    """JSON on one line, with every script as it is written."""
    return _READABLE.encode(value)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise JsonError(f"The key '{clip(key)}' is repeated.")
            seen.add(key)
    return result


def _integer(literal: str) -> int:
    if len(literal.lstrip("-")) > MAX_INTEGER_DIGITS:
        raise JsonError(f"{TOO_LONG}.")
    return int(literal)


def _float(literal: str) -> float:
    number = float(literal)
    if math.isinf(number):
        raise JsonError(f"The number {clip(literal)} is too large and would become Infinity.")
    return number


def _constant(literal: str) -> NoReturn:
    raise JsonError(f"{literal} is not a JSON number.")


_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=_integer, parse_float=_float, parse_constant=_constant
)


def deeper_than(levels: int, value: Any) -> bool:
    """Walks a level at a time, which costs no function call per value."""
    if not isinstance(value, (dict, list)):
        return False
    level = [value]
    for _ in range(levels):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    return bool(level)
