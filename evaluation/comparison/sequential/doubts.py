"""Signs of a fall that the test of passes does not see. They earn another look."""

import math
from collections.abc import Sequence
from statistics import NormalDist

from evaluation.comparison.check_falls import ALPHA_SHARE, check_falls
from evaluation.comparison.gate import COLLAPSED_SHARE
from evaluation.comparison.results import CaseResult, Pair

_CHECK_LEVEL = 0.05


def first_runs(case: CaseResult, count: int) -> CaseResult:
    return case.with_runs([case.run(n) for n in range(count)], count) if count > 1 else case


def in_doubt(pairs: Sequence[Pair], runs: int, go_on_below: float) -> bool:
    """The tests here are rough, since a wrong yes costs only calls."""
    failing = [
        (old, first_runs(new, runs))
        for old, new in pairs
        if not (old.passed and all(new.run(n).status == old.status for n in range(runs)))
    ]
    rates = [new.passes / new.answers - old.passes / old.answers for old, new in failing]
    scores = [float((new.score or 0) - (old.score or 0)) / 100 for old, new in failing]
    if round(min(sum(rates), sum(scores)) / len(pairs), 9) <= -COLLAPSED_SHARE:
        return True
    if not any(case.checks and case.checks.checks > 1 for pair in failing for case in pair):
        return False  # the passes say all that there is to know
    spread = math.sqrt(sum(change * change for change in scores))
    if spread and NormalDist().cdf(sum(scores) / spread) < go_on_below:
        return True
    return bool(check_falls(failing, _CHECK_LEVEL / ALPHA_SHARE, cases=len(pairs)))
