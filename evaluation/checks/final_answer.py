"""The `finalAnswer` check: the answer and its reference are read alike, and then compared."""

from collections.abc import Container, Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any

import msgspec
import regex

from evaluation.checks import patterns
from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck, ReferringSpec
from evaluation.checks.extraction import KINDS, final_answer, only_answer, reference_answer
from evaluation.checks.limits import time_left, time_limit
from evaluation.checks.quantities import Group, same
from evaluation.checks.result import Labels
from evaluation.checks.statements import Taken, Unclear
from evaluation.common.specs import about
from evaluation.common.text import clip
from evaluation.common.values import as_text, canonical, nfc

_QUESTION_READ = 5000


def _pattern_rule(pattern: str) -> Iterator[str]:
    if fault := patterns.fault(pattern):
        yield fault


class FinalAnswer(CustomCheck):
    type = "finalAnswer"
    wording = "give"
    kinds = ("string", "number", "boolean")

    class Spec(ReferringSpec, frozen=True, kw_only=True):
        """The subject ends on the right number, option or label."""

        value: Annotated[Any, about("The right answer, or a list of right answers.")] = None
        kind: Annotated[str, about("How the answer is read.", choices=KINDS)] = msgspec.field(
            name="as"
        )
        pattern: Annotated[
            str | None,
            about("A regular expression whose last match is the answer.", rule=_pattern_rule),
        ] = None
        tolerance: Annotated[
            float | None, about("The largest difference that passes, with `as: number`.", ge=0)
        ] = None

        def conflicts(self, faulty: Container[str]) -> Iterator[tuple[str, str]]:
            if self.tolerance is not None and self.kind != "number":
                yield "tolerance", "It goes with `as: number`."

        def value_faults(self) -> Iterator[str]:
            values = _listed(self.value)
            if not values or not all(isinstance(value, str | int | float) for value in values):
                yield "Must be the right answer, or a list of right answers."
                return
            for value in values:
                try:
                    _reference(_spelt(value), self.kind, self.pattern)
                except Unclear as cause:
                    yield f"'{clip(_spelt(value))}' is read as a {self.kind}, but {cause}"

    def prepare(self) -> None:
        self._kind, self._pattern = self.spec.kind, self.spec.pattern
        self._tolerance = Fraction(str(self.spec.tolerance or 0))
        self._accepted = [
            _reference(_spelt(value), self._kind, self._pattern) for value in _listed(self.value)
        ]
        self.value = [each.shown for each in self._accepted]
        if self._kind != "number" and not self.negate:
            self.labels = (clip(self._accepted[0].shown),)

    def claim(self) -> str:
        claim = f"{self.wording} {' or '.join(self.value)}"
        return f"{claim} ± {self.spec.tolerance}" if self._tolerance else claim

    def meaning(self) -> str:
        accepted = sorted(each.key for each in self._accepted)
        return canonical([self._kind, accepted, self._pattern, str(self._tolerance)])

    def subject(self, answer: ParsedAnswer) -> Taken:
        text = _spelt(super().subject(answer))
        try:
            if self._pattern:
                taken = only_answer(_captured(self._pattern, text), self._kind)
            else:
                asked = "\n".join(_texts([answer.input_payload, *answer.messages[-1:]]))
                taken = final_answer(text, self._kind, asked[-_QUESTION_READ:])
        except Unclear as cause:
            raise Unfit(str(cause)) from None
        if self._kind == "number" and not self._is_comparable(taken):
            raise Unfit(f"its final answer is not one value: {clip(taken.shown)}.", taken.shown)
        return taken

    def _is_comparable(self, taken: Taken) -> bool:
        """A list, a bound or an unread formula fails even a negated check that expects a number."""
        if isinstance(taken.value, str):
            return bool(self._match(taken))
        expects_group = any(isinstance(each.value, Group) for each in self._accepted)
        return expects_group or not isinstance(taken.value, Group)

    def whole(self, answer: ParsedAnswer) -> Any:
        """An object with one value needs no path."""
        with suppress(Unfit):
            if answer.text.startswith(("{", "`")) and len(answer.fields) == 1:
                return next(iter(answer.fields.values()))
        if answer.output is not None:
            raise Unfit("it is a JSON object. Name the field with the answer in `path`.")
        return answer.text

    def shown(self, subject: Taken) -> str:
        return subject.shown

    def holds(self, subject: Taken, answer: ParsedAnswer) -> tuple[bool, str | None]:
        return bool(self._match(subject)), f"Its final answer is {clip(subject.shown)}."

    def labels_of(self, subject: Taken) -> Labels:
        if match := self._match(subject):
            return (clip(match.shown),), (clip(match.shown),)
        return self.labels or (), (clip(subject.shown),)

    def _match(self, taken: Taken) -> Taken | None:
        def agrees(right: Taken) -> bool:
            if self._kind == "text":
                return right.key in (taken.key, taken.value)
            if isinstance(taken.value, str) and right.shown == taken.shown:
                return True
            return same(right.value, taken.value, self._tolerance)

        return next(filter(agrees, self._accepted), None)


@lru_cache(maxsize=4096)
def _reference(text: str, kind: str, pattern: str | None) -> Taken:
    """A reference need not fit the pattern, which is written for the model's answers."""
    with suppress(Unclear):
        if pattern:
            return only_answer(_captured(pattern, text), kind)
    return reference_answer(text, kind)


def _captured(pattern: str, text: str) -> str:
    with time_limit():
        matches = list(regex.finditer(nfc(pattern), nfc(text), timeout=time_left()))
    if not matches:
        raise Unclear("the pattern finds nothing in it.")
    return next(filter(None, matches[-1].groups()), matches[-1][0])


def _texts(value: Any) -> Iterator[str]:
    """Each string and number in a JSON value."""
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _texts(child)
    else:
        yield as_text(value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _spelt(value: Any) -> str:
    """A number is written out, since 1e-07 would not be read as one."""
    return format(Decimal(repr(value)), "f") if isinstance(value, float) else as_text(value)
