"""The checks behind `expectedOutput`, `requiredFacts` and `forbiddenClaims`."""

from evaluation.checks.base import Check, ParsedAnswer, Unfit, spell
from evaluation.checks.matching import MatchMode, Phrase
from evaluation.checks.result import CheckResult
from evaluation.common.values import canonical, nfc


class ExpectedField(Check):
    type = "expectedField"
    label = "expected field"

    @property
    def identity(self) -> tuple[str, ...]:
        return self.type, nfc(self.target), canonical(self.expected)

    def examine(self, answer: ParsedAnswer) -> CheckResult:
        name = nfc(self.target)
        try:
            actual = answer.fields.get(name)
        except Unfit as unfit:
            return self.result(answer, None, f"Expected output field '{self.target}', but {unfit}")
        if name in answer.fields and canonical(actual) == canonical(self.expected):
            return self.result(answer, actual)
        was = "missing" if actual is None and self.expected is None else spell(actual)
        wanted = spell(self.expected)
        reason = f"Expected output field '{self.target}' to be '{wanted}' but was '{was}'."
        return self.result(answer, actual, reason)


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

    def examine(self, answer: ParsedAnswer) -> CheckResult:
        found = self.phrase.find(answer.passages)
        reason = f"Required fact '{self.target}' was not found in the output."
        return self.result(answer, found, reason if found is None else None)


class ForbiddenClaim(PhraseCheck):
    type = "forbiddenClaim"
    label = "forbidden claim"
    forbids = True

    def examine(self, answer: ParsedAnswer) -> CheckResult:
        found = self.phrase.find(answer.passages)
        reason = f"Forbidden claim '{self.target}' was found in the output."
        return self.result(answer, found, None if found is None else reason)
