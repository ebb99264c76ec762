"""The statistics of a comparison, as values, as JSON fields and in words."""

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from evaluation.common.phrases import counted, listing, percent, points
from evaluation.common.specs import camel


class Interval(NamedTuple):
    """A 95% interval."""

    low: float
    high: float


@dataclass(frozen=True, slots=True)
class PassRate:
    """From 0 to 1. Each case counts once, with the share of its answers that passed."""

    rate: float
    interval: Interval


@dataclass(frozen=True, slots=True)
class CaseChange:
    """`p_value` is for the pass counts: one-sided, in the direction they moved, uncorrected."""

    name: str
    baseline_passes: int
    baseline_answers: int
    candidate_passes: int
    candidate_answers: int
    score_difference: float
    p_value: float

    @property
    def repeats(self) -> int:
        """The answers on the side that has fewer."""
        return min(self.baseline_answers, self.candidate_answers)


@dataclass(frozen=True, slots=True)
class GradeTest:
    """How one check's grades moved, in the cases where it gave partial credit on either side."""

    label: str
    lower_cases: int
    higher_cases: int
    mean_difference: float
    """Over all compared cases."""
    p_value: float
    dropped: bool
    worse_cases: list[str]
    """The cases whose every answer has a lower grade than all the baseline's, beyond chance."""

    def __str__(self) -> str:
        moved = f"fell in {counted(self.lower_cases, 'case')} and rose in {self.higher_cases}"
        chance = f" Chance alone gives such a fall {percent(self.p_value)} of the time."
        return f"The grade for {self.label} {moved}.{chance if self.mean_difference < 0 else ''}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Statistics:
    """Over the cases that both sides answered. None stands for what cannot be computed."""

    alpha: float
    compared_cases: int = 0
    equal_repeats: bool = True
    mean_difference: float | None = None
    interval: Interval | None = None
    p_value: float | None = None
    score_dropped: bool = False
    baseline_pass_rate: PassRate | None = None
    candidate_pass_rate: PassRate | None = None
    pass_rate_p_value: float | None = None
    runs_p_value: float | None = None
    pass_rate_dropped: bool = False
    worse_cases: list[CaseChange] = field(default_factory=list)
    better_cases: list[CaseChange] = field(default_factory=list)
    flaky_cases: list[CaseChange] = field(default_factory=list)
    broken_critical_cases: list[CaseChange] = field(default_factory=list)
    score_drop_cases: list[CaseChange] = field(default_factory=list)
    grades: list[GradeTest] = field(default_factory=list)
    can_detect_regression: bool = False
    can_detect_broken_case: bool = False
    repeats_needed: int | None = None
    cases_needed: int | None = None

    def as_fields(self) -> dict[str, Any]:
        return _as_json(self)

    def summary(self, *, first_runs: bool = False) -> list[str]:
        """`first_runs` is for a candidate under a stopping rule, whose verdict has other tests."""
        old, new = self.baseline_pass_rate, self.candidate_pass_rate
        if self.mean_difference is None or self.p_value is None or not old or not new:
            return ["No case has comparable answers on both sides, so there are no statistics."]

        moved = f"changed by {points(self.mean_difference)} points"
        score = f"Over {counted(self.compared_cases, 'case')}, the mean score "
        score += moved if self.mean_difference else "did not change"
        if self.interval:
            score += f" (95% interval {points(self.interval.low)} to {points(self.interval.high)})."
        else:
            score += ". That is too few cases for a 95% interval, which takes 6."
        sentences = [score]
        if first_runs:
            sentences.insert(0, "These figures are of each case's first run.")
        elif self.mean_difference < 0:
            sentences.append(
                f"Chance alone gives a drop this large {percent(self.p_value)} of the time."
            )
        if not (self.equal_repeats or first_runs):
            sentences.append(
                "The sides have different numbers of answers, so those figures are approximate."
            )
        return [
            *sentences,
            f"The pass rate was {_rate(old)} and is now {_rate(new)}.",
            *(str(each) for each in self.grades if each.lower_cases or each.higher_cases),
            *listing("got worse beyond chance", names(self.worse_cases)),
            *listing("got better beyond chance", names(self.better_cases)),
            *listing("with a broken critical check", names(self.broken_critical_cases)),
            *listing("flaky, with both passes and failures", names(self.flaky_cases)),
        ]


def names(changes: list[CaseChange]) -> list[str]:
    return [change.name for change in changes]


def _rate(passing: PassRate) -> str:
    low, high = passing.interval
    return f"{percent(passing.rate)} (95% interval {percent(low)} to {percent(high)})"


def _as_json(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if isinstance(value, Interval):
        return value._asdict()
    if type(value) in _KEYS:
        return {key: _as_json(getattr(value, name)) for name, key in _KEYS[type(value)]}
    return value


_KEYS: dict[type, list[tuple[str, str]]] = {
    kind: [(f.name, camel(f.name)) for f in fields(kind)]
    for kind in (Statistics, CaseChange, GradeTest, PassRate)
}
