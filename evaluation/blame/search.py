"""The search for each case's cause: a change, drift or noise."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import StrEnum

from evaluation.blame.bisection import (
    BASELINE,
    FIRST_ROUND,
    HOPELESS,
    MOST_ANSWERS,
    SHARED_ROUND,
    STEERING,
    SURE,
    SURE_AGAIN,
    Ask,
    Bisection,
    Count,
    Halted,
    Mixture,
    Unanswered,
    fails_more_than,
    mostly_holds,
    worse,
)

ENOUGH_CASES = 3
"""A culprit of so many cases is proved for more only if the calls suffice for them all."""

FLAKY = "It is too flaky to tell a change from chance."
UNPROVED = "The candidate is worse, but no one set of changes could be shown to break it."
LIKELY = "It held once with a proved change undone. The calls did not suffice to prove more."
ERRORED = "Its calls gave errors, which are no evidence."


class Cause(StrEnum):
    CHANGE = "CHANGE"
    CODE = "CODE"
    DRIFT = "DRIFT"
    NOISE = "NOISE"
    UNKNOWN = "UNKNOWN"


@dataclass(frozen=True)
class Finding:
    cause: Cause
    reason: str = ""
    """Why the cause is unknown."""
    culprit: Mixture = BASELINE
    undoing_fixes: bool | None = None
    also: Mixture = BASELINE
    """Other changes that break the case without the culprit."""
    likely: Mixture = BASELINE
    """Another case's culprit. One answer held without it, which is no proof."""


class Search(Bisection):
    """`left` tells about how many more answers the limit on calls allows.

    `unchanged` gives the finding for a case that fails with none of the changes made.
    """

    def __init__(
        self,
        changes: int,
        ask: Ask,
        valid: Callable[[Mixture], bool],
        left: Callable[[], float] = lambda: math.inf,
        unchanged: Callable[[str], Finding] = lambda _: Finding(Cause.DRIFT),
    ) -> None:
        super().__init__(ask, valid)
        self.candidate: Mixture = frozenset(range(changes))
        self._left, self._unchanged = left, unchanged
        self._found: dict[str, Finding] = {}
        self._kinds = Counter[tuple[Cause, Mixture, bool | None]]()
        self._culprits: list[Mixture] = []
        self._is_short = False

    def run(self, cases: Mapping[str, Count]) -> dict[str, Finding]:
        """Finds each case's cause. `cases` has their counts in the baseline's report."""
        for number, (case, approved) in enumerate(cases.items()):
            try:
                found = self._screened(case, len(cases) - number) or self._explain(case, approved)
            except Unanswered:
                found = Finding(Cause.UNKNOWN, ERRORED)
            except Halted as halt:
                found = Finding(Cause.UNKNOWN, str(halt))
            self._found[case] = found
            self._kinds[found.cause, found.culprit, found.undoing_fixes] += 1
        for case, finding in self._found.items():
            if finding.undoing_fixes is False:
                with suppress(Unanswered, Halted):
                    self._found[case] = self._look_further(case, finding)
        return self._found

    def _screened(self, case: str, waiting: int) -> Finding | None:
        """Spends one answer on a case, so that the calls reach those that have another cause."""
        common = [c for c in self._culprits if self._kinds[Cause.CHANGE, c, True] >= ENOUGH_CASES]
        if common and waiting * _answers_to_share(len(self.candidate)) > self._left():
            self._is_short = True
        for culprit in common if self._is_short else ():
            if self._answers(case, self.candidate - culprit, 1).held:
                return Finding(Cause.UNKNOWN, LIKELY, likely=culprit)
        return None

    def _explain(self, case: str, approved: Count) -> Finding:
        if culprit := self._shared(case, self.candidate):
            return self._blamed(case, culprit, SURE_AGAIN)
        if finding := self._without_a_change(case, approved):
            return finding
        if culprit := self._culprit(case, self.candidate):
            return self._blamed(case, culprit, 10 * SURE)
        return Finding(Cause.UNKNOWN, UNPROVED)

    def _without_a_change(self, case: str, approved: Count) -> Finding | None:
        """Looks for drift or noise. Returns None if the candidate is surely the worse today."""
        old = new = Count()
        for total in range(FIRST_ROUND, MOST_ANSWERS + 1, 2):
            # While one side alone is on its way to settling the matter, the other is not asked.
            if new.failed or not new.answers or not self.candidate:
                old = old.plus(self._answers(case, BASELINE, total - old.answers))
            # The fewer answers were approved, the flakier the case may always have been.
            drift = fails_more_than((1 + approved.failure_rate) / 2, old)
            if drift >= self._needed(Cause.DRIFT, Cause.CODE, against=old.held):
                return self._unchanged(case)
            if not old.held:
                continue
            if self.candidate:
                new = new.plus(self._answers(case, self.candidate, total - new.answers))
            else:
                new = old
            noise = mostly_holds(new)
            change = worse(old, new) if old.answers == new.answers else 1
            if (not new.failed or change < HOPELESS) and noise >= self._needed(
                Cause.NOISE, against=new.failed
            ):
                return Finding(Cause.NOISE)
            if change >= SURE:
                self._rates[case] = old.failure_rate, new.failure_rate
                return None
            if change < HOPELESS and max(drift, noise) < HOPELESS:
                break
        return Finding(Cause.UNKNOWN, FLAKY)

    def _needed(self, *causes: Cause, against: int) -> int:
        is_known = any(known in causes for known, *_ in self._kinds)
        return SURE_AGAIN if is_known and not against else SURE

    def _shared(self, case: str, among: Mixture) -> Mixture | None:
        """The culprit of another case, if it is this one's too."""
        known = (culprit for culprit in self._culprits if culprit <= among)
        with suppress(Unanswered):
            return next((each for each in known if self._proved(case, each, shared=True)), None)
        return None

    def _culprit(self, case: str, among: Mixture) -> Mixture | None:
        for odds in STEERING:
            culprit = self._proposed(case, among, odds)
            is_proved_already = culprit == self.candidate and len(culprit) == 1
            if is_proved_already or self._proved(case, culprit, shared=False):
                if culprit not in self._culprits:
                    self._culprits.append(culprit)
                return culprit
        return None

    def _blamed(self, case: str, culprit: Mixture, odds: float) -> Finding:
        undone, fixes = self.candidate - culprit, None
        if not undone:
            fixes = True
        elif self._valid(undone):
            with suppress(Unanswered, Halted):
                found = self._broken(case, undone, odds)
                fixes = None if 1 / odds < found < odds else found < 1
        return Finding(Cause.CHANGE, culprit=culprit, undoing_fixes=fixes)

    def _look_further(self, case: str, first: Finding) -> Finding:
        """The rest breaks the case too. If undoing that alone fixes it, the first was no cause.

        That happens when an instruction is dropped in one place and reworded in another.
        """
        rest = self.candidate - first.culprit
        if not (culprit := self._shared(case, rest) or self._culprit(case, rest)):
            return first
        second = self._blamed(case, culprit, SURE)
        return second if second.undoing_fixes else replace(first, also=culprit)


def expected_answers(cases: int, changes: int) -> int:
    """Estimates the answers needed if one change broke every case and the model is steady."""
    bisecting = 2 * math.ceil(math.log2(changes)) + 2 + 2 * FIRST_ROUND + 3 if changes > 1 else 0
    return 2 * FIRST_ROUND + bisecting + (cases - 1) * _answers_to_share(changes)


def _answers_to_share(changes: int) -> int:
    """What it takes to prove another case's culprit for one more case."""
    return 2 * SHARED_ROUND + 2 * (changes > 1)
