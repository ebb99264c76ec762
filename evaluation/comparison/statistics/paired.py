"""From pairs of results to their statistics.

Half of alpha goes to the test of the mean score and half to the tests of single cases. The two
tests of the pass rate share what those leave unused, so all the tests together stay within alpha.
Where grades moved, their tests take half of that rest, or all of it if no case's passes vary.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import count
from typing import NamedTuple

from evaluation.comparison.checks import worse_checks
from evaluation.comparison.grades import has_credit
from evaluation.comparison.results import CaseResult
from evaluation.comparison.statistics.counts import (
    Table,
    pooled_p_drop,
    tarone_limit,
    wilson,
    worse_beyond_chance,
)
from evaluation.comparison.statistics.figures import CaseChange, Interval, PassRate, Statistics
from evaluation.comparison.statistics.grades import moved_grades, tests_of_grades
from evaluation.comparison.statistics.signflip import SignFlip
from evaluation.experiments.settings import MAX_REPEATS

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


NOTABLE_SCORE_DROP = 25

# Most cases have the same counts, so equal tables share one object.
_shared_table = lru_cache(maxsize=4096)(Table)


class _Pair(NamedTuple):
    name: str
    table: Table
    hundredths: int
    scored_before: bool
    broke_critical: bool


def measure(results: Iterable[tuple[CaseResult, CaseResult]], alpha: float) -> Statistics:
    """Each pair is one case's baseline and candidate, both with at least one answer."""
    pairs, graded = [], []
    for old, new in results:
        pairs.append(_pair(old, new))
        if old.grades or new.grades:
            graded.append((old, new))
    if not pairs:
        return Statistics(alpha=alpha)
    level = alpha / 2
    tables = Counter(pair.table for pair in pairs)

    worse, spare = worse_beyond_chance(tables, level)
    passes_vary = any(0 < table.passes < table.old_runs + table.new_runs for table in tables)
    moved = moved_grades(graded)
    for_grades = spare / (1 + passes_vary) if moved else 0
    spare -= for_grades
    rises, _ = worse_beyond_chance({table.swapped: n for table, n in tables.items()}, level)
    better = {table.swapped for table in rises}
    flaky = {t for t in tables if 0 < t.old_passes < t.old_runs or 0 < t.new_passes < t.new_runs}

    # A mean of few runs is more skewed than a mean of many, so with unequal repeats the signs are
    # not a fair coin. Only the cases with equal repeats can prove that the score dropped.
    scores = SignFlip(pair.hundredths for pair in pairs)
    even = [pair.hundredths for pair in pairs if pair.table.old_runs == pair.table.new_runs]
    equal_repeats = len(even) == len(pairs)
    score_dropped = scores.p_drop <= level and (equal_repeats or SignFlip(even).p_drop <= level)
    interval = scores.interval()

    rate_p_value, runs_p_value = pass_rate_p_value(tables), pooled_p_drop(tables)
    if rate_p_value <= alpha and not equal_repeats:
        rate_p_value = max(rate_p_value, runs_p_value)
    caught, repeats_needed = broken_case_power(
        {table: n for table, n in tables.items() if table not in worse and table not in better},
        max(table.old_runs for table in tables),
        max(table.new_runs for table in tables),
        level,
    )
    # A case that scored 0 in the baseline has nothing to lose.
    enough_cases = cases_needed(level) + sum(not pair.scored_before for pair in pairs)
    return Statistics(
        alpha=alpha,
        compared_cases=len(pairs),
        equal_repeats=equal_repeats,
        mean_difference=sum(pair.hundredths for pair in pairs) / (100 * len(pairs)),
        interval=Interval(interval[0] / 100, interval[1] / 100) if interval else None,
        p_value=scores.p_drop,
        score_dropped=score_dropped,
        baseline_pass_rate=_old_pass_rate(tables),
        candidate_pass_rate=_old_pass_rate({table.swapped: n for table, n in tables.items()}),
        pass_rate_p_value=rate_p_value,
        runs_p_value=runs_p_value,
        pass_rate_dropped=min(rate_p_value if equal_repeats else 1, runs_p_value)
        <= _pass_rate_level(tables, level, spare),
        worse_cases=_changes(pair for pair in pairs if pair.table in worse),
        better_cases=_changes(pair for pair in pairs if pair.table in better),
        flaky_cases=_changes(pair for pair in pairs if pair.table in flaky),
        broken_critical_cases=_changes(pair for pair in pairs if pair.broke_critical),
        score_drop_cases=_changes(
            pair
            for pair in pairs
            if pair.hundredths < 0 and _unexplained_drop(pair) >= NOTABLE_SCORE_DROP
        ),
        grades=tests_of_grades(moved, len(pairs), for_grades),
        can_detect_regression=len(pairs) >= enough_cases
        or _total_failure_is_detectable(pairs, level),
        can_detect_broken_case=caught,
        repeats_needed=repeats_needed,
        cases_needed=enough_cases,
    )


def _pair(old: CaseResult, new: CaseResult) -> _Pair:
    return _Pair(
        new.name,
        _shared_table(old.passes, old.answers, new.passes, new.answers),
        round(100 * ((new.score or 0) - (old.score or 0))),
        bool(old.score or old.passes) or has_credit(old),
        critical_check_broke(old, new),
    )


def changes_of(results: Iterable[tuple[CaseResult, CaseResult]]) -> list[CaseChange]:
    return _changes(_pair(old, new) for old, new in results)


def critical_check_broke(old: CaseResult, new: CaseResult) -> bool:
    """A baseline's failures of one critical check do not excuse those of another."""
    if new.critical_failures != new.answers:
        return False
    return not old.critical_failures or any(
        check.critical and (check.baseline_holds, check.candidate_holds) == (old.answers, 0)
        for check in worse_checks(old.checks, old.answers, new.checks, new.answers)
    )


def _pass_rate_level(tables: Counter[Table], level: float, spare: float) -> float:
    """What each test of the pass rate may use, given what the single cases left `spare`."""
    even = [table.old_runs == table.new_runs for table in tables]
    if not all(even):  # only the test of runs is exact, and the score's needs an even case
        return spare if any(even) else spare + level
    # With single runs the two tests are one.
    return spare / 2 if any(table.old_runs > 1 for table in tables) else spare


def _total_failure_is_detectable(pairs: Iterable[_Pair], level: float) -> bool:
    """Whether some case would be beyond chance if every run failed, when they all share `level`.

    The test of all runs together does not count: a suite that only a collapse can fail is no gate.
    """
    tables = Counter(pair.table._replace(new_passes=0) for pair in pairs)
    return bool(worse_beyond_chance(tables, level)[0])


def pass_rate_p_value(tables: Counter[Table]) -> float:
    whole = math.lcm(*{runs for table in tables for runs in (table.old_runs, table.new_runs)})
    changes: Counter[int] = Counter()
    for (old_passes, old_runs, new_passes, new_runs), cases in tables.items():
        if change := new_passes * whole // new_runs - old_passes * whole // old_runs:
            changes[change] += cases
    return SignFlip(changes.elements()).p_drop


def _old_pass_rate(tables: Mapping[Table, int]) -> PassRate:
    cases = sum(tables.values())
    rate = math.fsum(n * table.old_passes / table.old_runs for table, n in tables.items()) / cases
    return PassRate(rate, Interval(*wilson(rate, cases)))


def _unexplained_drop(pair: _Pair) -> float:
    """The points lost beyond what the lost passes could cost, which pass counts cannot show."""
    old_passes, old_runs, new_passes, new_runs = pair.table
    lost_passes = max(0, old_passes * new_runs - new_passes * old_runs)
    return -pair.hundredths / 100 - 100 * lost_passes / (old_runs * new_runs)


def _changes(pairs: Iterable[_Pair]) -> list[CaseChange]:
    pairs = sorted(pairs, key=lambda pair: pair.name)
    p_values = {t: min(t.p_drop, t.swapped.p_drop) for t in {pair.table for pair in pairs}}
    return [CaseChange(p.name, *p.table, p.hundredths / 100, p_values[p.table]) for p in pairs]
