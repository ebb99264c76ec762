"""The paired sign-flip test, and the interval that inverts it.

If two sides are alike, each case's difference was as likely to have the other sign. Flipping a
subset of the signs lowers the total exactly when that subset's sum is positive, so the test and
the interval both come from the sums and means of subsets (Hartigan's typical values).

Differences are whole numbers, which keeps ties exact and results the same on every machine.
"""

import math
import random
import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import accumulate

_TAIL = 40  # A 95% interval leaves one subset in 40 on each side.
_EXACT_TEST_WORK = 200_000_000  # Bit operations: about 10 ms.
_EXACT_INTERVAL_WORK = 8_200  # Table updates: enough for any 12 cases, and more with ties.
_DRAWS, _FEWER_DRAWS, _MANY_CASES = 9_999, 1_999, 300


class SignFlip:
    def __init__(self, differences: Iterable[int]) -> None:
        # Sorted, so that the random draws do not depend on the order of the cases.
        values = sorted(differences)
        self._unit = math.gcd(*values) or 1
        self._size = len(values)
        self._changes = [value // self._unit for value in values if value]

    @property
    def p_drop(self) -> float:
        """How often chance alone gives a total this low or lower."""
        return self._p_values[0]

    def interval(self) -> tuple[float, float] | None:
        """The mean differences that neither one-sided test rejects at 2.5%.

        None under six cases, where the tests reject nothing.
        """
        if 2**self._size < _TAIL:
            return None
        weights = self._every_mean() or Counter(self._drawn_means)
        means = sorted(weights)
        running = list(accumulate(weights[mean] for mean in means))
        rank = (running[-1] + 1) // _TAIL  # The 1 is the data as observed, with nothing flipped.
        low = means[bisect_left(running, rank)]
        high = means[bisect_right(running, running[-1] - rank)]

        # Where the test is exact and the interval is drawn, the test decides which side 0 is on.
        drop, rise = (p <= 1 / _TAIL for p in self._p_values)
        high = max(m for m in means if m <= high and m < 0) if drop else max(high, 0.0)
        low = min(m for m in means if m >= low and m > 0) if rise else min(low, 0.0)
        return low * self._unit, high * self._unit

    @cached_property
    def _p_values(self) -> tuple[float, float]:
        drop, rise = self._exact_p_values or self._drawn_p_values()
        return max(drop, sys.float_info.min), max(rise, sys.float_info.min)

    @cached_property
    def _exact_p_values(self) -> tuple[float, float] | None:
        """Counts the subsets of magnitudes by their sum, as far as the shorter tail reaches."""
        gains = sum(value for value in self._changes if value > 0)
        losses = gains - sum(self._changes)
        reach = min(gains, losses)
        steps = sorted(abs(value) for value in self._changes if abs(value) <= reach)
        width = len(steps) + 2
        if len(steps) * width * (reach + 1) > _EXACT_TEST_WORK:
            return None

        # One long integer holds the counts, `width` bits each, so a shift adds a case to them all.
        counts, mask = 1, (1 << width * (reach + 1)) - 1
        for step in steps:
            counts = (counts + (counts << width * step)) & mask
        # A number in base b is congruent to the sum of its digits modulo b - 1.
        within = counts % ((1 << width) - 1)
        short = within - (counts >> width * reach)
        subsets = 1 << len(self._changes)
        near, far = within / subsets, (subsets - short) / subsets
        return (near, far) if gains <= losses else (far, near)

    def _drawn_p_values(self) -> tuple[float, float]:
        means, total = self._drawn_means, sum(self._changes)
        # Hoeffding's bound takes over below the draws' resolution, so a tiny alpha still works.
        exponent = total**2 / (2 * sum(value**2 for value in self._changes))
        bound = 0.5 ** int(exponent / math.log(2))

        def p_value(as_extreme: int) -> float:
            drawn = (as_extreme + 1) / (len(means) + 1)
            return drawn if as_extreme else min(drawn, bound)

        return p_value(sum(m >= 0 for m in means)), p_value(sum(m <= 0 for m in means))

    def _every_mean(self) -> Counter[float] | None:
        """How many non-empty subsets have each mean, if they are few enough to count."""
        groups = Counter(self._changes)
        if tied := self._size - len(self._changes):
            groups[0] = tied
        table, work = {(0, 0): 1}, 0
        for value, count in groups.items():
            # Large groups make long integers, which cost more.
            work += len(table) * (count + 1) * (1 + self._size // 200)
            if work > _EXACT_INTERVAL_WORK:
                return None
            grown: dict[tuple[int, int], int] = {}
            ways = 1
            for taken in range(count + 1):
                for (total, size), weight in table.items():
                    key = (total + taken * value, size + taken)
                    grown[key] = grown.get(key, 0) + weight * ways
                ways = ways * (count - taken) // (taken + 1)
            table = grown
        means: Counter[float] = Counter()
        for (total, size), weight in table.items():
            if size:
                means[total / size] += weight
        return means

    @cached_property
    def _drawn_means(self) -> list[float]:
        """Means of random subsets. A subset is one integer, summed a binary digit at a time."""
        if not self._changes:
            return [0.0] * _FEWER_DRAWS
        least = self._changes[0]
        raised = [value - least for value in self._changes]
        digits = [
            (place, int("".join("01"[value >> place & 1] for value in raised), 2))
            for place in range(raised[-1].bit_length())
        ]
        changed, tied = len(raised), self._size - len(raised)
        # A p-value needs more draws than an interval, while they are cheap.
        draws = _FEWER_DRAWS if self._exact_p_values or self._size > _MANY_CASES else _DRAWS
        bits = random.Random(0).getrandbits
        means: list[float] = []
        while len(means) < draws:
            subset = bits(changed)
            taken = subset.bit_count()
            total = least * taken
            for place, ones in digits:
                total += (subset & ones).bit_count() << place
            if size := taken + bits(tied).bit_count():
                means.append(total / size)
        return means
