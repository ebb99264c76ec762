"""Tests on counts of wins, losses and ties."""

import math
from statistics import NormalDist
from typing import NamedTuple


class Record(NamedTuple):
    wins: int
    losses: int
    ties: int

    @property
    def p_worse(self) -> float:
        """The one-sided sign test: how often a fair coin gives so few wins."""
        tosses = self.wins + self.losses
        every = math.lgamma(tosses + 1) - tosses * math.log(2)
        ways = (math.lgamma(k + 1) + math.lgamma(tosses - k + 1) for k in range(self.wins + 1))
        return min(1.0, sum(math.exp(every - each) for each in ways))

    def is_worse(self, alpha: float) -> bool:
        return self.losses > self.wins and self.p_worse <= alpha

    def rules_out(self, margin: float, alpha: float) -> bool:
        """Whether the share of losses less the share of wins is shown to be under `margin`.

        This is Tango's score test for paired proportions. The net loss moves in steps of one
        among ties and of two without them, and is corrected by half of that step.
        """
        cases, decided, net = sum(self), self.wins + self.losses, self.losses - self.wins
        if not cases:
            return False
        # The likeliest share of wins, if the net loss were just the margin.
        slope = (2 * cases - net) * margin - decided
        root = math.sqrt(slope**2 + 8 * cases * self.wins * margin * (1 - margin))
        wins = (root - slope) / (4 * cases)
        spread = math.sqrt(cases * (2 * wins + margin * (1 - margin)))
        room = cases * margin - net - (1 + decided / cases) / 2
        return NormalDist().cdf(-room / spread) <= alpha

    def holds(self, margin: float, alpha: float) -> bool:
        return self.rules_out(margin, alpha) and not self.is_worse(alpha)

    def cases_for_verdict(self, margin: float, alpha: float) -> int:
        """How many cases would settle it either way, if they fell in the same shares."""
        had = size = max(sum(self), 1)
        while True:
            size += 1 + size // 50
            wins, losses = (count * size // had for count in (self.wins, self.losses))
            larger = Record(wins, losses, size - wins - losses)
            if larger.is_worse(alpha) or larger.rules_out(margin, alpha):
                return size
