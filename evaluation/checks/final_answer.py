"""The `finalAnswer` check: the answer and its reference are read alike, and then compared."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import Any

import regex

from evaluation.checks import patterns
from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck
from evaluation.checks.extraction import KINDS, Taken, Unclear, final_answer, only_answer
from evaluation.checks.limits import time_left, time_limit
from evaluation.checks.result import Labels
from evaluation.common.text import clip
from evaluation.common.values import as_text, canonical, is_number, nfc

_QUESTION_READ = 5000


class FinalAnswer(CustomCheck):
    type = "finalAnswer"
    wording = "give"
    options = ("as", "pattern", "tolerance")
    kinds = ("string", "number", "boolean")

    def __init__(self, spec: Mapping[str, Any]) -> None:
        self._kind, self._pattern = spec.get("as") or "text", spec.get("pattern")
        self._tolerance = Fraction(str(spec.get("tolerance") or 0))
        self._accepted = [
            _reference(_spelt(value), self._kind, self._pattern) for value in _listed(spec["value"])
        ]
        super().__init__(spec)
        self.expected = [each.shown for each in self._accepted]
        if self._kind != "number" and not self.negate:
            self.labels = (clip(self._accepted[0].shown),)

    @classmethod
    def option_faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        if spec.get("as") not in KINDS:
            yield f"`as` must be one of {', '.join(KINDS)}."
        if not isinstance(given := spec.get("pattern"), str | None):
            yield "pattern must be text."
        elif given and (fault := patterns.fault(given)):
            yield fault
        if (tolerance := spec.get("tolerance")) is not None and not (
            is_number(tolerance) and tolerance >= 0 and spec.get("as") == "number"
        ):
            yield "tolerance must be 0 or more, and goes with `as: number`."

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        values = _listed(spec["value"])
        if not values or not all(isinstance(value, str | int | float) for value in values):
            yield "value must be the right answer, or a list of right answers."
            return
        for value in values:
            try:
                _reference(_spelt(value), spec["as"], spec.get("pattern"))
            except Unclear as cause:
                yield f"'{clip(_spelt(value))}' is read as a {spec['as']}, but {cause}"

    def claim(self) -> str:
        answers = " or ".join(each.shown for each in self._accepted)
        return f"{self.wording} {answers}" + f" ± {self.spec.get('tolerance')}" * bool(
            self._tolerance
        )

    def meaning(self) -> str:
        accepted = sorted(str(each.value) for each in self._accepted)
        return canonical([self._kind, accepted, self._pattern, str(self._tolerance)])

    def subject(self, answer: ParsedAnswer) -> Taken:
        text = _spelt(super().subject(answer))
        try:
            if self._pattern:
                return only_answer(_captured(self._pattern, text), self._kind)
            asked = [answer.input_payload, *answer.messages[-1:]]
            return final_answer(text, self._kind, as_text(asked)[-_QUESTION_READ:])
        except Unclear as cause:
            raise Unfit(str(cause)) from None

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
        def agrees(right: Fraction | str) -> bool:
            if isinstance(right, Fraction) and isinstance(taken.value, Fraction):
                return abs(right - taken.value) <= self._tolerance
            return right == taken.value

        return next((each for each in self._accepted if agrees(each.value)), None)


@lru_cache(maxsize=4096)
def _reference(text: str, kind: str, pattern: str | None) -> Taken:
    """It need not fit the pattern, which is written for the model's answers."""
    with suppress(Unclear):
        if pattern:
            return only_answer(_captured(pattern, text), kind)
    return final_answer(text, kind)


def _captured(pattern: str, text: str) -> str:
    with time_limit():
        matches = list(regex.finditer(nfc(pattern), nfc(text), timeout=time_left()))
    if not matches:
        raise Unclear("the pattern finds nothing in it.")
    return next(filter(None, matches[-1].groups()), matches[-1][0])


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _spelt(value: Any) -> str:
    """A number is written out, since 1e-07 would not be read as one."""
    return format(Decimal(repr(value)), "f") if isinstance(value, float) else as_text(value)
