"""Finds the part of a mixture that breaks a case. It is given a function that asks and scores.

Bisection only proposes. A change is named once fresh answers, with it and without it, prove it.

`worse`, `fails_more_than` and `mostly_holds` are e-values. If the claim is false, the chance that
one ever reaches N is at most 1 in N, however often it is looked at while answers come in.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

Mixture = frozenset[int]
"""The baseline with the changes of these numbers made."""
BASELINE: Mixture = frozenset()


SURE = 100
"""The odds that a cause needs."""
SURE_AGAIN = 20
"""The odds that suffice for another case's cause, while no answer speaks against it."""
HOPELESS = 0.1
STEERING = (20, 400, 8000)
"""The odds that a step of the bisection needs, in each attempt."""
FIRST_ROUND, SHARED_ROUND, MOST_ANSWERS = 4, 3, 30
MOST_ERRORS = 3

# The failure rates, before and after, that a real change may have. Each comes with its weight.
_FALLS = (
    (0.02, 0.98, 0.3),
    (0.1, 0.9, 0.3),
    (0.02, 0.5, 0.15),
    (0.5, 0.98, 0.15),
    (0.25, 0.75, 0.1),
)


class Count(NamedTuple):
    """How often one case held and failed under one mixture. Errors are not counted."""

    held: int = 0
    failed: int = 0

    @property
    def answers(self) -> int:
        return self.held + self.failed

    @property
    def failure_rate(self) -> float:
        """An estimate of the rate, which is never quite 0 or 1."""
        return (self.failed + 0.5) / (self.answers + 1)

    def plus(self, other: "Count") -> "Count":
        return Count(self.held + other.held, self.failed + other.failed)

    def odds(self, rate: float, against: float) -> float:
        """How much likelier these answers are at one failure rate than at another."""
        return (rate / against) ** self.failed * ((1 - rate) / (1 - against)) ** self.held


Ask = Callable[[str, Mixture, int], Count]
"""Asks a case so many times. Errors are left out of the count. It may raise Halted."""


class Halted(Exception):
    """No more calls can be made. The message says why."""


class Unanswered(Exception):
    """A mixture gives errors in place of answers."""


class Bisection:
    """What blame and coverage share. `valid` says whether a mixture can be sent at all."""

    def __init__(self, ask: Ask, valid: Callable[[Mixture], bool]) -> None:
        self.seen: defaultdict[tuple[str, Mixture], Count] = defaultdict(Count)
        self._ask, self._valid = ask, valid
        self._unanswered: set[tuple[str, Mixture]] = set()
        self._rates: dict[str, tuple[float, float]] = {}
        """How often a case fails when it is sound, and when it is broken."""

    def _proposed(self, case: str, among: Mixture, odds: float) -> Mixture:
        def breaks(mixture: Mixture) -> bool:
            return self._broken(case, mixture, odds) > 1

        def usable(mixture: Mixture) -> bool:
            return (case, mixture) not in self._unanswered and self._valid(mixture)

        while True:
            with suppress(Unanswered):  # the next try goes round it, with the answers so far
                return smallest(among, breaks, usable)

    def _broken(self, case: str, mixture: Mixture, odds: float) -> float:
        """The odds that the mixture breaks the case, asking until they are that long either way."""
        sound, broken = self._rates[case]
        while True:
            count = self.seen[case, mixture]
            found = count.odds(broken, sound)
            if not 1 / odds < found < odds or count.answers >= MOST_ANSWERS:
                return found
            self._answers(case, mixture, 1)

    def _proved(self, case: str, culprit: Mixture, *, shared: bool) -> bool:
        """Whether each of its changes matters. Those that cannot be parted are tested as one."""
        lesser = [less for change in sorted(culprit) if self._valid(less := culprit - {change})]
        is_worse = partial(self._is_worse, case, culprit, shared=shared)
        return all(map(is_worse, lesser or [BASELINE]))

    def _is_worse(self, case: str, mixture: Mixture, other: Mixture, *, shared: bool) -> bool:
        """Tests on fresh answers, since those that led here were picked for looking worse."""
        old, new = Count(), self._answers(case, mixture, 2)
        if shared and not new.failed:
            return False
        for total in range(SHARED_ROUND if shared else FIRST_ROUND, MOST_ANSWERS + 1, 2):
            new = new.plus(self._answers(case, mixture, total - new.answers))
            old = old.plus(self._answers(case, other, total - old.answers))
            odds = worse(old, new)
            if odds >= (SURE_AGAIN if shared and not (old.failed or new.held) else SURE):
                self._rates.setdefault(case, (old.failure_rate, new.failure_rate))
                return True
            if odds < (5 * HOPELESS if shared else HOPELESS):
                break
        return False

    def _answers(self, case: str, mixture: Mixture, wanted: int) -> Count:
        count, asked = Count(), 0
        while missing := wanted - count.answers:
            if asked - count.answers >= MOST_ERRORS + count.answers:
                self._unanswered.add((case, mixture))
                raise Unanswered
            more = self._ask(case, mixture, missing)
            self.seen[case, mixture] = self.seen[case, mixture].plus(more)
            count, asked = count.plus(more), asked + missing
        return count


def smallest(
    among: Mixture, breaks: Callable[[Mixture], bool], usable: Callable[[Mixture], bool]
) -> Mixture:
    """Finds the part of `among` that breaks the case, trying only usable mixtures.

    Each round makes the changes one after another, and bisects for the step that breaks the case.
    That step is needed. If it is not enough, its partner is among the steps before it.
    """
    needed, rest = BASELINE, among
    while rest and not (needed and usable(needed) and breaks(needed)):
        path = _path(needed, sorted(rest), usable)
        good, bad = 0, len(path) - 1
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (good, middle) if breaks(path[middle]) else (middle, bad)
        needed, rest = needed | (path[bad] - path[good]), path[good] - needed
    return needed


def _path(
    start: Mixture, changes: Sequence[int], usable: Callable[[Mixture], bool]
) -> list[Mixture]:
    """A change that cannot be made yet waits for the others. Any that never can are one step."""
    path = [start]
    while changes:
        waiting = []
        for change in changes:
            if usable(step := path[-1] | {change}):
                path.append(step)
            else:
                waiting.append(change)
        if len(waiting) == len(changes):
            return [*path, path[-1].union(waiting)]
        changes = waiting
    return path


def worse(before: Count, after: Count) -> float:
    """The odds that `after` fails more often than `before`. Both have as many answers."""
    return sum(
        weight * before.odds(low, (low + high) / 2) * after.odds(high, (low + high) / 2)
        for low, high, weight in _FALLS
    )


def fails_more_than(rate: float, count: Count) -> float:
    return count.odds(1 - (1 - rate) / 5, rate)


def mostly_holds(count: Count) -> float:
    return fails_more_than(0.5, Count(held=count.failed, failed=count.held))
