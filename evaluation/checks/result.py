"""What one check found in one answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evaluation.common.specs import camel

JUDGE, PYTHON = "judge", "python"
UNREAD = "UNREAD"
"""The finding of a check that could not read what it tests. It neither held nor was violated."""
ELSEWHERE = "ELSEWHERE"
"""The finding of a check that could not read its part, and found what it forbids in the rest."""
OF_THE_CALL = ("model_version", "input_tokens", "cached_input_tokens", "output_tokens")
"""What a judgement keeps of the call that gave it, and a judge check's result of the judgement."""

Labels = tuple[Sequence[str], Sequence[str]]
"""Those expected, and those that the answer gave."""


@dataclass(frozen=True, slots=True)
class CheckResult:
    type: str
    target: str
    """The field, the phrase, or for an item of `checks`, a label that says what it demands."""
    passed: bool
    critical: bool
    expected: Any
    actual: Any
    reason: str | None

    negate: bool | None = None
    """None unless the check is an item of `checks`. Only those have a weight and a path."""
    weight: float = 1
    path: str | None = None
    full_target: str | None = None
    """The label of a failed check with more of its value, when `target` had to shorten that."""
    detail: str | None = None
    """What the reason adds to the target and the actual value. None stands for all of it."""

    finding: str | None = None
    """UNREAD or ELSEWHERE, for a failed check that could not read what it tests."""
    answer_unread: bool = False
    """Whether the answer failed as a whole, so that only the checks that forbid looked at it."""

    metrics: Sequence[str] | None = None
    expected_labels: Sequence[str] | None = None
    given_labels: Sequence[str] | None = None

    question_key: str | None = None
    holds: bool | None = None
    judge_reason: str | None = None
    judge_model_version: str | None = None
    judge_input_tokens: int | None = None
    judge_cached_input_tokens: int | None = None
    judge_output_tokens: int | None = None

    @property
    def violated(self) -> bool:
        """Whether the answer is known to break the check, rather than not known to meet it."""
        is_undecided = (self.reason or "").startswith(undecided(self.target))
        return not (self.passed or self.finding == UNREAD or is_undecided)

    def as_fields(self, *, details: bool = False) -> dict[str, Any]:
        """Under the API's names. An answers file also keeps the `details` that the gate prints."""
        fields = {
            "type": self.type,
            "target": self.target,
            "passed": self.passed,
            "critical": self.critical,
            "expected": self.expected,
            "actual": self.actual,
            "reason": self.reason,
        }
        if self.negate is not None:
            fields |= {"negate": self.negate, "weight": self.weight, "path": self.path}
        if self.finding:
            fields["finding"] = self.finding
        if self.answer_unread:
            fields["answerUnread"] = True
        if self.metrics:
            fields["metrics"] = list(self.metrics)
        if self.expected_labels is not None:
            fields["expectedLabels"] = list(self.expected_labels)
            fields["givenLabels"] = list(self.given_labels or ())
        if self.type == PYTHON:
            fields |= {"questionKey": self.question_key, "holds": self.holds}
        if self.type == JUDGE:
            fields["questionKey"] = self.question_key
            fields |= {"holds": self.holds, "judgeReason": self.judge_reason}
            of_the_call = {camel(f"judge_{n}"): getattr(self, f"judge_{n}") for n in OF_THE_CALL}
            fields |= {key: value for key, value in of_the_call.items() if value is not None}
        if details and self.full_target is not None:
            fields["fullTarget"] = self.full_target
        if details and self.detail is not None:
            fields["detail"] = self.detail
        return fields

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "CheckResult":
        """From a value that `is_check_result` accepts."""
        return cls(
            *(fields.get(key) for key in _REQUIRED),  # type: ignore[arg-type]
            **{name: fields[key] for key, (name, _) in _OPTIONAL.items() if key in fields},
        )


_REQUIRED = ("type", "target", "passed", "critical", "expected", "actual", "reason")
_LISTS = ("metrics", "expectedLabels", "givenLabels")
_OPTIONAL: dict[str, tuple[str, type | tuple[type, ...]]] = {
    "negate": ("negate", bool),
    "weight": ("weight", (int, float)),
    "path": ("path", str),
    "fullTarget": ("full_target", str),
    "detail": ("detail", str),
    "finding": ("finding", str),
    "answerUnread": ("answer_unread", bool),
    "metrics": ("metrics", list),
    "expectedLabels": ("expected_labels", list),
    "givenLabels": ("given_labels", list),
    "questionKey": ("question_key", str),
    "holds": ("holds", bool),
    "judgeReason": ("judge_reason", str),
    "judgeModelVersion": ("judge_model_version", str),
    "judgeInputTokens": ("judge_input_tokens", int),
    "judgeCachedInputTokens": ("judge_cached_input_tokens", int),
    "judgeOutputTokens": ("judge_output_tokens", int),
}


def undecided(target: str) -> str:
    """How the reason of an undecided check begins. Stored results are told apart by it."""
    return f"The check '{target}' could not be decided."


def checks_ran(results: Sequence[CheckResult]) -> bool:
    """Whether these are the results of all of a case's checks, on an answer that could be read."""
    return bool(results) and not results[0].answer_unread


def is_check_result(item: Any) -> bool:
    """Whether a value from a file has the shape that `as_fields` gives."""
    if not isinstance(item, dict) or not {"expected", "actual"} <= item.keys():
        return False
    flags = [item.get("passed"), item.get("critical")]
    texts = [item.get("type"), item.get("target"), "" if flags[0] else item.get("reason")]
    return (
        all(type(flag) is bool for flag in flags)
        and all(type(text) is str for text in texts)
        and all(
            item.get(key) is None or isinstance(item[key], kind)
            for key, (_, kind) in _OPTIONAL.items()
        )
        and all(isinstance(text, str) for key in _LISTS for text in item.get(key) or ())
    )


def group_of(metrics: Sequence[str] | None, path: str | None) -> str:
    """The name under which a check's labels are counted."""
    return metrics[0] if metrics else path or "answer"
