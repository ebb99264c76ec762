"""Where inside an object or a list an answer differs from what a check expects."""

from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import Any

from evaluation.checks import CheckResult, ExpectedField
from evaluation.checks.simple import Equals
from evaluation.common.jsontext import dumps
from evaluation.common.text import clip
from evaluation.common.values import MISSING, Path, canonical, nfc

MOST_NAMED = 5
QUOTE_LENGTH = 80


def mismatches(check: CheckResult, parsed_output: dict[str, Any] | None) -> list[str]:
    """A sentence for each path that differs. Empty unless the check compared nested values."""
    if check.passed or check.negate or check.type not in (ExpectedField.type, Equals.type):
        return []
    place, actual = check.target, check.actual
    if check.type == Equals.type:
        place = check.path or ""
        if parsed_output is not None:  # the check's result keeps only the start of a long value
            actual = Path(place).find(parsed_output) if place else parsed_output
    if not _alike(check.expected, actual):
        return []
    found = _differences(check.expected, actual, place)
    named = list(islice(found, MOST_NAMED))
    rest = sum(1 for _ in found)
    return named + [f"And {rest:,} more."] * bool(rest)


def _alike(expected: Any, actual: Any) -> bool:
    return any(isinstance(expected, kind) and isinstance(actual, kind) for kind in (dict, list))


def _differences(expected: Any, actual: Any, path: str) -> Iterator[str]:
    if not _alike(expected, actual):
        if actual is MISSING:
            yield f"{path} is missing, and should be {_quoted(expected)}."
        elif expected is MISSING:
            yield f"{path} is {_quoted(actual)}, and should not be there."
        elif canonical(expected) != canonical(actual):
            yield f"{path} is {_quoted(actual)}, not {_quoted(expected)}."
    elif isinstance(expected, list):
        for index, items in enumerate(zip_longest(expected, actual, fillvalue=MISSING)):
            yield from _differences(items[0], items[1], f"{path}[{index}]")
    else:
        wanted, given = ({nfc(key): v for key, v in side.items()} for side in (expected, actual))
        for key in wanted | given:
            deeper = f"{path}.{clip(key, QUOTE_LENGTH)}" if path else clip(key, QUOTE_LENGTH)
            yield from _differences(wanted.get(key, MISSING), given.get(key, MISSING), deeper)


def _quoted(value: Any) -> str:
    return clip(dumps(value), QUOTE_LENGTH)
