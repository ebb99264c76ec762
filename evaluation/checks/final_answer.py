"""The `finalAnswer` check: the answer and its reference are read alike, and then compared."""

from collections.abc import Container, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from evaluation.checks import patterns
from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck, ReferringSpec
from evaluation.checks.result import Labels, as_label
from evaluation.common.specs import about
from evaluation.common.text import clip
from evaluation.common.values import as_text, canonical

if TYPE_CHECKING:
    from evaluation.checks.answers.answer_key import AnswerKey
    from evaluation.checks.answers.statements import Taken

KINDS = ("number", "choice", "text")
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
            for text in map(_spelt, values):
                try:
                    self.answer_key([text])
                except Unfit as cause:
                    yield f"'{clip(text)}' is read as a {self.kind}, but {cause}"

        def answer_key(self, references: list[str]) -> "AnswerKey":
            # The reader compiles many patterns, which a suite without this check must not wait for.
            from evaluation.checks.answers.answer_key import AnswerKey

            return AnswerKey(references, self.kind, self.pattern, self.tolerance)

    def prepare(self) -> None:
        self._key: AnswerKey = self.spec.answer_key(list(map(_spelt, _listed(self.value))))
        self.value = [each.shown for each in self._key.accepted]
        if self.spec.kind != "number" and not self.negate:
            self.labels = (as_label(self.value[0]),)

    def claim(self) -> str:
        claim = f"{self.wording} {' or '.join(self.value)}"
        return f"{claim} ± {self.spec.tolerance}" if self._key.tolerance else claim

    def meaning(self) -> str:
        accepted = sorted(each.key for each in self._key.accepted)
        return canonical([self.spec.kind, accepted, self.spec.pattern, str(self._key.tolerance)])

    def subject(self, answer: ParsedAnswer) -> "Taken":
        asked = "\n".join(_texts([answer.input_payload, *answer.messages[-1:]]))
        return self._key.read(_spelt(super().subject(answer)), asked[-_QUESTION_READ:])

    def whole(self, answer: ParsedAnswer) -> Any:
        """An object with one value needs no path."""
        with suppress(Unfit):
            if answer.text.startswith(("{", "`")) and len(answer.fields) == 1:
                return next(iter(answer.fields.values()))
        if answer.output is not None:
            raise Unfit("it is a JSON object. Name the field with the answer in `path`.")
        return answer.text

    def shown(self, subject: "Taken") -> str:
        return subject.shown

    def holds(self, subject: "Taken", answer: ParsedAnswer) -> tuple[bool, str | None]:
        return bool(self._key.match(subject)), f"Its final answer is {clip(subject.shown)}."

    def labels_of(self, subject: "Taken") -> Labels:
        if match := self._key.match(subject):
            return (as_label(match.shown),), (as_label(match.shown),)
        return self.labels or (), (as_label(subject.shown),)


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
