"""What the pages say of each case of a comparison, so that none contradicts its verdict."""

from collections.abc import Iterator
from enum import StrEnum

from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import Gate, Verdict


class Mark(StrEnum):
    """Worst first."""

    REGRESSED = "REGRESSED"
    UNDECIDED = "UNDECIDED"
    ERROR = "ERROR"
    NOT_COMPARABLE = "NOT_COMPARABLE"
    WITHIN_CHANCE = "WITHIN_CHANCE"
    IMPROVED = "IMPROVED"
    UNCHANGED = "UNCHANGED"


TO_REVIEW = (Mark.REGRESSED, Mark.UNDECIDED)


def marked(comparison: Comparison) -> Iterator[tuple[Mark, CaseComparison]]:
    """Only a case that the gate holds against the candidate has regressed."""
    failing, statistics = {case.name for case in comparison.failing}, comparison.statistics
    better = {case.name for case in statistics.better_cases}
    critical = {case.name for case in statistics.broken_critical_cases}
    strict = comparison.gate is Gate.STRICT
    rose = strict or bool(statistics.interval and statistics.interval.low > 0)
    # Without a verdict, or with one that rests on a threshold, nothing says that it was chance.
    cleared = not strict and (comparison.verdict is Verdict.HOLDS or bool(failing))

    def mark(case: CaseComparison) -> Mark:
        if case.name in failing:
            return Mark.REGRESSED
        if case.answered_worse and (case.name in critical or not cleared):
            return Mark.UNDECIDED
        if any(side and side.all_errors for side in (case.baseline, case.candidate)):
            return Mark.ERROR
        if case.answered_worse or (
            case.outcome is Outcome.IMPROVED and not (rose or case.name in better)
        ):
            return Mark.WITHIN_CHANCE
        return Mark(case.outcome)

    return ((mark(case), case) for case in comparison.cases)
