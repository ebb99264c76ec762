"""What a conversion could not keep, and where."""

import textwrap
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from evaluation.casefiles.problems import quote
from evaluation.common.errors import suggest
from evaluation.common.phrases import WIDTH
from evaluation.common.text import printable

_SHAPES: dict[type, str] = {dict: "a mapping of keys", list: "a list", str: "text"}


class Unsupported(Exception):
    """A part of the configuration has no equivalent. The message says why, in sentences."""


class Remarks(dict[str, dict[str, None]]):
    """Each remark once, with the places that it is about."""

    def add(self, remark: str, *places: str) -> None:
        self.setdefault(remark, {}).update(dict.fromkeys(places))

    def text(self, *, most_places: int | None = None) -> str:
        lines = []
        for remark, places in self.items():
            shown = list(places)[:most_places]
            more = f"; and {len(places) - len(shown):,} more" if len(shown) < len(places) else ""
            lines.append(_wrapped("* ", remark))
            if places:
                lines.append(_wrapped("  ", f"In: {'; '.join(shown)}{more}."))
        return "\n".join(lines)


class Losses:
    def __init__(self) -> None:
        self.left_out = Remarks()
        self.differences = Remarks()
        """What is converted, and does not behave quite the same."""

    @contextmanager
    def leaving_out(self, what: str, place: str) -> Iterator[None]:
        """Records `what` as left out if the block meets something unsupported."""
        try:
            yield
        except Unsupported as cause:
            self.left_out.add(f"{what}: {cause}", place)

    def other_keys(self, given: Mapping[str, Any], known: Collection[str], place: str) -> None:
        """Records each unknown key as left out. No value is quoted, since it may be a secret."""
        for key in given:
            if key not in known and given[key] is not None:
                hint = suggest(key, known, cutoff=0.8)
                self.left_out.add(f"The key {quote(key)}: It has no equivalent.{hint}", place)


def shaped(value: Any, kind: type, name: str) -> Any:
    """The value if it is of that kind, or an empty one in place of null."""
    if value is not None and not isinstance(value, kind):
        raise Unsupported(f"{name} must be {_SHAPES[kind]}.")
    return kind() if value is None else value


def _wrapped(mark: str, text: str) -> str:
    return textwrap.fill(
        printable(text), WIDTH, initial_indent=mark, subsequent_indent="  ", break_on_hyphens=False
    )
