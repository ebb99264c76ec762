"""The check types that need nothing but the answer."""

import json
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Annotated, Any

from evaluation.checks import patterns
from evaluation.checks.base import ParsedAnswer, Unfit
from evaluation.checks.custom import CustomCheck, GradedSpec, ReferringSpec
from evaluation.checks.limits import time_limit
from evaluation.checks.matching import MatchMode, Phrase, passages
from evaluation.checks.result import Labels, as_label
from evaluation.checks.typography import as_it_looks, normalise, unescaped
from evaluation.common.jsontext import JsonError, dumps, loads
from evaluation.common.specs import about
from evaluation.common.text import clip
from evaluation.common.values import MISSING, canonical, is_number, kind_of, nfc

_PLACES = {MatchMode.WORD: " as whole words", MatchMode.WORD_START: " at the start of a word"}
_WORDING = {"exact": "have exactly", "includes": "include", "within": "have nothing but"}


def _untrimmed_faults(spec: ReferringSpec, choices: list[Any]) -> Iterator[str]:
    texts = (choice for choice in choices if isinstance(choice, str))
    if spec.path is None and any(not text or text != text.strip() for text in texts):
        yield "An answer is trimmed and never blank, so it cannot equal this. Trim the value."


class _Choice(CustomCheck):
    def prepare(self) -> None:
        choices = self.choices()
        self._allowed = {canonical(choice) for choice in choices}
        kinds = {kind_of(choice) for choice in choices}
        # A negated check for null must accept a value of any other type.
        self.kinds = () if kinds == {"null"} else tuple(sorted(kinds))

    def choices(self) -> list[Any]:
        return [self.value]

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

    class Spec(ReferringSpec, frozen=True):
        """The subject is exactly the value."""

        value: Annotated[Any, about("It is compared as an expected field is.")] = None

        def value_faults(self) -> Iterator[str]:
            return _untrimmed_faults(self, [self.value])


class OneOf(_Choice):
    type = "oneOf"
    wording = "be one of"

    class Spec(ReferringSpec, frozen=True):
        """The subject is exactly one of the listed values."""

        value: Annotated[list[Any], about("The choices.", example='["yes", "no"]')] = []

        def value_faults(self) -> Iterator[str]:
            if not self.value:
                yield "List at least one choice."
            yield from _untrimmed_faults(self, self.value)

    def choices(self) -> list[Any]:
        return self.value


class Contains(CustomCheck):
    type = "contains"
    wording = "contain"
    kinds = ("string", "array", "object")
    evidence_quotes_answer = True

    class Spec(ReferringSpec, frozen=True):
        """The subject holds the text, or any of a list of texts, in any letter case."""

        value: Annotated[
            str | list[str],
            about(
                "It is searched for as a required fact is.",
                advice="Put a number in quotes.",
            ),
        ] = ""
        match_mode: Annotated[MatchMode, about("Where in a word it may stand.")] = (
            MatchMode.SUBSTRING
        )

        def value_faults(self) -> Iterator[str]:
            if self.value == []:
                yield "List at least one text to look for."
            elif not all(map(normalise, _texts(self.value))):
                yield "It is blank, which every answer contains. Give the text to look for."

    @classmethod
    def from_reference(cls, spec: Spec, value: Any) -> Any:
        if isinstance(value, list):
            return [str(each) if is_number(each) else each for each in value]
        return str(value) if is_number(value) else value

    def claim(self) -> str:
        texts = " or ".join(map(dumps, _texts(self.value)))
        return f"{self.wording} {texts}{_PLACES.get(self.spec.match_mode, '')}"

    def meaning(self) -> str:
        # No normalised text holds a tab or a line break.
        text = "\t".join(sorted(set(map(normalise, _texts(self.value)))))
        mode = self.spec.match_mode
        return f"{text}\n{mode}" if mode in _PLACES else text

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        said = answer.passages if subject is answer.whole else list(passages(subject))
        if self.negate:
            said = [*said, *answer.passages_aside]
        finds = (Phrase(text, self.spec.match_mode).find(said) for text in _texts(self.value))
        found = next((each for each in finds if each is not None), None)
        return found is not None, found and f"It was found in '{found}'."


def _texts(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value


class Regex(CustomCheck):
    type = "regex"
    wording = "match"
    kinds = ("string",)

    class Spec(ReferringSpec, frozen=True):
        """The subject has a match for the regular expression."""

        value: Annotated[str, about("A pattern in Python's syntax. `(?i)` ignores case.")] = ""

        def value_faults(self) -> Iterator[str]:
            if fault := patterns.fault(self.value):
                yield fault
            elif patterns.matches_everything(self.value):
                yield "The pattern matches every text. Anchor it with ^ and $, or use + for *."

    def claim(self) -> str:
        return f"{self.wording} /{self.value}/"

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.text

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        texts = [subject]
        if self.negate and (more := answer.aside if self.path else answer.reply):
            texts.append(more)
        readings = []
        for text in dict.fromkeys(texts):
            readings += [text, unescaped(text) or text]
            if self.negate:  # what is forbidden must not slip through in look-alike characters
                readings.append(as_it_looks(readings[-1]))
        with time_limit():
            matches = (patterns.search(self.value, text) for text in dict.fromkeys(readings))
            found = next((match for match in matches if match is not None), None)
        return found is not None, found and f"It matched '{clip(found)}'."


class Number(CustomCheck):
    type = "number"
    wording = "be"
    kinds = ("number",)

    class Spec(ReferringSpec, frozen=True):
        """The subject is a number within the tolerance of the value."""

        value: Annotated[float, about("The right number.", advice="Write it without quotes.")] = 0
        tolerance: Annotated[float, about("The largest difference that passes.", ge=0)] = 0

    @classmethod
    def from_reference(cls, spec: Spec, value: Any) -> Any:
        """A table's cells are text."""
        with suppress(JsonError):
            return loads(value) if isinstance(value, str) else value
        return value

    def claim(self) -> str:
        return super().claim() + (f" ± {self.spec.tolerance}" if self.spec.tolerance else "")

    def meaning(self) -> str:
        return canonical([self.value, self.spec.tolerance])

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.json

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        # Exact decimals, because in floating point 1.1 is more than 0.1 away from 1.
        distance = abs(Fraction(str(subject)) - Fraction(str(self.value)))
        return distance <= Fraction(str(self.spec.tolerance)), None


class MaxLength(CustomCheck):
    type = "maxLength"
    wording = "have a length of at most"
    kinds = ("string", "array")

    class Spec(ReferringSpec, frozen=True):
        """The subject has at most this many characters, or items if it is a list."""

        value: Annotated[float, about("The greatest length.")] = 0

        def value_faults(self) -> Iterator[str]:
            least = 1 if self.path is None else 0  # A whole answer is never empty.
            if self.value != int(self.value) or self.value < least:
                yield f"Must be a whole number, {least} or more."

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.text

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        length = len(nfc(subject) if isinstance(subject, str) else subject)
        return length <= self.value, f"Its length is {length}."


class Set(CustomCheck):
    type = "set"
    kinds = ("array",)

    class Spec(GradedSpec, frozen=True):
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

    def graded(self, subject: Any, answer: ParsedAnswer) -> dict[str, Any]:
        """The grade is F1, or only the recall or the precision if `match` asks only for that."""
        wanted, given = self._wanted, _items(subject)
        sides = {"exact": [wanted, given], "includes": [wanted], "within": [given]}[self._match]
        size = sum(map(len, sides))
        return {"grade": len(sides) * len(wanted & given) / size if size else 1.0}

    def labels_of(self, subject: Any) -> Labels:
        return self.labels or (), _labels(_items(subject))


def _items(values: list[Any]) -> set[str]:
    """Items are compared as text, so that an id from a table equals the number in an answer."""
    return {nfc(value) if isinstance(value, str) else canonical(value) for value in values}


def _labels(items: set[str]) -> tuple[str, ...]:
    return tuple(sorted(map(as_label, items)))


class JsonSchema(CustomCheck):
    type = "jsonSchema"
    wording = "fit the schema"

    class Spec(ReferringSpec, frozen=True):
        """The subject is valid against the JSON Schema."""

        value: Annotated[
            dict[str, Any],
            about("The schema.", example='{"type": "object", "required": ["status"]}'),
        ] = {}

        def value_faults(self) -> Iterator[str]:
            from evaluation.checks import validators

            yield from validators.schema_faults(json.dumps(self.value))

    def prepare(self) -> None:
        self.forbids |= '"not": ' in self.meaning()

    def meaning(self) -> str:
        return json.dumps(self.value, sort_keys=True)

    def whole(self, answer: ParsedAnswer) -> Any:
        return answer.json

    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        from evaluation.checks import validators

        violation = validators.violation(self.meaning(), subject)
        return violation is None, violation
