"""How strongly some answers speak for a claim.

`worse`, `fails_more_than` and `mostly_holds` are e-values. If the claim is false, the chance that
one ever reaches N is at most 1 in N, however often it is looked at while answers come in.
"""

from typing import NamedTuple

# The failure rates, before and after, that a real change may have. Each comes with its weight.
_FALLS = (
    (0.02, 0.98, 0.3),
    (0.1, 0.9, 0.3),
    (0.02, 0.5, 0.15),
    (0.5, 0.98, 0.15),
    (0.25, 0.75, 0.1),
)


class Count(NamedTuple):
    """Of one case's answers to one mixture. An error is no answer."""

    held: int = 0
    failed: int = 0

    @property
    def answers(self) -> int:
        return self.held + self.failed

    @property
    def failure_rate(self) -> float:
        """An estimate, which is never quite 0 or 1."""
        return (self.failed + 0.5) / (self.answers + 1)

    def plus(self, other: "Count") -> "Count":
        return Count(self.held + other.held, self.failed + other.failed)

    def odds(self, rate: float, against: float) -> float:
        """How much likelier these answers are at one failure rate than at another."""
        return (rate / against) ** self.failed * ((1 - rate) / (1 - against)) ** self.held


def worse(before: Count, after: Count) -> float:
    """That `after` fails more often than `before`. Both have the same number of answers."""
    return sum(
        weight * before.odds(low, (low + high) / 2) * after.odds(high, (low + high) / 2)
        for low, high, weight in _FALLS
    )


def fails_more_than(rate: float, count: Count) -> float:
    return count.odds(1 - (1 - rate) / 5, rate)


def mostly_holds(count: Count) -> float:
    return fails_more_than(0.5, Count(held=count.failed, failed=count.held))
