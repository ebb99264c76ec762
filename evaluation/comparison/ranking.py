"""Which of several variants do worse than the best one, beyond chance."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from math import fsum
from typing import Any

from evaluation.common.errors import InvalidInput
from evaluation.common.phrases import counted
from evaluation.comparison.differences import version_differences
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate, check_gate
from evaluation.comparison.grades import COMPARED, grade_changes
from evaluation.comparison.results import NOTHING_CHECKED, Pair, Results, baseline_fault
from evaluation.comparison.statistics.counts import Table, pooled_p_drop, wilson
from evaluation.comparison.statistics.figures import Interval, PassRate
from evaluation.comparison.statistics.grades import differences, moved_grades
from evaluation.comparison.statistics.paired import cases_needed, pass_rate_p_value
from evaluation.comparison.statistics.signflip import SignFlip


class Place(StrEnum):
    BEST = "BEST"
    WITHIN_CHANCE = "WITHIN_CHANCE"
    WORSE = "WORSE"
    NOT_RANKED = "NOT_RANKED"


@dataclass(frozen=True, slots=True)
class Standing:
    place: Place
    pass_rate: PassRate | None
    """The pass rate over the cases that have an answer."""
    p_value: float | None = None
    """The p-value against the best variant, already corrected for the number of pairs."""
    fault: str | None = None
    """Why it is not ranked, in words that follow "the run"."""

    def __str__(self) -> str:
        return {
            Place.BEST: "best",
            Place.WITHIN_CHANCE: "within chance of the best",
            Place.WORSE: "worse beyond chance",
            Place.NOT_RANKED: f"not ranked: it {self.fault}",
        }[self.place]

    def as_fields(self) -> dict[str, Any]:
        rate = self.pass_rate
        return {
            "place": self.place.value,
            "passRate": rate and {"rate": rate.rate, "interval": rate.interval._asdict()},
            "pValue": self.p_value,
            "fault": self.fault,
        }


@dataclass(frozen=True, slots=True)
class Ranking:
    standings: list[Standing]
    """One standing for each variant, in their order."""
    notes: list[str]


def rank(
    variants: Sequence[Results], alpha: float = DEFAULT_ALPHA, *, judge_follows: bool = False
) -> Ranking:
    """Raises InvalidInput unless all the variants have the same cases, rules and judge.

    The best is chosen after the fact, so any variant could have been tested against any other.
    Alpha is therefore shared among all ordered pairs, which keeps the chance of calling any
    variant worse than its equal within alpha. The best has the highest rate, and of those
    that share it the highest grades.

    With no checks, none is ranked. With `judge_follows` they are left level, for `rank_pairwise`.
    """
    check_gate(Gate.SIGNIFICANT, alpha)
    _refuse_differences(variants)
    # The cases that lack an answer could be the hard ones, so an incomplete variant has no place.
    faults = [baseline_fault(each) or (None if each.cases else "has no case") for each in variants]
    rates = [_rate(each.checked) for each in variants]
    sound = {at: each for at, each in enumerate(variants) if not faults[at]}
    notes = []
    if not judge_follows and all(each.checked.checks_nothing for each in sound.values()):
        notes = [NOTHING_CHECKED] if any(not each.pairwise for each in sound.values()) else []
        faults, sound = [fault or "has no check in any case" for fault in faults], {}
    ranked = {
        at: (rates[at] or 0, _grades_ahead(each, sound.values())) for at, each in sound.items()
    }
    best = max(ranked, key=ranked.__getitem__, default=0)
    pairs = len(ranked) * (len(ranked) - 1)

    def standing(at: int) -> Standing:
        shown = _with_interval(rates[at], variants[at].checked)
        if faults[at]:
            return Standing(Place.NOT_RANKED, shown, fault=faults[at])
        if ranked[at] == ranked[best]:
            return Standing(Place.BEST, shown)
        p_value = min(1.0, pairs * _p_lower(variants[best], variants[at]))
        return Standing(Place.WORSE if p_value <= alpha else Place.WITHIN_CHANCE, shown, p_value)

    if pairs and len(variants[best].cases) < (needed := cases_needed(alpha / pairs)):
        notes = [
            f"With {counted(len(variants[best].cases), 'case')}, no difference can be told from "
            f"chance. {len(ranked)} variants take at least {needed} cases."
        ]
    return Ranking([standing(at) for at in range(len(variants))], notes)


def _refuse_differences(variants: Sequence[Results]) -> None:
    # A variant whose judge is unknown differs from none, so it cannot be the yardstick.
    first = max(variants, key=lambda each: bool(each.judge_versions), default=None)
    for other in variants:
        if first and other is not first and (differences := version_differences(first, other)):
            raise InvalidInput({"variants": differences.reasons})
    if len({each.pairwise for each in variants}) > 1:
        raise InvalidInput({"variants": ["They were not all judged pairwise in the same way."]})


def _rate(results: Results) -> Fraction | None:
    """Each case counts once, with the share of its answers that passed."""
    shares = Counter((case.passes, case.answers) for case in results.cases if case.answers)
    total = sum(Fraction(*share) * cases for share, cases in shares.items())
    return Fraction(total, shares.total()) if shares else None


def _paired(one: Results, other: Results) -> list[Pair]:
    cases = {case.name: case for case in one.cases}
    return [(cases[case.name], case) for case in other.cases]


def _grades_ahead(results: Results, others: Iterable[Results]) -> float:
    """How far its grades are above the other variants', in all."""
    pairs = (pair for other in others for pair in _paired(other, results))
    return round(fsum(c.difference for pair in pairs for c in grade_changes(*pair)), COMPARED - 2)


def _with_interval(rate: Fraction | None, results: Results) -> PassRate | None:
    if rate is None:
        return None
    answered = sum(bool(case.answers) for case in results.cases)
    return PassRate(float(rate), Interval(*wilson(float(rate), answered)))


def _p_lower(best: Results, other: Results) -> float:
    """How often chance alone leaves `other` this far behind, case by case."""
    pairs = _paired(best, other)
    tables = Counter(Table(old.passes, old.answers, new.passes, new.answers) for old, new in pairs)
    # With unequal repeats the signs are not a fair coin, so the exact test of runs must agree.
    even = all(table.old_runs == table.new_runs for table in tables)
    of_passes = max(pass_rate_p_value(tables), 0 if even else pooled_p_drop(tables))
    moved = max(moved_grades(pairs).values(), key=len, default=[]) if even else []
    if not moved:
        return of_passes
    tests = 1 + any(table.old_passes != table.new_passes for table in tables)
    return tests * min(of_passes, SignFlip(differences(moved)).p_drop)
