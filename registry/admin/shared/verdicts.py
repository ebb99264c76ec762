"""What a comparison found, cached so that the overview and the queue need not compare again.

The key holds all that a comparison depends on, so an entry never has to be cleared.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from enum import StrEnum

from django.core.cache import cache

from evaluation.common.digests import digest
from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import Gate, Verdict
from evaluation.comparison.preferences import PairOutcome
from registry.admin.shared.pairs import Pair
from registry.models import EvaluationBatch
from registry.queries import review_queues

# The overview fetches all its verdicts at once. Each loads two batches, so they take turns.
_comparing = threading.Lock()


class Mark(StrEnum):
    """What the pages say of a case, worst first. No mark contradicts the verdict."""

    REGRESSED = "REGRESSED"
    UNDECIDED = "UNDECIDED"
    ERROR = "ERROR"
    NOT_COMPARABLE = "NOT_COMPARABLE"
    WITHIN_CHANCE = "WITHIN_CHANCE"
    IMPROVED = "IMPROVED"
    UNCHANGED = "UNCHANGED"


TO_REVIEW = (Mark.REGRESSED, Mark.UNDECIDED)
_OF_A_PAIR = {PairOutcome.WIN: Mark.IMPROVED, PairOutcome.TIE: Mark.UNCHANGED}


def marked(comparison: Comparison) -> Iterator[tuple[Mark, CaseComparison]]:
    """Marks each case. A case has regressed only if the gate holds it against the candidate."""
    failing, statistics = {case.name for case in comparison.failing}, comparison.statistics
    better = {case.name for case in statistics.better_cases}
    critical = {case.name for case in statistics.broken_critical_cases}
    strict = comparison.gate is Gate.STRICT
    rose = strict or bool(statistics.interval and statistics.interval.low > 0)
    # Without a verdict, or with one that rests on a threshold, nothing says that it was chance.
    cleared = not strict and (comparison.verdict is Verdict.HOLDS or bool(failing))

    def mark(case: CaseComparison) -> Mark:
        if case.name in failing:
            return Mark.REGRESSED
        if case.lost and comparison.verdict is Verdict.HOLDS:
            return Mark.WITHIN_CHANCE
        if case.answered_worse and (case.name in critical or not cleared):
            return Mark.UNDECIDED
        if any(side and side.all_errors for side in (case.baseline, case.candidate)):
            return Mark.ERROR
        if case.answered_worse or (
            case.outcome is Outcome.IMPROVED and not (rose or case.name in better)
        ):
            return Mark.WITHIN_CHANCE
        if case.pairwise and case.outcome is Outcome.UNCHANGED:
            return _OF_A_PAIR.get(case.pairwise.outcome, Mark.NOT_COMPARABLE)
        return Mark(case.outcome)

    return ((mark(case), case) for case in comparison.cases)


@dataclass(frozen=True)
class Findings:
    verdict: Verdict
    gate: Gate
    score_delta: Decimal | None
    """It is None unless both sides answered the same cases: a gap is not a lower score."""
    cases: dict[str, int]
    """The number of cases that have each mark."""
    errored: list[tuple[int, int]]
    """The id of each side that has errored runs, and their number."""
    cases_differ: bool
    missed_thresholds: int
    runs: dict[int, int]
    """The runs that awaited review, each with its case."""
    candidate_updated_at: datetime
    pairwise: str = ""

    @property
    def errored_runs(self) -> int:
        return sum(count for _, count in self.errored)

    def to_review(self, candidate: EvaluationBatch) -> dict[int, int]:
        reviewed = review_queues.reviewed(candidate) if self.runs else set()
        return {run: case for run, case in self.runs.items() if run not in reviewed}


def findings_of(pair: Pair) -> Findings:
    if found := _current(pair):
        return found
    with _comparing:
        return _current(pair) or remember(pair, pair.decide().compared)


def missed_regression(pair: Pair, found: Findings) -> Pair | None:
    """Finds a regression of `repeats: auto` that a newer approval under the same name hides."""
    held_to = pair.candidate.stopping_rule and pair.candidate.baseline
    if found.verdict is Verdict.REGRESSED or not (held_to and pair.approval):
        return None
    if held_to.name != pair.approval.name:
        return None
    own = Pair.of(held_to, pair.candidate)
    return own if findings_of(own).verdict is Verdict.REGRESSED else None


def regression_queue(pair: Pair) -> dict[int, int]:
    """The runs to review, each with its case.

    Between two batches every review moves the comparison. The queue only drops the reviewed runs
    until it is empty, or each save would wait for a new comparison.
    """
    last: Findings | None = cache.get(_key(pair))
    return (last and last.to_review(pair.candidate)) or findings_of(pair).to_review(pair.candidate)


def remember(pair: Pair, comparison: Comparison) -> Findings:
    """Caches the findings. A result that came after the pair was read outdates the entry."""
    sides = {pair.baseline.pk: comparison.baseline, pair.candidate.pk: comparison.candidate}
    totals = {pk: results.totals for pk, results in sides.items()}
    errors = {pk: sum(case.all_errors for case in each.cases) for pk, each in sides.items()}
    scored = not any(case.is_unchecked for case in comparison.candidate.cases)
    whole = all(each.passed_runs + each.failed_runs == each.total_runs for each in totals.values())
    marks, worse = Counter[Mark](), []
    for mark, case in marked(comparison):
        marks[mark] += 1
        if mark in TO_REVIEW:
            worse.append(case)
    found = Findings(
        verdict=comparison.verdict,
        gate=comparison.gate,
        score_delta=comparison.score_delta
        if scored and whole and not marks[Mark.NOT_COMPARABLE]
        else None,
        cases={mark.value: marks[mark] for mark in Mark},
        errored=[(pk, count) for pk, count in errors.items() if count],
        cases_differ=bool(comparison.added or comparison.removed or comparison.changed),
        missed_thresholds=sum(each.met is False for each in comparison.thresholds),
        runs=review_queues.regressions(pair.candidate, worse),
        candidate_updated_at=pair.candidate.updated_at,
        pairwise=str(comparison.pairwise or ""),
    )
    cache.set(_key(pair), found, timeout=None)
    return found


def _current(pair: Pair) -> Findings | None:
    found: Findings | None = cache.get(_key(pair))
    if found and (pair.approval or found.candidate_updated_at == pair.candidate.updated_at):
        return found
    return None


def _key(pair: Pair) -> str:
    """A review changes a batch's `updated_at`, and its `gated_writes` only if no check ran."""
    against = pair.approval.created_at if pair.approval else pair.baseline.updated_at
    parts = [pair.query, pair.gate, pair.alpha, against]
    for batch in (pair.baseline, pair.candidate):
        state = batch.is_complete or batch.status
        parts += [batch.created_at, state, batch.ruleset_version, batch.gated_writes]
    return f"findings-{digest(list(map(str, parts)))}"
