"""Finds what an application's code took out of a tool's result and wrote into a later prompt."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from evaluation.common.withheld import withheld

# A shorter text, such as "ok", is likely to be a word of the prompt too.
SHORTEST_SOUGHT = 20

# A key and its value as JSON or Python writes them, even inside another string.
_FIELD = re.compile(
    r"""["'](?P<key>[\w .-]{1,80})\\*["']: ?\\*["']?(?P<value>(?<=")[^"]*|(?<=')[^']*|[-\d.]+)"""
)


class PassedOn:
    """Takes one answer's requests in order. A value that an earlier prompt had is left alone."""

    def __init__(self) -> None:
        self._results: set[str] = set()
        self._earlier: set[str] = set()
        self._fields: set[tuple[str, str]] = set()
        self._texts: set[str] = set()

    def masked(self, request: dict[str, Any], results: Iterable[str]) -> dict[str, Any]:
        """`results` are those that this request's call has."""
        from providers.wire.editing import with_texts

        self._note(results)
        return with_texts(request, lambda _, text: self._masked(text))

    def _note(self, results: Iterable[str]) -> None:
        new = set(results) - self._results
        self._results |= new
        for key, value in (field for result in new for field in _fields_in(result)):
            if not any(value in text for text in self._earlier):
                spellings = {value, json.dumps(value)[1:-1]}
                self._fields |= {(key, _bare(each)) for each in spellings}
                self._texts |= spellings if len(value) >= SHORTEST_SOUGHT else set()

    def _masked(self, text: str) -> str:
        self._earlier.add(text)
        for each in sorted((s for s in self._texts if s in text), key=lambda s: (-len(s), s)):
            text = text.replace(each, withheld(each))
        return _FIELD.sub(self._masked_field, text) if self._fields else text

    def _masked_field(self, match: re.Match[str]) -> str:
        if (match["key"], value := _bare(match["value"])) not in self._fields:
            return match[0]
        return match[0].removesuffix(match["value"]) + withheld(value)


def _bare(value: str) -> str:
    return value.replace("\\", "")


def _fields_in(result: str) -> list[tuple[str, str]]:
    with suppress(ValueError, RecursionError):
        return [*_leaves("", json.loads(result))]
    # Such as a dictionary that Python printed.
    return [("", result), *((each["key"], each["value"]) for each in _FIELD.finditer(result))]


def _leaves(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _leaves(name, inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(key, inner)
    elif value is not None and not isinstance(value, bool):
        yield key, str(value)
