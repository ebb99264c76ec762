"""The procedure itself, as a function of the runs so far.

It keeps no state. So a run that is resumed asks for what it would have asked for, and a comparison
of the finished results reaches the run's own verdict.
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from evaluation.comparison.results import ERROR, PASSED, PENDING, CaseResult, Pair, Results
from evaluation.comparison.sequential.doubts import in_doubt
from evaluation.comparison.sequential.limits import GO_ON_BELOW, LOOK_SHARES, LOOKS
from evaluation.comparison.sequential.suspects import Suspect
from evaluation.comparison.statistics.counts import Table, pooled_p_drop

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
        self.cases = self.calls = len(candidate.cases)
        self.looks = 0
        """How many runs of every case it has looked at."""
        self.p_value = 1.0
        """Of the fall in passes, at the last look."""
        self.rate_dropped = False
        self.asked: dict[str, int] = {}
        """How many runs it took of each suspect."""
        self.broken: list[Suspect] = []
        self.cleared: list[Suspect] = []
        self.unsettled: list[Suspect] = []
        old = {case.name: case for case in baseline.cases}
        same = (case for case in candidate.cases if _is_same(old.get(case.name), case))
        self.pairs = [(old[case.name], case) for case in same]
        """Those with an answer in every run of the last look. An error is never a failure."""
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
        found = (Suspect.of(old, new, alpha_a_case) for old, new in self.pairs)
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
            ended = set()
            for suspect in turn:
                self.asked[suspect.new.name] = suspect.streak + 1
                if not suspect.fails_again(suspect.new.run(suspect.streak)):
                    self.cleared.append(suspect)
                    ended.add(suspect.new.name)
            self.unsettled = [each for each in self.unsettled if each.new.name not in ended]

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
