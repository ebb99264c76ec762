"""What the items of a case's `checks` share: their keys, their references and their wording."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Annotated, Any, ClassVar

from evaluation.checks.base import Check, ParsedAnswer, Unfit, spell
from evaluation.checks.result import CheckResult, Labels, group_of
from evaluation.common.digests import digest
from evaluation.common.errors import suggest
from evaluation.common.jsontext import dumps
from evaluation.common.phrases import grades
from evaluation.common.specs import Spec, about, fields_of
from evaluation.common.text import clip
from evaluation.common.values import MISSING, JsonPath, canonical, kind_of

REFERENCE = "reference"
BUILT_IN_METRICS = (
    *("passRate", "averageScore", "latencyP50Ms", "latencyP95Ms", "cost", "judgeCost"),
    *("inputTokens", "outputTokens", "modelCalls"),
)

_METRIC = re.compile(r"\w[\w .-]{0,59}(?<! )")
_LABEL_LENGTH = 80
_FULL_LABEL_LENGTH = 300
_ACTUAL_LENGTH = 200


def names_reference(path: str) -> bool:
    return JsonPath.is_valid(path) and JsonPath(path).steps[0] == REFERENCE


def referred(path: str, reference: Mapping[str, Any] | None) -> Any:
    """What a case's reference holds at a path that starts with `reference`, or MISSING."""
    found = JsonPath(path).find({REFERENCE: reference or None})
    return MISSING if found is None or found == "" else found


def _path_rule(path: str) -> Iterator[str]:
    if not JsonPath.is_valid(path):
        yield (
            "Must be like order.items[0].sku or items[*].sku, with no $. Leave it out for the "
            "whole answer."
        )


def _reference_rule(path: str) -> Iterator[str]:
    if not names_reference(path):
        yield "Must be a path in the case's reference, such as reference.answer."


def _metric_rule(name: str) -> Iterator[str]:
    if name in BUILT_IN_METRICS:
        yield f"{name} is built in. Choose another name."
    elif not _METRIC.fullmatch(name):
        yield "Must be a name of up to 60 letters, digits, spaces, '.', '_' and '-'."


class CheckSpec(Spec, frozen=True):
    """The keys of every check. Each type gives `value` its meaning, and may add options."""

    type: Annotated[str, about("The kind of check.")]
    value: Any = None
    path: Annotated[
        str | None,
        about(
            "The part of the answer to test, such as `reply`, `items[-1].sku`, or `items[*].sku` "
            "for a list of them all. By default it is the whole answer.",
            rule=_path_rule,
        ),
    ] = None
    negate: Annotated[bool, about("The check passes when it does not hold.")] = False
    critical: Annotated[
        bool, about("A failure scores the answer 0, and a new violation fails every gate.")
    ] = False
    weight: Annotated[
        float, about("Its share of the score. Any failed check fails the answer.", gt=0)
    ] = 1
    metric: Annotated[
        str | None, about("Names a pass rate that it counts towards.", rule=_metric_rule)
    ] = None

    def value_faults(self) -> Iterator[str]:
        """What is wrong with a value of the right type, given the other keys."""
        return iter(())

    @property
    def least(self) -> float | None:
        """The grade that passes, if it is not what the type asks for by itself."""
        return None


class ReferringSpec(CheckSpec, frozen=True):
    value_from: Annotated[
        str | None,
        about(
            "Takes the value from the case's reference, as in `reference.answer`.",
            rule=_reference_rule,
        ),
    ] = None


Least = Annotated[float | None, about("The grade that passes.", gt=0, le=1)]


class GradedSpec(ReferringSpec, frozen=True):
    min: Least = None

    @property
    def least(self) -> float | None:
        return None if self.min == 1 else self.min


class CustomCheck(Check):
    """A type gives `type`, `Spec`, `wording` and `holds`, and is listed in `CHECK_TYPES`.

    The docstring of its `Spec` is the type's line in the manual.
    """

    label = "check"
    wording: ClassVar[str]
    """Completes "The answer must", before the value."""
    Spec: ClassVar[Any]
    value_key: ClassVar[str]
    """What users call its value."""
    kinds: tuple[str, ...] = ()
    """The JSON types that it can test. Empty means all."""
    evidence_quotes_answer: ClassVar[bool] = False
    """Whether the evidence of `holds` says nothing that the actual value does not."""

    def __init_subclass__(cls) -> None:
        if hasattr(cls, "Spec"):
            place = cls.Spec.__struct_fields__.index("value")
            cls.value_key = cls.Spec.__struct_encode_fields__[place]

    def __init__(self, item: Mapping[str, Any], case: Mapping[str, Any] | None = None) -> None:
        """`item` is one of a case's `checks`, and `case` has that case's fields."""
        spec, self.seen = self._bound(item, case)
        self.spec, self.value = spec, spec.value
        self.metrics = (spec.metric,) if spec.metric else ()
        self.path = None if spec.path is None else JsonPath(spec.path)
        self.negate = self.forbids = spec.negate
        self.weight = Decimal(str(spec.weight))
        self.least: float | None = spec.least
        self.prepare()
        self._claim = claim = self.claim()
        if len(claim) > _LABEL_LENGTH:  # The digest tells apart values that begin alike.
            claim = f"{clip(claim, _LABEL_LENGTH)} ({digest(self.meaning())[:6]})"
        if self.least:
            claim += f", to a grade of {self.least}"
        self._must = "must not" if self.negate else "must"
        self._demand = f"{self._must} {claim}"
        self._place = clip(self.path.written) if self.path else "answer"
        target = f"{self._place} {self._demand}"
        super().__init__(target, self.value, critical=spec.critical)

    @classmethod
    def value_faults(cls, item: Mapping[str, Any], case: Mapping[str, Any] | None) -> list[str]:
        """What is wrong with the value of an item whose other keys are sound."""
        spec, seen = cls._bound(item, case)
        source = item.get("valueFrom") or cls.value_key
        if lacking := [p for p, found in (seen | {source: spec.value}).items() if found is MISSING]:
            known = [f"{REFERENCE}.{key}" for key in (case or {}).get(REFERENCE) or ()]
            return [f"The case has no {clip(path)}.{suggest(path, known)}" for path in lacking]
        faults = fields_of(cls.Spec)[cls.value_key].faults(spec.value) or spec.value_faults()
        return [f"{clip(source)}: {fault}" for fault in faults]

    @classmethod
    def _bound(
        cls, item: Mapping[str, Any], case: Mapping[str, Any] | None
    ) -> tuple[Any, dict[str, Any]]:
        spec = cls.Spec.of(item)
        if path := item.get("valueFrom"):
            found = referred(path, (case or {}).get(REFERENCE))
            spec = spec.replace(value=cls.from_reference(spec, found))
        return spec, cls.seen_of(spec, case) if case else {}

    @classmethod
    def from_reference(cls, spec: Any, value: Any) -> Any:
        """Turns what `valueFrom` found into the check's value. Either may be MISSING."""
        return value

    @classmethod
    def seen_of(cls, spec: Any, case: Mapping[str, Any]) -> dict[str, Any]:
        """The parts of the case that the check reads, beside its value. MISSING is a fault."""
        return {}

    def prepare(self) -> None:
        """Works out, once, what the type needs of its spec."""

    @property
    def group(self) -> str:  # type: ignore[override]
        return group_of(self.metrics, self.path.written if self.path else None)

    def shown(self, subject: Any) -> Any:
        """The subject as JSON, for a result."""
        return subject

    def labels_of(self, subject: Any) -> Labels:
        """A type that sets `labels` says here which ones an answer gave."""
        raise NotImplementedError

    def graded(self, subject: Any, answer: ParsedAnswer) -> dict[str, Any]:
        """A type that gives a grade returns it here, with any other fields of its result."""
        return {}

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
        least = [canonical(self.least)] if self.least else []
        return self.type, where, self.meaning(), *least, "negate" if self.negate else ""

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
        more = self.graded(subject, answer)
        if (grade := more.get("grade")) is not None and self.least:
            holds = grade >= self.least
            evidence = f"{evidence or ''} Its grade is {grades(grade, self.least)[0]}.".strip()
        more["labels"] = None if self.labels is None else self.labels_of(subject)
        subject = self.shown(subject)
        if holds != self.negate:
            return self.result(answer, _kept(subject), **more)
        sentence = evidence or f"It was '{_brief(subject)}'."
        detail = "" if self.evidence_quotes_answer else evidence or ""
        return self._failure(answer, subject, f"{name} {self._demand}. {sentence}", detail, **more)

    def result(
        self, answer: ParsedAnswer, actual: Any, reason: str | None = None, **more: Any
    ) -> CheckResult:
        weight = int(self.weight) if self.weight == int(self.weight) else float(self.weight)
        path = self.path.written if self.path else None
        expected, given = more.pop("labels", None) or (self.labels, ())
        if expected is not None:
            more |= {"expected_labels": expected, "given_labels": given}
        if self.fields is not None and "fields" not in more:
            more["fields"] = {n: {"right": 0, "expected": c, "given": 0} for n, c in self.fields}
        more |= {"negate": self.negate, "weight": weight, "metrics": self.metrics or None}
        return super().result(answer, actual, reason, path=path, **more)

    def _failure(
        self,
        answer: ParsedAnswer,
        actual: Any,
        reason: str,
        detail: str,
        **more: Any,
    ) -> CheckResult:
        full_target = None
        if len(self._claim) > _LABEL_LENGTH:
            full_target = clip(f"{self._place} {self._must} {self._claim}", _FULL_LABEL_LENGTH)
        detail = detail[:1].upper() + detail[1:]
        return self.result(
            answer, _kept(actual), reason, detail=detail, full_target=full_target, **more
        )


def _brief(value: Any) -> str:
    return clip(spell(value), _ACTUAL_LENGTH)


def _kept(value: Any) -> Any:
    """The run already stores the whole answer, so each check need not."""
    return value if len(spell(value)) <= _ACTUAL_LENGTH else _brief(value)
