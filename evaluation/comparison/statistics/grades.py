"""Whether grades fell beyond chance, in the mean or in single cases."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from evaluation.comparison.grades import GradeChange, grade_changes
from evaluation.comparison.results import CaseResult, Pair
from evaluation.comparison.statistics.figures import GradeTest
from evaluation.comparison.statistics.signflip import SignFlip

TOGETHER = "all checks together"
"""Stands beside the labels of several checks, each of which may be in too few cases to tell."""
_UNIT = 100_000
_FEWEST_ORDERS = 20  # Three answers on each side, as fewer stand apart too often to tell anything.


class Moved(NamedTuple):
    """A check whose grade is not the same in all of one case's answers, on the two sides."""

    old: CaseResult
    new: CaseResult
    change: GradeChange

    @property
    def orders(self) -> int:
        """In how many ways the answers can be dealt to the sides. At most one sets them apart."""
        return math.comb(self.old.answers + self.new.answers, self.new.answers)


def moved_grades(pairs: Iterable[Pair]) -> dict[str, list[Moved]]:
    """By the label of the check. Which are listed does not depend on which side did better."""
    moved = defaultdict(list)
    for old, new in pairs:
        for change in grade_changes(old, new):
            if min(each.lowest for each in change) < max(each.highest for each in change):
                moved[change.after.label].append(Moved(old, new, change))
    together = {TOGETHER: list(chain(*moved.values()))} if len(moved) > 1 else {}
    return dict(sorted(moved.items())) | together


def differences(moved: Iterable[Moved]) -> list[int]:
    """One whole number for each case, since the checks of one answer vary together."""
    by_case = Counter[str]()
    for _, new, change in moved:
        size = math.ceil(round(_UNIT * abs(change.difference), 3))
        by_case[new.name] += size if change.difference > 0 else -size
    return list(by_case.values())


def tests_of_grades(moved: dict[str, list[Moved]], cases: int, level: float) -> list[GradeTest]:
    """The checks share `level`."""
    return [_test(label, each, cases, level / len(moved)) for label, each in moved.items()]


def _test(label: str, moved: Sequence[Moved], cases: int, level: float) -> GradeTest:
    """The mean has all of `level`, or half if there are answers enough to test single cases."""
    telling = list({m.new.name: m for m in moved if m.orders >= _FEWEST_ORDERS}.values())
    expected = math.fsum(1 / each.orders for each in telling)
    if is_tested := bool(telling) and _chance_of(len(telling), expected) <= level / 2:
        level /= 2
    apart = sorted(each.new.name for each in telling if each.change.is_apart)
    changes = differences(moved)
    p_value = SignFlip(changes).p_drop
    # With unequal repeats the signs are not a fair coin, so the other cases must agree.
    even = [each for each in moved if each.old.answers == each.new.answers]
    agree = len(even) == len(moved) or SignFlip(differences(even)).p_drop <= level
    return GradeTest(
        label=label,
        lower_cases=sum(change < 0 for change in changes),
        higher_cases=sum(change > 0 for change in changes),
        mean_difference=round(math.fsum(each.change.difference for each in moved) / cases, 9),
        p_value=p_value,
        dropped=p_value <= level and agree,
        worse_cases=apart if is_tested and _chance_of(len(apart), expected) <= level else [],
    )


def _chance_of(together: int, expected: float) -> float:
    """A bound on how often chance sets that many cases apart at once."""
    return math.exp(min(0, together * math.log(expected) - math.lgamma(together + 1)))
