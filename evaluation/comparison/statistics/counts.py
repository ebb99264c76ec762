"""Exact tests of pass counts, and the interval for a pass rate."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

_Z = 1.959963984540054  # 95% of a normal distribution lies within this many deviations.
_PRECISION, _SLOT_BYTES = 63, 16


class Table(NamedTuple):
    """One case's passes and answered runs, before and after."""

    old_passes: int
    old_runs: int
    new_passes: int
    new_runs: int

    @property
    def passes(self) -> int:
        return self.old_passes + self.new_passes

    @property
    def swapped(self) -> "Table":
        return Table(self.new_passes, self.new_runs, self.old_passes, self.old_runs)

    @property
    def broke(self) -> bool:
        """Whether it always passed and now always fails."""
        return self.old_passes == self.old_runs and not self.new_passes

    @property
    def tails(self) -> tuple[float, ...]:
        """The p-value of each way to split these passes between the sides, smallest first."""
        return _tails(self.old_runs, self.new_runs, self.passes)

    @property
    def p_drop(self) -> float:
        """Fisher's exact test, one-sided."""
        return self.tails[self.above_fewest]

    @property
    def above_fewest(self) -> int:
        """How many more passes the new side has than the fewest that the total allows."""
        return self.new_passes - max(0, self.passes - self.old_runs)


def worse_beyond_chance(tables: Mapping[Table, int], level: float) -> tuple[set[Table], float]:
    """The tables that show a real drop, and how much of `level` the tests left unused.

    Counts allow only a few p-values, so the tests' true false-alarm rate is known and is lower
    than `level`. Both depend only on each case's total, never on the side its passes fell on.
    """
    limit = tarone_limit(tables, level)
    worse = {table for table in tables if table.p_drop <= limit}
    spare = level - math.fsum(
        count * max((p for p in table.tails if p <= limit), default=0)
        for table, count in tables.items()
    )

    # Each broken case tightens the limit for the others, so two could hide where one would not.
    # Chance breaks k cases at once with a probability of at most expected^k / k!.
    could_break = {
        table: count
        for table, count in tables.items()
        if table.passes == table.old_runs and limit < table.tails[0] <= level
    }
    expected = math.fsum(count * table.tails[0] for table, count in could_break.items())
    broken = {table for table in could_break if table.broke}
    for together in range(2, sum(could_break.values()) + 1):
        log_chance = together * math.log(expected) - math.lgamma(together + 1)
        if log_chance < 0 and (chance := math.exp(log_chance)) <= spare / 2:
            spare -= chance
            if sum(could_break[table] for table in broken) >= together:
                worse |= broken
            break
    return worse, max(spare, 0.0)


def tarone_limit(tables: Mapping[Table, int], level: float) -> float:
    """Bonferroni's limit, shared only among the cases that could reach it."""
    least: Counter[float] = Counter()
    for table, count in tables.items():
        least[table.tails[0]] += count

    def enough(shares: int) -> bool:
        return sum(count for p, count in least.items() if p <= level / shares) <= shares

    return level / (1 + bisect_left(range(1, least.total() + 1), True, key=enough))


def pooled_p_drop(tables: Mapping[Table, int]) -> float:
    """The chance of so few new passes in all, if each case's runs are shuffled between sides.

    Unlike flipping signs, this is exact when the sides have different numbers of runs. Rounding
    only ever raises the result, by far less than any useful alpha.
    """
    alike: Counter[tuple[int, int, int]] = Counter()
    for table, count in tables.items():
        alike[table.old_runs, table.new_runs, table.passes] += count
    parts = [_Distribution.of(_ways(*key)).times(count) for key, count in sorted(alike.items())]
    while len(parts) > 1:
        parts = [*parts[2:], parts[0].plus(parts[1])]
    observed = sum(table.above_fewest * count for table, count in tables.items())
    above = sum(parts[0].weights[max(0, observed + 1 - parts[0].start) :])
    return max((1 << _PRECISION) - above, 1) / (1 << _PRECISION)


def wilson(rate: float, size: int) -> tuple[float, float]:
    pull = _Z * _Z / size
    centre = (rate + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * rate * (1 - rate) + pull * pull / 4) / (1 + pull)
    return (centre - reach if rate > 0 else 0.0), (centre + reach if rate < 1 else 1.0)


def _ways(old_runs: int, new_runs: int, passes: int) -> list[int]:
    """The ways to give the new side each possible number of the passes, fewest first."""
    return [
        math.comb(new_runs, taken) * math.comb(old_runs, passes - taken)
        for taken in range(max(0, passes - old_runs), min(new_runs, passes) + 1)
    ]


@lru_cache(maxsize=4096)
def _tails(old_runs: int, new_runs: int, passes: int) -> tuple[float, ...]:
    ways = _ways(old_runs, new_runs, passes)
    total = sum(ways)
    return tuple(so_far / total for so_far in accumulate(ways))


class _Distribution(NamedTuple):
    """The probabilities of `start`, `start + 1` and so on, in fixed point."""

    start: int
    weights: list[int]

    @classmethod
    def of(cls, ways: list[int]) -> "_Distribution":
        total = sum(ways)
        return cls(0, [(way << _PRECISION) // total for way in ways])

    def plus(self, other: "_Distribution") -> "_Distribution":
        """A convolution, done as one multiplication of long integers."""
        length = (len(self.weights) + len(other.weights)) * _SLOT_BYTES
        product = (self._packed() * other._packed()).to_bytes(length, "little")
        weights = [
            int.from_bytes(product[at : at + _SLOT_BYTES], "little") >> _PRECISION
            for at in range(0, length, _SLOT_BYTES)
        ]
        kept = [at for at, weight in enumerate(weights) if weight]
        return _Distribution(self.start + other.start + kept[0], weights[kept[0] : kept[-1] + 1])

    def times(self, count: int) -> "_Distribution":
        if count == 1:
            return self
        half = self.times(count // 2)
        return half.plus(half).plus(self) if count % 2 else half.plus(half)

    def _packed(self) -> int:
        slots = b"".join(weight.to_bytes(_SLOT_BYTES, "little") for weight in self.weights)
        return int.from_bytes(slots, "little")


@dataclass(frozen=True)
class Agreement:
    count: int
    agreed: int
    rate: float | None
    """From 0 to 1. None when there are no pairs."""
    kappa: float | None
    """Cohen's: 1 is full agreement, 0 is chance. None if every verdict is the same."""


def agreement(pairs: Iterable[tuple[bool, bool]]) -> Agreement:
    rated = list(pairs)
    count = len(rated)
    agreed = sum(first == second for first, second in rated)
    first_yes, second_yes = sum(pair[0] for pair in rated), sum(pair[1] for pair in rated)
    # Scaled by count squared, so that whole numbers decide whether kappa is defined.
    chance = first_yes * second_yes + (count - first_yes) * (count - second_yes)
    most_above_chance = count * count - chance
    return Agreement(
        count=count,
        agreed=agreed,
        rate=agreed / count if count else None,
        kappa=(agreed * count - chance) / most_above_chance if most_above_chance else None,
    )
