"""JSON that means one thing and that every database can store."""

import hashlib
import json
import math
import re
from typing import Any, NoReturn

MAX_DEPTH = 64
MAX_INTEGER_DIGITS = 308  # Longer ones overflow a double, which is all that most readers have.

_INTEGER_LIMIT = 10**MAX_INTEGER_DIGITS
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_READABLE = json.JSONEncoder(ensure_ascii=False)
_COMPACT = json.JSONEncoder(separators=(",", ":"))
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
    if deeper_than(MAX_DEPTH, value):
        raise JsonError(f"{_TOO_DEEP}.")
    return value


def dumps(value: Any) -> str:
    """JSON on one line, with every script as it is written."""
    return _READABLE.encode(value)


def check_storable(value: Any) -> None:
    """Refuse a value that would not come back from a database as the same JSON."""
    _check(value, [])


def clean_text(text: str) -> str:
    """Replace NUL, which PostgreSQL refuses, and lone surrogates, which UTF-8 cannot encode."""
    return _UNSTORABLE.sub("\ufffd", text)


def clip(text: str, limit: int = 80) -> str:
    """Someone else's text, made short and safe enough to quote in a message."""
    return clean_text(text if len(text) <= limit else text[: limit - 1] + "…")


def printable(text: str) -> str:
    """Spells out line ends and control characters, so that text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def digest(value: Any) -> str:
    """SHA-256 of the value as compact JSON. Key order counts."""
    return hashlib.sha256(_COMPACT.encode(value).encode()).hexdigest()


def short_digest(value: Any) -> str:
    """The length that reports, answers files and the tables hold."""
    return digest(value)[:16]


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
    level = [value] if isinstance(value, (dict, list)) else []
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
    if not text.isascii() and _UNSTORABLE.search(text):
        return "a lone surrogate"
    return None


def _refuse(cause: str, path: list[str | int]) -> NoReturn:
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    raise JsonError(f"{cause} at '{clip(where.removeprefix('.'))}'." if path else f"{cause}.")
