"""Refuses values that a database would reject or change."""

import json
import math
from typing import Any, NoReturn

from evaluation.common.jsontext import (
    MAX_DEPTH,
    MAX_INTEGER_DIGITS,
    TOO_DEEP,
    TOO_LONG,
    JsonError,
)
from evaluation.common.text import UNSTORABLE, clip

_INTEGER_LIMIT = 10**MAX_INTEGER_DIGITS


def check_storable(value: Any) -> None:
    """Refuse a value that would not come back from a database as the same JSON."""
    _check(value, [])


def _check(value: Any, path: list[str | int]) -> None:
    if isinstance(value, str):
        if fault := _text_fault(value):
            _refuse(f"Text contains {fault}", path)
    elif isinstance(value, (dict, list)):
        if len(path) >= MAX_DEPTH:
            _refuse(TOO_DEEP, path)
        if isinstance(value, dict):
            _check_keys(value, path)
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            path.append(step)
            _check(child, path)
            path.pop()
    elif isinstance(value, int):
        if abs(value) >= _INTEGER_LIMIT:
            _refuse(TOO_LONG, path)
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
