"""JSON that means one thing, and that a database gives back unchanged."""

import json
import math
from typing import Any, NoReturn

from evaluation.common.text import UNSTORABLE, clip

MAX_DEPTH = 64
MAX_INTEGER_DIGITS = 308  # Longer ones overflow a double, which is all that most readers have.
_INTEGER_LIMIT = 10**MAX_INTEGER_DIGITS

_READABLE = json.JSONEncoder(ensure_ascii=False)
_TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep"
_TOO_LONG = f"An integer has more than {MAX_INTEGER_DIGITS} digits"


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
        raise JsonError(f"{_TOO_DEEP}.") from None
    if text.count("{") + text.count("[") > MAX_DEPTH and deeper_than(MAX_DEPTH, value):
        raise JsonError(f"{_TOO_DEEP}.")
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
        raise JsonError(f"{_TOO_LONG}.")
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


def check_storable(value: Any) -> None:
    """Refuse a value that would not come back from a database as the same JSON."""
    _check(value, [])


def _check(value: Any, path: list[str | int]) -> None:
    if isinstance(value, str):
        if fault := _text_fault(value):
            _refuse(f"Text contains {fault}", path)
    elif isinstance(value, (dict, list)):
        if len(path) >= MAX_DEPTH:
            _refuse(_TOO_DEEP, path)
        if isinstance(value, dict):
            _check_keys(value, path)
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            path.append(step)
            _check(child, path)
            path.pop()
    elif isinstance(value, int):
        if abs(value) >= _INTEGER_LIMIT:
            _refuse(_TOO_LONG, path)
    elif isinstance(value, float):
        if not math.isfinite(value):
            _refuse(f"{json.dumps(value)} is not a JSON number", path)
    elif value is not None:
        _refuse(f"A value of type {type(value).__name__} is not JSON", path)


def _check_keys(value: dict[Any, Any], path: list[str | int]) -> None:
    for key in value:
        if not isinstance(key, str):
            _refuse(f"The key {clip(repr(key))} is not a string", path)
        if fault := _text_fault(key):
            _refuse(f"A key contains {fault}", [*path, key])


def _text_fault(text: str) -> str | None:
    if "\x00" in text:
        return "a NUL character"
    if not text.isascii() and UNSTORABLE.search(text):
        return "a lone surrogate"
    return None


def _refuse(cause: str, path: list[str | int]) -> NoReturn:
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    raise JsonError(f"{cause} at '{clip(where.removeprefix('.'))}'." if path else f"{cause}.")
