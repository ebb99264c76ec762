"""What one check found in one answer."""

from collections.abc import Sequence
from typing import Annotated, Any, NotRequired, TypedDict

import msgspec

from evaluation.common.digests import digest
from evaluation.common.specs import Spec, fields_of
from evaluation.common.text import clip

JUDGE, PYTHON = "judge", "python"
UNREAD = "UNREAD"
"""The finding of a check that could not read what it tests. It neither held nor was violated."""
ELSEWHERE = "ELSEWHERE"
"""The finding of a check that could not read its part, and found what it forbids in the rest."""
OF_THE_CALL = (
    *("model_version", "input_tokens", "cached_input_tokens", "output_tokens"),
    *("cache_write_tokens", "hour_cache_write_tokens", "vendor", "model"),
)
"""What a judgement keeps of the call that gave it, and a judge check's result of the judgement."""

Labels = tuple[Sequence[str], Sequence[str]]
"""The labels that were expected, and those that the answer gave."""

OTHER_FIELDS = "(other fields)"
"""The name under which `records` counts every field that no expected record has."""

Share = Annotated[float, msgspec.Meta(ge=0, le=1)]
_Count = Annotated[int, msgspec.Meta(ge=0, le=2**31)]


class FieldCounts(TypedDict):
    """In how many records one field was right, was expected, and was given."""

    right: _Count
    expected: _Count
    given: _Count


class Difference(TypedDict):
    """A record or a field that is wrong, missing, extra or repeated. The values are JSON text."""

    kind: str
    record: str
    field: NotRequired[str]
    expected: NotRequired[str]
    actual: NotRequired[str]


class CheckResult(Spec, frozen=True):
    """The fields stand in the order in which an answers file has them."""

    type: str
    target: str
    """The field, the phrase, or for an item of `checks`, a label that says what it demands."""
    passed: bool
    critical: bool
    expected: Any
    actual: Any
    reason: str | None = None

    negate: bool | None = None
    """This is None unless the check is an item of `checks`. Only those have a weight and path."""
    weight: float | None = None
    path: str | None = None
    finding: str | None = None
    """UNREAD or ELSEWHERE, for a failed check that could not read what it tests."""
    answer_unread: bool | None = None
    """Whether the answer failed as a whole, so that only the checks that forbid looked at it."""

    metrics: Sequence[str] | None = None
    expected_labels: Sequence[str] | None = None
    given_labels: Sequence[str] | None = None

    grade: Share | None = None
    """How nearly the answer is right, before any `negate`, for a check that gives a grade."""
    fields: dict[str, FieldCounts] | None = None
    differences: list[Difference] | None = None
    more_differences: int | None = None

    question_key: str | None = None
    holds: bool | None = None
    judge_reason: str | None = None
    judge_model_version: str | None = None
    judge_input_tokens: int | None = None
    judge_cached_input_tokens: int | None = None
    judge_output_tokens: int | None = None
    judge_cache_write_tokens: int | None = None
    judge_hour_cache_write_tokens: int | None = None
    judge_vendor: str | None = None
    judge_model: str | None = None
    judge_saw_results: bool | None = None
    """Whether the judge was shown what real tools returned, which its reason may repeat."""

    full_target: str | None = None
    """The label of a failed check with more of its value, when `target` had to shorten that."""
    detail: str | None = None
    """What the reason adds to the target and the actual value. None stands for all of it."""

    @property
    def violated(self) -> bool:
        """Whether the answer is known to break the check, rather than not known to meet it."""
        is_undecided = (self.reason or "").startswith(undecided(self.target))
        return not (self.passed or self.finding == UNREAD or is_undecided)

    def as_fields(self, *, details: bool = False) -> dict[str, Any]:
        """Uses the API's names. An answers file also keeps the `details` that the gate prints."""
        shown = _ALWAYS if self.negate is None else _BY_TYPE.get(self.type, _OF_AN_ITEM)
        pairs = zip(_KEYS if details else _KEYS[:-2], msgspec.structs.astuple(self), strict=False)
        return {
            key: list(value) if type(value) is tuple else value
            for key, value in pairs
            if value is not None or key in shown
        }


_KEYS = tuple(fields_of(CheckResult))
# These keys are written even when they are null.
_ALWAYS = {"expected", "actual", "reason"}
_OF_AN_ITEM = {*_ALWAYS, "path"}
_BY_TYPE = {
    PYTHON: {*_OF_AN_ITEM, "questionKey", "holds"},
    JUDGE: {*_OF_AN_ITEM, "questionKey", "holds", "judgeReason"},
}


def undecided(target: str) -> str:
    """How the reason of an undecided check begins. Stored results are told apart by it."""
    return f"The check '{target}' could not be decided."


def checks_ran(results: Sequence[CheckResult]) -> bool:
    """Whether these are the results of all of a case's checks, on an answer that could be read."""
    return bool(results) and not results[0].answer_unread


def is_check_result(item: Any) -> bool:
    """Whether a value from a file has the shape that `as_fields` gives."""
    try:
        result = msgspec.convert(item, CheckResult)
    except msgspec.ValidationError:
        return False
    return result.passed or result.reason is not None


def as_label(text: str) -> str:
    """A digest tells apart long labels that begin alike, or a wrong one would count as right."""
    return text if (short := clip(text)) == text else f"{short} ({digest(text)[:6]})"


def group_of(metrics: Sequence[str] | None, path: str | None) -> str:
    """The name under which a check's labels are counted."""
    return metrics[0] if metrics else path or "answer"
