"""The procedure of `repeats: auto`, as a function of the runs so far.

It keeps no state. So a run that is resumed asks for what it would have asked for, and a comparison
of the finished results reaches the run's own verdict.
"""

import hashlib
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import NormalDist
from typing import Any

from evaluation.common.phrases import counted, listing
from evaluation.comparison.gate import ALPHA_SHARE, COLLAPSED_SHARE, Gate, check_falls
from evaluation.comparison.grades import Grade, grade_changes, grade_of
from evaluation.comparison.results import (
    ERROR,
    FAILED,
    PASSED,
    PENDING,
    CaseResult,
    Pair,
    Results,
    RunScore,
    StoppingRule,
)
from evaluation.comparison.statistics.counts import Table, pooled_p_drop
from evaluation.comparison.statistics.grades import differences, moved_grades
from evaluation.experiments.settings import AUTO_REPEATS


def stopping_rule(baseline: Results, alpha: float, max_calls: int | None) -> StoppingRule:
    return StoppingRule(baseline_digest(baseline), alpha, max_calls)


def baseline_digest(baseline: Results) -> str:
    """Digests the counts that the rule reads, so a batch and its report have the same digest."""
    digest = hashlib.sha256(baseline.rubric_version.encode())
    for case in sorted(baseline.cases, key=lambda case: case.name):
        checks = case.checks and (case.checks.unchecked, case.checks.checks)
        failed = sorted((c.key, c.failures) for c in case.checks.failed) if case.checks else ()
        counts = case.runs, case.passes, case.critical_failures, float(case.score or 0)
        digest.update(ascii((counts, checks, failed)).encode())
        for grade in case.grades or ():
            digest.update(ascii((grade.key, *map(float, grade[2:]))).encode())
    return digest.hexdigest()[:16]


def beside_another_baseline(candidate: Results) -> Results:
    """Marks the candidate as run against another baseline, whose results may be just the same."""
    rule = candidate.stopping_rule
    return replace(candidate, stopping_rule=rule._replace(baseline="")) if rule else candidate


def too_few_runs(baseline: Results) -> str | None:
    """Completes "the baseline". With fewer runs, one broken case takes hundreds to prove."""
    if baseline.repeats >= AUTO_REPEATS:
        return None
    return (
        f"has {counted(baseline.repeats, 'run')} a case, and `repeats: auto` needs {AUTO_REPEATS}"
    )


def pairing_faults(baseline: Results, candidate: Results, gate: Gate, alpha: float) -> list[str]:
    if (rule := candidate.stopping_rule) is None:
        return []
    held = "The candidate ran with `repeats: auto`, whose stopping rule holds only for"
    faults = {
        f"{held} the baseline that it ran against.": rule.baseline != baseline_digest(baseline),
        f"{held} the significant gate.": gate is not Gate.SIGNIFICANT,
        f"{held} its own alpha, {rule.alpha:g}.": alpha != rule.alpha,
    }
    return [fault for fault, applies in faults.items() if applies]


def max_calls_faults(max_calls: int | None, cases: int) -> list[str]:
    if max_calls is None or max_calls >= cases:
        return []
    return [f"Must be at least {cases:,}, since every case is asked once."]


# These shares of alpha add up to 1, so the whole procedure stays within it.
CASE_SHARE = 0.1
"""For a case that always passed and now always fails."""
CHECK_SHARE = 0.05
"""For a check that always held and now always fails, in a case that was failing."""
LOOK_SHARES = (0.1, 0.2, 0.2, 0.2, 0.1)
"""For the pass rate, after each case's first one to five runs."""
SCORE_SHARE = 0.05
"""For the mean score, at the last look."""
GRADE_SHARE = SCORE_SHARE / 3
"""Where grades move, the mean score keeps this much. So much goes to the mean grades, and so much
to a case whose every answer has a lower grade than all the baseline's."""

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


@dataclass(slots=True)
class Suspect:
    """A case that fails in a way that it never did in the baseline."""

    old: CaseResult
    new: CaseResult
    needed: int
    """The streak that proves it broken."""
    streak: int = 0
    failing: frozenset[str] | None = None
    """The steady checks that failed in every run so far. None stands for all of them."""

    @classmethod
    def of(cls, old: CaseResult, new: CaseResult, alpha_a_case: float) -> "Suspect | None":
        """Returns None unless the case's first run makes it a suspect."""
        if new.status != FAILED or not has_steady_check(old):
            return None
        share = CASE_SHARE if old.passed or not old.checks else CHECK_SHARE / old.checks.checks
        suspect = cls(old, new, streak_needed(old.answers, alpha_a_case * share))
        return suspect if suspect.fails_again(new.run(0)) else None

    def fails_again(self, run: RunScore) -> bool:
        """Takes in the next run, and says whether the streak goes on."""
        if run.status != FAILED:
            return False
        if not self.old.passed:
            if run.checks is None or self.old.checks is None:
                return False
            if not run.checks.unchecked:
                unsteady = {check.key for check in self.old.checks.failed}
                failed = frozenset(check.key for check in run.checks.failed) - unsteady
                self.failing = failed if self.failing is None else self.failing & failed
                if not self.failing:
                    return False
        self.streak += 1
        return True


@dataclass(slots=True)
class GradeSuspect(Suspect):
    """A case whose grade is below the lowest that it had in the baseline."""

    below: tuple[Grade, ...] = ()
    """The baseline's grades that every run so far was below."""

    @classmethod
    def of(
        cls, old: CaseResult, new: CaseResult, alpha_a_case: float, runs: int = 1
    ) -> "GradeSuspect | None":
        """Returns None unless each of the case's first `runs` makes it a suspect."""
        if not (old.grades or any(new.run(n).grades for n in range(runs))):
            return None
        graded = tuple(change.before for change in grade_changes(old, first_runs(new, runs)))
        level = alpha_a_case * GRADE_SHARE / max(len(graded), 1)

        def enough(streak: int) -> bool:
            """All orders of the answers are as likely, and one has the candidate's lowest."""
            return math.comb(old.answers + streak, streak) * level >= 1

        needed = 1 + bisect_left(range(1, LONGEST_STREAK), True, key=enough)
        suspect = cls(old, new, needed, below=graded)
        return suspect if all(suspect.fails_again(new.run(n)) for n in range(runs)) else None

    def fails_again(self, run: RunScore) -> bool:
        answer = run.graded
        self.below = tuple(
            old for old in self.below if (new := grade_of(answer, old)) and new.mean < old.lowest
        )
        self.streak += bool(self.below)
        return bool(self.below)


def has_steady_check(old: CaseResult) -> bool:
    checks = old.checks
    return bool(
        old.passed or (checks and not checks.unchecked and checks.checks > len(checks.failed))
    )


# One broken case decides the verdict. So after a few failures, only a few cases go on at a time.
EVERY_SUSPECT_UP_TO, SUSPECTS_AT_A_TIME = 3, 10


class Course:
    """How far the candidate's runs take the procedure. Runs that it did not ask for are ignored."""

    def __init__(self, baseline: Results, candidate: Results) -> None:
        assert candidate.stopping_rule is not None
        self.rule = candidate.stopping_rule
        self.wanted: list[tuple[str, int]] = []
        """The name and repeat of each run that it needs next. Empty once it has ended."""
        self.capped = False
        """Whether it ended because the next runs would pass `max_calls`."""
        self.cases = len(candidate.cases)
        self.calls = sum(case.status != PENDING for case in candidate.cases)
        self.looks = 0
        """How many runs of every case it has looked at."""
        self.p_value = 1.0
        """The p-value of the fall in passes, at the last look."""
        self.rate_dropped = False
        self.asked: dict[str, int] = {}
        """How many runs it took of each suspect."""
        self.broken: list[Suspect] = []
        self.cleared: list[Suspect] = []
        self.unsettled: list[Suspect] = []
        old = {case.name: case for case in baseline.cases}
        same = (case for case in candidate.cases if _is_same(old.get(case.name), case))
        self.pairs = [(old[case.name], case) for case in same]
        """The cases with an answer in every run of the last look. An error is no failure."""
        self.wanted = [(case.name, 0) for case in candidate.cases if case.status == PENDING]
        if not self.wanted:
            violated = any(new.violations_beyond(old) for old, new in self.pairs)
            self._follow(len(baseline.cases))
            if violated:  # No further answer could change the verdict.
                self.wanted, self.capped = [], False

    def _follow(self, cases: int) -> None:
        for repeat in range(LOOKS):
            if not self._obtain([(new, repeat) for _, new in self.pairs]):
                return
            self.pairs = [pair for pair in self.pairs if pair[1].run(repeat).status != ERROR]
            if not self.pairs:
                return
            self.looks, self.p_value = repeat + 1, p_drop(self.pairs, repeat + 1)
            self.rate_dropped = self.p_value <= self.rule.alpha * LOOK_SHARES[repeat]
            if not (repeat or self.rate_dropped):
                self._follow_suspects(self.rule.alpha / cases)
            if self.rate_dropped or self.broken or self.unsettled or self.looks == LOOKS:
                return
            limit = GO_ON_BELOW[repeat]
            if self.p_value >= limit and not in_doubt(self.pairs, self.looks, limit):
                return

    def _follow_suspects(self, alpha_a_case: float) -> None:
        """Each is asked again until its streak ends or is long enough."""
        found = (
            Suspect.of(old, new, alpha_a_case) or GradeSuspect.of(old, new, alpha_a_case)
            for old, new in self.pairs
        )
        self.unsettled = sorted(filter(None, found), key=lambda suspect: suspect.new.name)
        while True:
            self.broken += [each for each in self.unsettled if each.streak >= each.needed]
            self.unsettled = [each for each in self.unsettled if each.streak < each.needed]
            turn = [each for each in self.unsettled if each.streak < EVERY_SUSPECT_UP_TO] or [
                each
                for each in self.unsettled[:SUSPECTS_AT_A_TIME]
                if not self.broken or each.streak > EVERY_SUSPECT_UP_TO
            ]
            if not turn or not self._obtain([(each.new, each.streak) for each in turn]):
                return
            ended: dict[str, Suspect | None] = {}
            for suspect in turn:
                self.asked[suspect.new.name] = suspect.streak + 1
                if not suspect.fails_again(suspect.new.run(suspect.streak)):
                    self.cleared.append(suspect)
                    # It may have stopped failing, and still have a lower grade in every run.
                    sides, runs = (suspect.old, suspect.new), suspect.streak + 1
                    is_last = isinstance(suspect, GradeSuspect)
                    heir = None if is_last else GradeSuspect.of(*sides, alpha_a_case, runs)
                    ended[suspect.new.name] = heir
            going_on = (ended.get(each.new.name, each) for each in self.unsettled)
            self.unsettled = list(filter(None, going_on))

    def _obtain(self, runs: Sequence[tuple[CaseResult, int]]) -> bool:
        """Whether these runs are there. If they are not, it wants them, or cannot afford them."""
        calls = self.calls + sum(n >= self.asked.get(case.name, 1) for case, n in runs)
        if self.rule.max_calls and calls > self.rule.max_calls:
            self.capped = True
            return False
        self.wanted = [(case.name, n) for case, n in runs if case.run(n).status == PENDING]
        if not self.wanted:
            self.calls = calls
        return not self.wanted


def _is_same(old: CaseResult | None, new: CaseResult) -> bool:
    digests = new.input_digest, new.checks_digest
    return old is not None and (old.input_digest, old.checks_digest) == digests


def p_drop(pairs: Sequence[Pair], runs: int) -> float:
    """The exact test, stratified by case, of the baseline against each case's first runs."""
    counts = Counter((old.passes, old.answers, _passes(new, runs), runs) for old, new in pairs)
    return _pooled(frozenset((Table(*table), cases) for table, cases in counts.items()))


def _passes(case: CaseResult, runs: int) -> int:
    return case.passes + sum(run.status == PASSED for run in case.later[: runs - 1])


@lru_cache(maxsize=64)
def _pooled(tables: frozenset[tuple[Table, int]]) -> float:
    """Every round passes the earlier looks again."""
    return pooled_p_drop(dict(tables))


_CHECK_LEVEL = 0.05


def first_runs(case: CaseResult, count: int) -> CaseResult:
    return case.with_runs([case.run(n) for n in range(count)], count) if count > 1 else case


def in_doubt(pairs: Sequence[Pair], runs: int, go_on_below: float) -> bool:
    """Whether there are signs of a fall that the test of passes misses, which earn another look.

    The tests here are rough, since a wrong yes costs only calls.
    """
    if _grades_in_doubt(pairs, runs, go_on_below):
        return True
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


def _grades_in_doubt(pairs: Sequence[Pair], runs: int, go_on_below: float) -> bool:
    graded = (
        (old, first_runs(new, runs))
        for old, new in pairs
        if old.grades or new.grades or any(run.grades for run in new.later)
    )
    for moved in moved_grades(graded).values():
        if sum(each.change.difference for each in moved) / len(pairs) <= -COLLAPSED_SHARE:
            return True
        spread = math.hypot(*(changes := differences(moved)))
        if spread and NormalDist().cdf(sum(changes) / spread) < go_on_below:
            return True
    return False


def spending_fields(course: Course) -> dict[str, Any]:
    return {
        "calls": course.calls,
        "callsSaved": _saved(course),
        "runsOfEveryCase": course.looks,
        "cases": [{"name": name, "runs": runs} for name, runs in sorted(course.asked.items())],
        "reachedMaxCalls": course.capped,
    }


def spending_summary(course: Course) -> list[str]:
    saved = _saved(course)
    against = f"{abs(saved):,} {'more' if saved < 0 else 'fewer'} than {LOOKS} runs a case"
    again = listing("asked again after a new failure", sorted(course.asked))
    if course.looks > 1:
        again.append(f"Every case was asked {course.looks} times.")
    return [
        f"{counted(course.calls, 'call')}, {against}.",
        *(again or ["Nothing was asked again."]),
    ]


def _saved(course: Course) -> int:
    return LOOKS * course.cases - course.calls
