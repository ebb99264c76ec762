"""The search for the parts of a prompt that some case needs. A mixture lists the parts removed.

Each case is asked without every part that has no guard yet. If it holds, it guards none of them.
If it fails, blame's bisection finds the part that it needs, and fresh answers prove that.
"""

from collections.abc import Sequence
from itertools import product

from evaluation.blame.bisection import (
    BASELINE,
    STEERING,
    SURE_AGAIN,
    Ask,
    Bisection,
    Halted,
    Mixture,
    Unanswered,
)

# How often a case is taken to fail with all that it needs, and without some of that.
_RATES = 0.05, 0.8
# One answer that holds gives these odds. A part is cleared by two, under different mixtures.
_GLANCE = 4


class Guards(Bisection):
    """Parts of different `kinds` never go together, since a rule against a tool needs the tool."""

    def __init__(self, kinds: Sequence[Sequence[int]], ask: Ask) -> None:
        super().__init__(ask, lambda _: True)
        self.guards: dict[int, str] = {}
        """The case that notices, for each part that has one."""
        self.flaky: dict[int, str] = {}
        self.errored: dict[int, str] = {}
        """For a part that is left open, a case that was too flaky to tell, or that gave errors."""
        self.halted: str | None = None
        """Why the search ended early, which leaves open every part that has no guard."""
        self._kinds = kinds
        self._flaky_cases: set[str] = set()

    def run(self, cases: Sequence[str]) -> None:
        """A case may need one part only while another is there, as an exception needs its rule.

        So rounds go on until one finds no new guard, and each also tries every other part.
        """
        self._rates = dict.fromkeys(cases, _RATES)
        known = None
        try:
            for case, kind in product(cases, self._kinds):
                self._go_through(case, frozenset(kind), _GLANCE)
            while known != len(self.guards):
                known, self.flaky, self.errored = len(self.guards), {}, {}
                for case, kind in product(cases, self._kinds):
                    left = [part for part in kind if part not in self.guards]
                    for among in (left, left[::2], left[1::2]):
                        odds = _GLANCE if len(left) > 1 else SURE_AGAIN
                        self._go_through(case, frozenset(among), odds)
        except Halted as halt:
            self.halted = str(halt)

    def _go_through(self, case: str, parts: Mixture, odds: float) -> None:
        waiting = [parts]
        while waiting:
            if not (among := waiting.pop().difference(self.guards)):
                continue
            try:
                needed = self._needed(case, among, odds)
            except Unanswered:
                order, middle = sorted(among), len(among) // 2
                if middle and self._is_answered(case):
                    waiting += frozenset(order[:middle]), frozenset(order[middle:])
                else:
                    self.errored |= dict.fromkeys(among, case)
                continue
            if needed is None:
                self._flaky_cases.add(case)
                self.flaky |= dict.fromkeys(among, case)
            elif len(needed) == 1:
                self.guards[min(needed)] = case
                waiting.append(among)
            elif needed:
                # These stand in for each other, and the proof showed that one alone can go.
                waiting += among - {min(needed)}, frozenset([min(needed)])

    def _needed(self, case: str, among: Mixture, odds: float) -> Mixture | None:
        """The least of these parts whose loss breaks the case, or None if noise hides that."""
        if (case, among) in self._unanswered:
            raise Unanswered
        if case in self._flaky_cases:
            return None
        if self._broken(case, among, odds) <= 1 / odds:
            return BASELINE
        for steering in STEERING[:2]:
            if (broken := self._broken(case, among, steering)) <= 1 / steering:
                return BASELINE
            if broken < steering or self._broken(case, BASELINE, steering) > 1 / steering:
                break
            if self._proved(case, needed := self._proposed(case, among, steering), shared=False):
                return needed
        return None

    def _is_answered(self, case: str) -> bool:
        """Whether the whole prompt gets an answer now, so that errors come from what is removed."""
        try:
            self._answers(case, BASELINE, 1)
        except Unanswered:
            return False
        return True
