"""What each case spent, as one field of a report.

Tokens differ from run to run. On the cases' own lines, they would hide the results that changed.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import msgspec

from evaluation.comparison.results import CaseResult
from evaluation.experiments.spending import Source, Spend, packed, unpacked

_SOURCE_KEYS = ("judge", "vendor", "model", "unseen")


def spent_fields(cases: Sequence[CaseResult]) -> dict[str, Any] | None:
    """Gives a text for each case, in the order of their names, or None if nothing is known."""
    models: dict[Source, int] = {}

    @lru_cache(maxsize=256)
    def written(spent: bytes) -> str:
        return ", ".join(map(of_spend, unpacked(spent)))

    def of_spend(spend: Spend) -> str:
        figures = [models.setdefault(spend.source, len(models)), *spend.figures]
        while len(figures) > 4 and not figures[-1]:
            figures.pop()
        return " ".join("?" if figure is None else str(figure) for figure in figures)

    texts = [written(case.spent) for case in sorted(cases, key=lambda case: case.name)]
    named = [dict(zip(_SOURCE_KEYS, source, strict=True)) for source in models]
    has_figures = any(re.search(r"[\d?] \d", text) for text in texts)
    if not (has_figures or any(each["unseen"] for each in named)):
        return None
    return {"models": named, "cases": texts}


def read_spent(fields: Mapping[str, Any] | None) -> Iterator[bytes]:
    """Raises ValueError, KeyError, TypeError or AttributeError for what evalreg did not write."""
    if not fields:
        return
    models = {
        str(n): [each[key] for key in _SOURCE_KEYS] for n, each in enumerate(fields["models"])
    }

    @lru_cache(maxsize=256)
    def read(text: str) -> bytes:
        rows = [
            [*models[model], *(None if figure == "?" else int(figure) for figure in figures)]
            for model, *figures in map(str.split, filter(None, text.split(",")))
        ]
        return packed(msgspec.convert(rows, list[Spend]))

    yield from map(read, fields["cases"])


def add_spent(cases: list[CaseResult], fields: Mapping[str, Any] | None) -> None:
    """Replaces each case in its place, so that a large report is never held twice."""
    if fields and cases:
        places = sorted(range(len(cases)), key=lambda place: cases[place].name)
        for place, spent in zip(places, read_spent(fields), strict=True):
            cases[place] = replace(cases[place], spent=spent)
