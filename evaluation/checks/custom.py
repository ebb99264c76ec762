"""What the items of a case's `checks` share: a path, negation, a weight and their wording."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, ClassVar

from evaluation.checks.base import Check, ParsedAnswer, Unfit, spell
from evaluation.checks.result import CheckResult, Labels, group_of
from evaluation.common.digests import digest
from evaluation.common.jsontext import dumps
from evaluation.common.text import clip
from evaluation.common.values import MISSING, Path, canonical, kind_of

SEEN = "seen"
"""Where a spec that is bound to its case holds what `seen_of` gave."""

_LABEL_LENGTH = 80
_FULL_LABEL_LENGTH = 300
_ACTUAL_LENGTH = 200


class CustomCheck(Check):
    """A type gives `type`, `wording` and `holds`, and a row in the table."""

    label = "check"
    wording: ClassVar[str]
    """Completes "The answer must", before the value."""
    value_key: ClassVar[str] = "value"
    options: ClassVar[tuple[str, ...]] = ()
    kinds: tuple[str, ...] = ()
    """The JSON types that it can test. Empty means all."""
    evidence_quotes_answer: ClassVar[bool] = False
    """Whether the evidence of `holds` says nothing that the actual value does not."""

    takes_reference: ClassVar[bool] = True

    def __init__(self, spec: Mapping[str, Any]) -> None:
        self.spec = spec
        self.seen: dict[str, Any] = spec.get(SEEN, {})
        self.metrics = (spec["metric"],) if spec.get("metric") else ()
        self.value = spec[self.value_key]
        self.path = None if spec.get("path") is None else Path(spec["path"])
        self.negate = self.forbids = bool(spec.get("negate"))
        self.weight = Decimal(str(spec.get("weight") or 1))
        self._claim = claim = self.claim()
        if len(claim) > _LABEL_LENGTH:  # The digest tells apart values that begin alike.
            claim = f"{clip(claim, _LABEL_LENGTH)} ({digest(self.meaning())[:6]})"
        self._must = "must not" if self.negate else "must"
        self._demand = f"{self._must} {claim}"
        self._place = clip(self.path.written) if self.path else "answer"
        target = f"{self._place} {self._demand}"
        super().__init__(target, self.value, critical=bool(spec.get("critical")))

    @classmethod
    def faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        """What is wrong with the value, given sound options."""
        return iter(())

    @classmethod
    def option_faults(cls, spec: Mapping[str, Any]) -> Iterator[str]:
        """What can be told before the value is known."""
        return iter(())

    @classmethod
    def from_reference(cls, spec: Mapping[str, Any], value: Any) -> Any:
        """Its value, from what `valueFrom` found. Either may be MISSING."""
        return value

    @classmethod
    def seen_of(cls, spec: Mapping[str, Any], case: Mapping[str, Any]) -> dict[str, Any]:
        """The parts of the case's fields that it reads, beside its value. MISSING is a fault."""
        return {}

    @property
    def group(self) -> str:  # type: ignore[override]
        return group_of(self.metrics, self.path.written if self.path else None)

    def shown(self, subject: Any) -> Any:
        """The subject as JSON, for a result."""
        return subject

    def labels_of(self, subject: Any) -> Labels:
        """For a type that sets `labels`."""
        raise NotImplementedError

    @abstractmethod
    def holds(self, subject: Any, answer: ParsedAnswer) -> tuple[bool, str | None]:
        """Whether it holds before `negate`, and a sentence of evidence if the value is not one."""

    def claim(self) -> str:
        return f"{self.wording} {dumps(self.value)}"

    def meaning(self) -> str:
        """Equal for two checks of this type only when they give the same results."""
        return canonical(self.value)

    def whole(self, answer: ParsedAnswer) -> Any:
        """What is tested when there is no path."""
        return answer.whole

    @property
    def identity(self) -> tuple[str, ...]:
        where = ".".join(self.path.steps) if self.path else ""
        return self.type, where, self.meaning(), "negate" if self.negate else ""

    def subject(self, answer: ParsedAnswer) -> Any:
        value = self.path.find(answer.json) if self.path else self.whole(answer)
        if value is MISSING:
            raise Unfit("it is missing.")
        if self.kinds and kind_of(value) not in self.kinds:
            wanted = " or ".join(self.kinds)
            raise Unfit(f"its type is {kind_of(value)}, not {wanted}: {_brief(value)}", value)
        return value

    def examine(self, answer: ParsedAnswer) -> CheckResult:
        name = f"Output field '{self._place}'" if self.path else "The answer"
        try:
            subject = self.subject(answer)
        except Unfit as unfit:
            reason = f"{name} {self._demand}, but {unfit}"
            return self._failure(answer, unfit.actual, reason, str(unfit))
        holds, evidence = self.holds(subject, answer)
        labels = None if self.labels is None else self.labels_of(subject)
        subject = self.shown(subject)
        if holds != self.negate:
            return self.result(answer, _kept(subject), labels=labels)
        sentence = evidence or f"It was '{_brief(subject)}'."
        detail = "" if self.evidence_quotes_answer else evidence or ""
        return self._failure(answer, subject, f"{name} {self._demand}. {sentence}", detail, labels)

    def result(
        self, answer: ParsedAnswer, actual: Any, reason: str | None = None, **more: Any
    ) -> CheckResult:
        weight = int(self.weight) if self.weight == int(self.weight) else float(self.weight)
        path = self.path.written if self.path else None
        expected, given = more.pop("labels", None) or (self.labels, ())
        if expected is not None:
            more |= {"expected_labels": expected, "given_labels": given}
        more |= {"negate": self.negate, "weight": weight, "metrics": self.metrics or None}
        return super().result(answer, actual, reason, path=path, **more)

    def _failure(
        self,
        answer: ParsedAnswer,
        actual: Any,
        reason: str,
        detail: str,
        labels: Labels | None = None,
    ) -> CheckResult:
        full_target = None
        if len(self._claim) > _LABEL_LENGTH:
            full_target = clip(f"{self._place} {self._must} {self._claim}", _FULL_LABEL_LENGTH)
        detail = detail[:1].upper() + detail[1:]
        return self.result(
            answer, _kept(actual), reason, detail=detail, full_target=full_target, labels=labels
        )


def _brief(value: Any) -> str:
    return clip(spell(value), _ACTUAL_LENGTH)


def _kept(value: Any) -> Any:
    """The run already stores the whole answer, so each check need not."""
    return value if len(spell(value)) <= _ACTUAL_LENGTH else _brief(value)
