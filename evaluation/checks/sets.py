"""The `set` check: two lists, in any order."""

from collections.abc import Iterator
from typing import Annotated, Any

from evaluation.checks.base import ParsedAnswer
from evaluation.checks.custom import CustomCheck, ReferringSpec
from evaluation.checks.result import Labels
from evaluation.common.jsontext import dumps
from evaluation.common.specs import about
from evaluation.common.text import clip
from evaluation.common.values import MISSING, canonical, nfc

_WORDING = {"exact": "have exactly", "includes": "include", "within": "have nothing but"}


class Set(CustomCheck):
    type = "set"
    kinds = ("array",)

    class Spec(ReferringSpec, frozen=True):
        """The subject has the listed items, in any order."""

        value: Annotated[
            list[Any], about("The items.", advice="In a table, end the column's name with :list.")
        ] = []
        match: Annotated[
            str,
            about(
                "`includes` allows other items too, and `within` allows some to be missing.",
                choices=list(_WORDING),
            ),
        ] = "exact"

        def value_faults(self) -> Iterator[str]:
            if not self.value and self.match == "includes":
                yield "Every list includes an empty one, so this cannot fail. List an item."

    def prepare(self) -> None:
        self._match, self._wanted = self.spec.match, _items(self.value)
        if not self.negate and self._match != "within":  # its list allows, and expects nothing
            self.labels = _labels(self._wanted)

    @classmethod
    def from_reference(cls, spec: Spec, value: Any) -> Any:
        """A table has no cell for an empty list, and holds one label as text."""
        if value is MISSING and spec.match == "exact" and not spec.negate:
            return []
        is_label = isinstance(value, str | int) and not str(value).startswith("[")
        return [value] if is_label and "\n" not in str(value) else value

    def claim(self) -> str:
        return f"{_WORDING[self._match]} {dumps(self.value)}"

    def meaning(self) -> str:
        return canonical([self._match, sorted(self._wanted)])

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.json

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        given = _items(subject)
        faults = {
            "It lacks": self._wanted - given if self._match != "within" else (),
            "It also has": given - self._wanted if self._match != "includes" else (),
        }
        said = [
            f"{how} {clip(', '.join(sorted(each)), 200)}." for how, each in faults.items() if each
        ]
        return not said, " ".join(said) or None

    def labels_of(self, subject: Any) -> Labels:
        return self.labels or (), _labels(_items(subject))


def _items(values: list[Any]) -> set[str]:
    """Items are compared as text, so that an id from a table equals the number in an answer."""
    return {nfc(value) if isinstance(value, str) else canonical(value) for value in values}


def _labels(items: set[str]) -> tuple[str, ...]:
    return tuple(sorted(map(clip, items)))
