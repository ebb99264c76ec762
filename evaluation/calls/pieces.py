"""Cuts calls into pieces that are named by their content, so that each is stored once.

A piece is a call, or a long text or a list of tools that calls refer to as {"$piece": name}.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import msgspec

from evaluation.common.digests import short_digest
from evaluation.common.jsontext import dumps
from providers import ModelCall

LONG = 200
"""A value of this many characters is worth a piece of its own."""

_REFERENCE = "$piece"
_DEFINITIONS = ("tools", "functions", "response_format", "output_config", "format")

Pieces = dict[str, Any]


def pack(calls: Sequence[ModelCall]) -> tuple[list[str], Pieces]:
    """Gives the names of the calls, and every piece that they need."""
    pieces: Pieces = {}

    def named(value: Any) -> str:
        pieces[name := short_digest(value)] = value
        return name

    return [named(_cut(msgspec.to_builtins(call), named)) for call in calls], pieces


def unpack(names: Sequence[str], pieces: Mapping[str, Any]) -> tuple[ModelCall, ...]:
    """Raises KeyError if a piece is missing, and ValueError if a name is not a call's."""
    return tuple(msgspec.convert(_joined(pieces[name], pieces), ModelCall) for name in names)


def shared_pieces(calls: Sequence[ModelCall]) -> list[Any]:
    """The long values in these calls, which others are likely to repeat."""
    names, pieces = pack(calls)
    return [value for name, value in pieces.items() if name not in names]


def unpacked_size(names: Sequence[str], pieces: Mapping[str, Any]) -> int:
    """About how many characters `unpack` would give, which may be far more than it is given."""
    own = {name: len(dumps(value)) for name, value in pieces.items()}
    whole = {name: own[name] + sum(own[n] for n in references(pieces[name])) for name in {*names}}
    return sum(whole[name] for name in names)


def references(piece: Any) -> Iterator[str]:
    """The names of the pieces that a call refers to."""
    if isinstance(piece, dict) and _REFERENCE in piece:
        yield piece[_REFERENCE]
    elif isinstance(piece, dict | list):
        for inner in piece.values() if isinstance(piece, dict) else piece:
            yield from references(inner)


def _cut(value: Any, named: Callable[[Any], str], key: str | None = None) -> Any:
    if isinstance(value, str):
        apart = len(value) >= LONG
    else:
        # Data that looks like a reference is set apart too, since a piece is never searched.
        apart = isinstance(value, dict) and _REFERENCE in value
        apart = apart or (key in _DEFINITIONS and len(dumps(value)) >= LONG)
    if apart:
        return {_REFERENCE: named(value)}
    if isinstance(value, dict):
        return {name: _cut(inner, named, name) for name, inner in value.items()}
    return [_cut(item, named) for item in value] if isinstance(value, list) else value


def _joined(value: Any, pieces: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_joined(item, pieces) for item in value]
    if not isinstance(value, dict):
        return value
    if _REFERENCE in value:
        return pieces[value[_REFERENCE]]
    return {key: _joined(inner, pieces) for key, inner in value.items()}
