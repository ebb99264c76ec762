"""How `alpha` is shared out. The shares add up to 1, so the whole procedure stays within it."""

import math
from bisect import bisect_left
from functools import lru_cache

from evaluation.experiments.validation import AUTO_REPEATS

CASE_SHARE = 0.1
"""For a case that always passed and now always fails."""
CHECK_SHARE = 0.05
"""For a check that always held and now always fails, in a case that was failing."""
LOOK_SHARES = (0.1, 0.2, 0.2, 0.2, 0.1)
"""For the pass rate, after each case's first one to five runs."""
SCORE_SHARE = 0.05
"""For the mean score, at the last look."""

GO_ON_BELOW = (0.4, 0.25, 0.12, 0.05)
"""The p-values that earn another look. Stopping without a failure raises no false alarm."""
LOOKS = AUTO_REPEATS

LONGEST_STREAK = 10_000


@lru_cache(maxsize=1024)
def streak_needed(baseline_runs: int, level: float) -> int:
    """How many failures in a row, after none in the baseline, chance gives at most at `level`.

    That chance is p^n (1-p)^m, and is highest for a pass rate p of n / (n + m).
    """

    def enough(streak: int) -> bool:
        rate = baseline_runs / (baseline_runs + streak)
        return math.exp(baseline_runs * math.log(rate) + streak * math.log1p(-rate)) <= level

    return 1 + bisect_left(range(1, LONGEST_STREAK), True, key=enough)
