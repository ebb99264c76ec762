"""The right answers of one check, and whether a reply gives one of them."""

from contextlib import suppress
from fractions import Fraction
from functools import lru_cache

import regex

from evaluation.checks.answers.extraction import final_answer, only_answer, reference_answer
from evaluation.checks.answers.quantities import Group, same
from evaluation.checks.answers.statements import Taken, Unclear
from evaluation.checks.base import Unfit
from evaluation.checks.limits import time_left, time_limit
from evaluation.common.text import clip
from evaluation.common.values import nfc


class AnswerKey:
    """Reads references and replies alike, and raises Unfit for one that is unclear."""

    def __init__(
        self, references: list[str], kind: str, pattern: str | None, tolerance: float | None = None
    ) -> None:
        self._kind, self._pattern = kind, pattern
        self.tolerance = Fraction(str(tolerance or 0))
        try:
            self.accepted = [_reference(text, kind, pattern) for text in references]
        except Unclear as cause:
            raise Unfit(str(cause)) from None

    def read(self, reply: str, question: str) -> Taken:
        try:
            if self._pattern:
                taken = only_answer(_captured(self._pattern, reply), self._kind)
            else:
                taken = final_answer(reply, self._kind, question)
        except Unclear as cause:
            raise Unfit(str(cause)) from None
        if self._kind == "number" and not self._is_comparable(taken):
            raise Unfit(f"its final answer is not one value: {clip(taken.shown)}.", taken.shown)
        return taken

    def match(self, taken: Taken) -> Taken | None:
        """The right answer that agrees with what was taken, if any does."""

        def agrees(right: Taken) -> bool:
            if self._kind == "text":
                return right.key in (taken.key, taken.value)
            if isinstance(taken.value, str) and right.shown == taken.shown:
                return True
            return same(right.value, taken.value, self.tolerance)

        return next(filter(agrees, self.accepted), None)

    def _is_comparable(self, taken: Taken) -> bool:
        """A list, a bound or an unread formula fails even a negated check that expects a number."""
        if isinstance(taken.value, str):
            return bool(self.match(taken))
        expects_group = any(isinstance(each.value, Group) for each in self.accepted)
        return expects_group or not isinstance(taken.value, Group)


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
