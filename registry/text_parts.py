"""Cuts a long text into the parts that other rows are likely to repeat.

A prompt repeats its case's input and its prompt version's text, and a new revision repeats the
input of the last one. The parts always join up to the same text, so a poor cut only costs space.
"""

import heapq
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from evaluation.common.jsontext import dumps
from evaluation.common.values import as_text

LARGE = 1000
"""A text of this many characters is worth cutting up."""
# A reference to a shorter part would take as much room as the part.
SHORTEST_SHARED = 100
# A value with more large strings is kept as one part, so that a row needs few references.
MOST_STRINGS = 8
# A short value that occurs more often is probably a word of the prompt, not a filled placeholder.
MOST_OCCURRENCES = 5
MOST_VALUES_SOUGHT = 100


class Part(NamedTuple):
    text: str
    escaped: bool = False
    """Whether it stands in the whole as the inside of a JSON string."""
    shared: bool = False
    """Whether it is worth storing apart."""


def escape(text: str) -> str:
    return dumps(text)[1:-1]


def split(text: str, input_payload: Any) -> list[Part]:
    """Cuts at the edges of the input's values, and marks the longest parts as shared."""
    pieces = [text] if input_payload is None else _cut_at_values(text, input_payload)
    parts = [Part(piece) if isinstance(piece, str) else piece for piece in pieces]
    kept = sum(len(part.text) for part in parts if not part.shared)
    for index, part in sorted(enumerate(parts), key=lambda each: -len(each[1].text)):
        if kept >= LARGE and not part.shared and len(part.text) >= SHORTEST_SHARED:
            parts[index] = part._replace(shared=True)
            kept -= len(part.text)
    return parts


def split_at(text: str, values: Iterable[Any]) -> list[Part]:
    """Cuts JSON text at the edges of these values of it, and marks them as shared."""
    parts = [
        Part(v, True, True) if isinstance(v, str) else Part(dumps(v), False, True) for v in values
    ]
    pieces: Sequence[str | Part] = [text]
    for part in sorted(parts, key=lambda each: -len(each.text)):
        pieces = _cut(pieces, escape(part.text) if part.escaped else part.text, [part])
    return [Part(piece) if isinstance(piece, str) else piece for piece in pieces]


def _cut_at_values(text: str, input_payload: Any) -> Sequence[str | Part]:
    """Seeks the longest values first, because a short one may also occur inside a long one."""
    indented = json.dumps(input_payload, indent=2, ensure_ascii=False)
    if indented in text:
        return _cut([text], indented, _parts_of(indented, input_payload))
    pieces: Sequence[str | Part] = [text]
    order = itertools.count()
    sought = [(0, next(order), as_text(input_payload), input_payload)]
    for _ in range(MOST_VALUES_SOUGHT):
        if not sought:
            break
        *_, shown, value = heapq.heappop(sought)
        count = sum(piece.count(shown) for piece in pieces if isinstance(piece, str))
        if count and (count <= MOST_OCCURRENCES or len(shown) >= SHORTEST_SHARED):
            pieces = _cut(pieces, shown, _parts_of(shown, value))
            continue
        for child in _children(value):
            if child_text := as_text(child):
                heapq.heappush(sought, (-len(child_text), next(order), child_text, child))
    return pieces


def _parts_of(shown: str, value: Any) -> list[Part]:
    """The parts of one value. Inside JSON, its large strings are the ones stored for the case."""
    pieces: Sequence[str | Part] = [shown]
    strings = [] if isinstance(value, str) else list(_large_strings(value))
    if len(strings) <= MOST_STRINGS:
        for string in sorted(strings, key=len, reverse=True):
            pieces = _cut(pieces, escape(string), [Part(string, escaped=True, shared=True)])
    return [Part(piece) if isinstance(piece, str) else piece for piece in pieces]


def _cut(pieces: Sequence[str | Part], found: str, parts: list[Part]) -> list[str | Part]:
    """Puts `parts` wherever `found` stands in a piece that is not yet a Part."""
    result: list[str | Part] = []
    for piece in pieces:
        if isinstance(piece, Part):
            result.append(piece)
            continue
        first, *others = piece.split(found)
        result.append(first)
        for other in others:
            result += [*parts, other]
    return [piece for piece in result if piece]


def _large_strings(value: Any) -> Iterator[str]:
    if isinstance(value, str) and len(value) >= LARGE:
        yield value
    for child in _children(value):
        yield from _large_strings(child)


def _children(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []
