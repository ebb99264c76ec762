"""The check types that need nothing but the answer."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

from evaluation.checks import patterns
from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck
from evaluation.checks.limits import time_limit
from evaluation.checks.matching import MatchMode, Phrase, passages
from evaluation.checks.typography import as_it_looks, normalise, unescaped
from evaluation.common.jsontext import JsonError, loads
from evaluation.common.text import clip
from evaluation.common.values import canonical, is_number, kind_of, nfc

_PLACES = {MatchMode.WORD: " as whole words", MatchMode.WORD_START: " at the start of a word"}


class _Choice(CustomCheck):
    def __init__(self, spec: Mapping[str, Any]) -> None:
        choices = self.choices(spec["value"])
        self._allowed = {canonical(choice) for choice in choices}
        kinds = {kind_of(choice) for choice in choices}
        # A negated check for null must accept a value of any other type.
        self.kinds = () if kinds == {"null"} else tuple(sorted(kinds))
        super().__init__(spec)

    @staticmethod
    def choices(value: Any) -> list[Any]:
        return [value]

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        if spec.get("path") is None and any(
            isinstance(choice, str) and (not choice or choice != choice.strip())
            for choice in cls.choices(spec["value"])
        ):
            yield "An answer is trimmed and never blank, so it cannot equal this. Trim the value."

    def meaning(self) -> str:
        return ",".join(sorted(self._allowed))

    def whole(self, answer: ParsedAnswer) -> Any:
        if "string" not in self.kinds:
            return answer.json
        if answer.output is None and canonical(answer.text) not in self._allowed:
            # With choices such as ["none", 0], the answer 0 is read as a number.
            with suppress(Unfit):
                if canonical(answer.json) in self._allowed and not isinstance(answer.json, str):
                    return answer.json
        return answer.whole

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        return canonical(subject) in self._allowed, None


class Equals(_Choice):
    type = "equals"
    wording = "equal"


class OneOf(_Choice):
    type = "oneOf"
    wording = "be one of"

    @staticmethod
    def choices(value: Any) -> list[Any]:
        return list(value)

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        if not isinstance(spec["value"], list) or not spec["value"]:
            yield 'value must be a list of at least one choice, such as ["yes", "no"].'
        else:
            yield from super().faults(spec)


class Contains(CustomCheck):
    type = "contains"
    wording = "contain"
    options = ("matchMode",)
    kinds = ("string", "array", "object")
    evidence_quotes_answer = True

    @classmethod
    def option_faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        if spec.get("matchMode") not in (None, *MatchMode):
            yield f"matchMode must be one of {', '.join(MatchMode)}."

    @classmethod
    def from_reference(cls, spec: Mapping[str, Any], value: Any) -> Any:
        return str(value) if is_number(value) else value

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        if not isinstance(spec["value"], str):
            yield "value must be text. Put it in quotes, and give each phrase its own check."
        elif not normalise(spec["value"]):
            yield "value is blank, which every answer contains. Give the text to look for."

    @property
    def mode(self) -> MatchMode:
        return MatchMode(self.spec.get("matchMode") or MatchMode.SUBSTRING)

    def claim(self) -> str:
        return super().claim() + _PLACES.get(self.mode, "")

    def meaning(self) -> str:
        # No normalised text holds a line break.
        return normalise(self.value) + f"\n{self.mode}" * (self.mode in _PLACES)

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        said = answer.passages if subject is answer.whole else passages(subject)
        found = Phrase(self.value, self.mode).find(said)
        return found is not None, found and f"It was found in '{found}'."


class Regex(CustomCheck):
    type = "regex"
    wording = "match"
    kinds = ("string",)

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        if not isinstance(spec["value"], str):
            yield "value must be a regular expression, as text."
        elif fault := patterns.fault(spec["value"]):
            yield fault
        elif patterns.matches_everything(spec["value"]):
            yield "The pattern matches every text. Anchor it with ^ and $, or use + for *."

    def claim(self) -> str:
        return f"{self.wording} /{self.value}/"

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.text

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        readings = [subject, unescaped(subject) or subject]
        if self.negate:  # what is forbidden must not slip through in look-alike characters
            readings.append(as_it_looks(readings[-1]))
        with time_limit():
            matches = (patterns.search(self.value, text) for text in dict.fromkeys(readings))
            found = next((match for match in matches if match is not None), None)
        return found is not None, found and f"It matched '{clip(found)}'."


class Number(CustomCheck):
    type = "number"
    wording = "be"
    options = ("tolerance",)
    kinds = ("number",)

    @classmethod
    def from_reference(cls, spec: Mapping[str, Any], value: Any) -> Any:
        """A table's cells are text."""
        with suppress(JsonError):
            return loads(value) if isinstance(value, str) else value
        return value

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        if not is_number(spec["value"]):
            yield "value must be a number, without quotes."
        tolerance = spec.get("tolerance")
        if tolerance is not None and not (is_number(tolerance) and tolerance >= 0):
            yield "tolerance must be a number, 0 or more."

    @property
    def tolerance(self) -> float:
        return self.spec.get("tolerance") or 0

    def claim(self) -> str:
        return super().claim() + (f" ± {self.tolerance}" if self.tolerance else "")

    def meaning(self) -> str:
        return canonical([self.value, self.tolerance])

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.json

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        # Exact decimals, because in floating point 1.1 is more than 0.1 away from 1.
        distance = abs(Fraction(str(subject)) - Fraction(str(self.value)))
        return distance <= Fraction(str(self.tolerance)), None


class MaxLength(CustomCheck):
    type = "maxLength"
    wording = "have a length of at most"
    kinds = ("string", "array")

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        least = 1 if spec.get("path") is None else 0  # A whole answer is never empty.
        value = spec["value"]
        if not is_number(value) or value != int(value) or value < least:
            yield f"value must be a whole number, {least} or more."

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.text

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        length = len(nfc(subject) if isinstance(subject, str) else subject)
        return length <= self.value, f"Its length is {length}."
