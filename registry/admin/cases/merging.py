"""One editor's changes to a case, on top of those that another saved meanwhile."""

from typing import Any

from evaluation.common.values import MISSING
from registry.admin.cases.boxes import same

# Turns answer one another, so two editors' conversations are not mixed.
_WHOLE = ("messages",)


def on_top(opened: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    """Of the form's values. Where both changed one key or one box, mine wins."""
    merged = {}
    for name, value in mine.items():
        sides = (opened[name], value, theirs[name])
        if same(opened[name], value):
            merged[name] = theirs[name]
        elif same(opened[name], theirs[name]) or name in _WHOLE:
            merged[name] = value
        elif any(isinstance(side, dict) for side in sides):
            merged[name] = _keys(*(side or {} for side in sides))
        else:
            merged[name] = _items(*sides) if isinstance(value, list) else value
    return merged


def _keys(opened: dict[str, Any], mine: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    def is_untouched(key: str) -> bool:
        return same(opened[key], mine[key]) if key in opened and key in mine else False

    edits = {key: mine.get(key, MISSING) for key in opened | mine if not is_untouched(key)}
    return {key: value for key, value in (theirs | edits).items() if value is not MISSING}


def _items(opened: list[Any], mine: list[Any], theirs: list[Any]) -> list[Any]:
    kept = [item for item in theirs if _has(mine, item) or not _has(opened, item)]
    return kept + [item for item in mine if not _has([*opened, *theirs], item)]


def _has(items: list[Any], item: Any) -> bool:
    return any(same(each, item) for each in items)
