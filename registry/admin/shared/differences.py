"""Two versions of a case or a workflow, side by side where they differ."""

import json
from typing import Any, NamedTuple

from evaluation.casefiles.columns import PREFIXES
from evaluation.common.jsontext import dumps
from evaluation.common.values import as_text
from registry.admin.shared.diffs import Piece, text_diff

LONGEST_SIDE = 600


class Difference(NamedTuple):
    """One column of a case, as the pieces of its text before and after."""

    column: str
    before: list[Piece]
    after: list[Piece]


def differences(before: dict[str, Any], after: dict[str, Any]) -> list[Difference]:
    """Between two sets of the API's fields, under the names of a case file's columns."""
    old, new = _columns(before), _columns(after)
    found = []
    for column in old | new:
        sides = [side[column] for side in (old, new) if column in side]
        if len(sides) == 1 or json.dumps(sides[0]) != json.dumps(sides[1]):
            # As JSON where the plain texts would look alike, as "7" and 7 do.
            spell = dumps if len(sides) > len(set(map(_spelt, sides))) else _spelt
            pieces = text_diff(*(spell(s[column]) if column in s else "" for s in (old, new)))
            found.append(Difference(column, _side(pieces, "ins"), _side(pieces, "del")))
    for field, prefix in PREFIXES.items():
        keys, others = (list(fields.get(field) or ()) for fields in (before, after))
        if keys != others and sorted(keys) == sorted(others):
            orders = ([Piece("same", ", ".join(each))] for each in (keys, others))
            found.append(Difference(f"order of {prefix}", *orders))
    return found


def _columns(fields: dict[str, Any]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for field, value in fields.items():
        if field in PREFIXES:
            columns |= {f"{PREFIXES[field]}.{key}": item for key, item in (value or {}).items()}
        elif field == "scoringRules":
            columns |= {key: item for key, item in (value or {}).items() if item}
        elif value not in (None, "", [], {}):
            columns[field] = value
    return columns


def _spelt(value: Any) -> str:
    return "\n".join(map(as_text, value)) if value and isinstance(value, list) else as_text(value)


def _side(pieces: list[Piece], other: str) -> list[Piece]:
    side = [Piece(kind, _shortened(text)) for kind, text in pieces if kind != other]
    return side if any(piece.text.strip() for piece in side) else []


def _shortened(text: str) -> str:
    half = LONGEST_SIDE // 2
    return text if len(text) <= LONGEST_SIDE else f"{text[:half]} ⋯ {text[-half:]}"
