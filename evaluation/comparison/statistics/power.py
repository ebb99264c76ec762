"""What a suite of this size and flakiness is able to show."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import count

from evaluation.comparison.statistics.counts import Table, tarone_limit
from evaluation.experiments.validation import MAX_REPEATS

_CONFIDENCE = 0.95


def cases_needed(level: float) -> int:
    """The fewest cases that are beyond chance when every one of them gets worse."""
    return next(cases for cases in count(1) if 0.5**cases <= level)


def broken_case_power(
    tables: Mapping[Table, int], old_runs: int, new_runs: int, level: float
) -> tuple[bool, int | None]:
    """Whether one more case would be caught if it broke, and the repeats that would catch it.

    It must be caught among these very results and in 95% of reruns, so that a lucky run does not
    vouch for a suite with too few repeats.
    """
    rates: Counter[float] = Counter()
    for table, cases in tables.items():
        if 0 < table.passes < (runs := table.old_runs + table.new_runs):
            rates[table.passes / runs] += cases

    broken = Table(old_runs, old_runs, 0, new_runs)
    limit = tarone_limit(Counter(tables) + Counter([broken]), level)
    caught = broken.p_drop <= limit and _usually_caught(broken, rates, level)
    fewest = 1 if caught else min(old_runs, new_runs) + 1
    for repeats in range(fewest, MAX_REPEATS + 1):
        if _usually_caught(Table(repeats, repeats, 0, repeats), rates, level):
            return caught, repeats
    return caught, None


def _usually_caught(broken: Table, rates: Counter[float], level: float) -> bool:
    """A broken case is caught unless too many flaky ones share Tarone's limit with it."""
    shares, flaky = int(level / broken.p_drop), rates.total()
    if not shares or flaky < shares:
        return bool(shares)
    runs = broken.old_runs + broken.new_runs
    competing_totals = [
        passes
        for passes in range(1, runs)
        if broken._replace(old_passes=passes).tails[0] <= level / shares
    ]
    competing = math.fsum(
        cases * _binomial(passes, runs, rate)
        for rate, cases in rates.items()
        for passes in competing_totals
    )
    if not competing:
        return True
    return (
        math.fsum(_binomial(few, flaky, competing / flaky) for few in range(shares)) >= _CONFIDENCE
    )


def _binomial(hits: int, tries: int, chance: float) -> float:
    ways = math.lgamma(tries + 1) - math.lgamma(hits + 1) - math.lgamma(tries - hits + 1)
    return math.exp(ways + hits * math.log(chance) + (tries - hits) * math.log1p(-chance))
