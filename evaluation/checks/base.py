"""What every check has in common, and the checks of expected fields, facts and claims."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, ClassVar

from evaluation.checks.judge import Judgement
from evaluation.checks.matching import MatchMode, Passage, Phrase, passages
from evaluation.checks.parsing import ParseError, around_json, parse_value
from evaluation.checks.result import CheckResult
from evaluation.common.digests import short_digest
from evaluation.common.jsontext import MAX_DEPTH, deeper_than
from evaluation.common.text import clip
from evaluation.common.values import as_text, canonical, kind_of, nfc
from providers import ToolCall

_QUOTE_LENGTH = 2000  # A reason quotes the answer, which can be of any length.


class Unfit(Exception):
    """The answer lacks what the check looks at. That fails, and `negate` does not rescue it."""

    def __init__(self, cause: str, actual: Any = None) -> None:
        super().__init__(cause)
        self.actual = actual


@dataclass(frozen=True)
class ParsedAnswer:
    """An answer, with the views of it that its checks share."""

    text: str
    output: dict[str, Any] | None
    """None for a TEXT answer, which is parsed only for the checks that need JSON."""
    input_payload: dict[str, Any]
    strict_json: bool = False
    judgements: Mapping[str, Judgement] = field(default_factory=dict)
    """The judge's replies and the outcomes of `python` checks, by their keys."""
    case_name: str = ""
    messages: Sequence[dict[str, Any]] = ()
    transcript: Sequence[dict[str, Any]] = ()
    calls: Sequence[ToolCall] | None = None
    """None means that no calls were reported, and an empty list that none were made."""
    reply: str = ""
    """All that an application's user sees, reasoning included. It is empty for a model."""
    real_tools: bool = False
    """Whether the transcript's results are an application's own, which a baseline withholds."""
    unseen: str | None = None
    """Why an observed application may have made more calls than `calls` and `transcript` hold."""
    attachments: Sequence[str] = ()
    """The names that follow from the bytes of the case's `attachments`."""
    goal: str | None = None
    """What the simulated user wanted, if the answer is the last reply of a conversation."""
    earlier: Sequence["ParsedAnswer"] = ()
    """The replies before it in that conversation."""
    remarks: Sequence["ParsedAnswer"] = ()
    """What the model said beside its earlier tool calls, which a chat shows to its user."""

    @property
    def whole(self) -> Any:
        return self.text if self.output is None else self.output

    @cached_property
    def json(self) -> Any:
        if self.output is not None:
            return self.output
        try:
            return parse_value(self.text, strict=self.strict_json)
        except ParseError as error:
            raise Unfit(f"the check needs JSON. {error}") from None

    @cached_property
    def fields(self) -> dict[str, Any]:
        if not isinstance(self.json, dict):
            raise Unfit(f"the output is a JSON {kind_of(self.json)}, not an object.")
        return {nfc(name): value for name, value in self.json.items()}

    @cached_property
    def passages(self) -> list[Passage]:
        return list(passages(self.whole))

    @cached_property
    def aside(self) -> str:
        """What an application's reply says outside its JSON, or all of it if it has no JSON."""
        return self.reply and around_json(self.reply, self.text)

    @cached_property
    def passages_aside(self) -> list[Passage]:
        return list(passages(self.aside)) if self.aside else []


class Check(ABC):
    type: ClassVar[str]
    label: ClassVar[str]
    weight = Decimal(1)
    forbids = False
    """Whether something that an answer says can break it."""
    metrics: tuple[str, ...] = ()
    labels: tuple[str, ...] | None = None
    """The labels that it expects, if it counts towards precision and recall."""
    fields: tuple[tuple[str, int], ...] | None = None
    """How many records it expects to have each field, if those count in the same way."""
    group = ""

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

    @property
    def key(self) -> str:
        return short_digest(self.identity)

    @abstractmethod
    def examine(self, answer: ParsedAnswer) -> CheckResult:
        """Tests the answer, or raises Undecided."""

    def result(
        self, answer: ParsedAnswer, actual: Any, reason: str | None = None, **more: Any
    ) -> CheckResult:
        """`actual` is what the answer holds, and `reason` why that fails."""
        expected, actual = _shallow(self.expected), _shallow(actual)
        passed = reason is None
        return CheckResult(
            self.type, self.target, passed, self.critical, expected, actual, reason, **more
        )


def _shallow(value: Any) -> Any:
    """Turns a value into text if it is nested too deeply for a line of an answers file."""
    return spell(value) if deeper_than(MAX_DEPTH - 4, value) else value


def spell(value: Any) -> str:
    return clip(as_text(value), _QUOTE_LENGTH)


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
        found = self.phrase.find([*answer.passages, *answer.passages_aside])
        reason = f"Forbidden claim '{self.target}' was found in the output."
        return self.result(answer, found, None if found is None else reason)
