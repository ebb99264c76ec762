"""The kinds of check. Each is a small class that says what it is and tests an answer."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from evaluation.jsontext import clip
from evaluation.matching import MatchMode, Passage, Phrase, passages
from evaluation.values import canonical, nfc

_QUOTE_LENGTH = 2000  # A runaway answer must not become a runaway reason.


@dataclass(frozen=True)
class Answer:
    """A parsed output, with the views of it that its checks share."""

    output: dict[str, Any]

    @cached_property
    def fields(self) -> dict[str, Any]:
        return {nfc(name): value for name, value in self.output.items()}

    @cached_property
    def passages(self) -> list[Passage]:
        return list(passages(self.output))


class Check(ABC):
    type: ClassVar[str]
    label: ClassVar[str]

    def __init__(self, target: str, expected: Any, *, critical: bool) -> None:
        self.target = target
        self.expected = expected
        self.critical = critical

    @property
    @abstractmethod
    def identity(self) -> tuple[str, ...]:
        """What the check tests, however it was spelt.

        Committed baselines hold digests of this, so a new option may add to it only when it is
        not at its default.
        """

    @abstractmethod
    def examine(self, answer: Answer) -> tuple[Any, str | None]:
        """What the answer holds, and why that fails or None."""

    def run(self, answer: Answer) -> dict[str, Any]:
        actual, reason = self.examine(answer)
        return {
            "type": self.type,
            "target": self.target,
            "passed": reason is None,
            "critical": self.critical,
            "expected": self.expected,
            "actual": actual,
            "reason": reason,
        }


class ExpectedField(Check):
    type = "expectedField"
    label = "expected field"

    @property
    def identity(self) -> tuple[str, ...]:
        return self.type, nfc(self.target), canonical(self.expected)

    def examine(self, answer: Answer) -> tuple[Any, str | None]:
        name = nfc(self.target)
        actual = answer.fields.get(name)
        if name in answer.fields and canonical(actual) == canonical(self.expected):
            return actual, None
        was = "missing" if actual is None and self.expected is None else _spell(actual)
        wanted = _spell(self.expected)
        return actual, f"Expected output field '{self.target}' to be '{wanted}' but was '{was}'."


class PhraseCheck(Check):
    def __init__(self, phrase: str, mode: MatchMode, *, critical: bool) -> None:
        super().__init__(phrase, phrase, critical=critical)
        self.phrase = Phrase(phrase, mode)

    @property
    def identity(self) -> tuple[str, ...]:
        return self.type, self.phrase.text, self.phrase.mode.value


class RequiredFact(PhraseCheck):
    type = "requiredFact"
    label = "required fact"

    def examine(self, answer: Answer) -> tuple[Any, str | None]:
        found = self.phrase.find(answer.passages)
        if found is None:
            return None, f"Required fact '{self.target}' was not found in the output."
        return found, None


class ForbiddenClaim(PhraseCheck):
    type = "forbiddenClaim"
    label = "forbidden claim"

    def examine(self, answer: Answer) -> tuple[Any, str | None]:
        found = self.phrase.find(answer.passages)
        if found is None:
            return None, None
        return found, f"Forbidden claim '{self.target}' was found in the output."


def _spell(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return clip(text, _QUOTE_LENGTH)
