"""Follows cases through renames and edits, so that no edit hides one that got worse.

The gate compares only cases that are the same on both sides. A refresh, an approval and a reuse of
answers all cross that line, and use these rules.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evaluation.common.digests import short_digest
from evaluation.common.phrases import counted, listing
from evaluation.comparison.checks import worse_checks
from evaluation.comparison.gate import DEFAULT_ALPHA, proof_of
from evaluation.comparison.grades import lower_grades
from evaluation.comparison.results import FAILED, PASSED, CaseResult, Pair, Results, RunScore
from evaluation.comparison.sequential.course import baseline_digest
from evaluation.comparison.statistics.paired import measure

REGRESSED_KEY = "regressed"
"""The key of a run's origin that holds the marks of the regressions in the answers it reused."""

BROKE = "asked again and worse"
REUSED = "found worse in the run whose answers are reused"
_PERHAPS = "perhaps worse, failing in place of a removed case that passed"

# A case with a new name and a new input is held against this many of the removed ones.
_MOST_REMOVED_TRIED = 20


class Succession:
    """Says which of the old cases each new case stands for."""

    def __init__(self, old: Iterable[CaseResult], new: Sequence[CaseResult]) -> None:
        self._old = {case.name: case for case in old}
        self._spare = dict(self._old)
        for case in filter(self._is_in_place, new):
            del self._spare[case.name]
        self._by_input = defaultdict[str, list[CaseResult]](list)
        for case in self._spare.values():
            self._by_input[case.input_digest].append(case)
        self._by_id = {case.case_id: case for case in self._spare.values() if case.case_id}
        followed = {each.name for case in new for each in self.known(case)}
        self._removed = [c for c in self._spare.values() if c.passed and c.name not in followed]

    def known(self, case: CaseResult) -> list[CaseResult]:
        """The old cases that had its input, or else its name or its id."""
        if self._is_in_place(case):
            return [self._old[case.name]]
        if alike := self._by_input.get(case.input_digest):
            return _likeliest(alike, case)
        found = self._spare.get(case.name) or self._by_id.get(case.case_id or 0)
        return [found] if found else []

    def possible(self, case: CaseResult) -> list[CaseResult]:
        """A failing case that is known by nothing may be any removed case that passed."""
        return self.known(case) or ([] if case.passes else _likeliest(self._removed, case))

    def _is_in_place(self, case: CaseResult) -> bool:
        old = self._old.get(case.name)
        return old is not None and old.input_digest == case.input_digest


def _likeliest(old: list[CaseResult], case: CaseResult) -> list[CaseResult]:
    if len(old) > _MOST_REMOVED_TRIED:
        old = [each for each in old if each.checks_digest == case.checks_digest] or old
    return old[:_MOST_REMOVED_TRIED]


def standing(case: CaseResult) -> tuple[float, float]:
    return case.passes / case.answers, float(case.score or 0)


def is_worse(old: CaseResult, new: CaseResult) -> bool:
    """Whether it did worse in any way, under whatever checks each side had."""
    if not (old.answers and new.answers):
        return False
    if new.stopped_reporting_calls(old) or lower_grades(old, new):
        return True
    fell = worse_checks(old.checks, old.answers, new.checks, new.answers)
    # Report format 1 counts a case's critical failures, and does not say which they were.
    unnamed = old.checks is None and old.critical_failures
    return bool(
        standing(new) < standing(old) or fell or (new.violations_beyond(old) and not unnamed)
    )


def _may_be_worse(case: CaseResult) -> bool:
    """A case that passed is in doubt too, if it did so on partial credit or hid its calls."""
    return not case.passed or case.hid_calls or bool(case.grades)


def name_worse(olds: Iterable[Results], new: Results) -> list[str]:
    """Sentences that name every case that does worse than in any of `olds`, however many."""
    names = defaultdict(set)
    for old in olds:
        succession = Succession(old.cases, new.cases)
        for case in new.cases:
            before = succession.possible(case) if _may_be_worse(case) else []
            if any(is_worse(each, case) for each in before):
                names["now worse" if succession.known(case) else _PERHAPS].add(f"'{case.name}'")
    return [
        f"{counted(len(each), 'case')} {what}: {', '.join(sorted(each))}."
        for what, each in sorted(names.items())
    ]


def broken_cases(
    old: Iterable[CaseResult],
    new: Sequence[CaseResult],
    *,
    of_model: bool,
    asked: Callable[[CaseResult], Sequence[RunScore]],
    score_old_answers: Callable[[Sequence[Pair]], Iterable[Sequence[RunScore]]],
    beyond_chance: bool = False,
) -> list[str]:
    """Names the cases that were asked again under their old prompt, and broke.

    `asked` gives the results of a new case's answers that the old side did not have.
    `score_old_answers` puts the answers of each pair's old case through its new case's checks.
    With `beyond_chance`, a case is left out if it may only be flaky.
    """
    succession = Succession(old, new)
    pairs = [
        (before, case)
        for case in new
        if case.passed is not None and _may_be_worse(case) and asked(case)
        for before in succession.possible(case)
        # A model and its prompt are the same on both sides, so an edited input is the cause.
        if not of_model or before.input_digest == case.input_digest
    ]
    scored = zip(pairs, score_old_answers(pairs), strict=True)
    pairs = [(_under_todays_checks(before, scores), case) for (before, case), scores in scored]
    certain = {case.name for before, case in pairs if _is_unsafe(before, case, asked(case))}
    # Nothing else gates an application's further answers, since its old code cannot be called.
    fell = [
        (before, case)
        for before, case in pairs
        if _collapsed(before, asked(case)) or (not of_model and _fell(before, case))
    ]
    worse = {case.name for _, case in fell}
    if beyond_chance and worse and not _has_dropped(succession, new, pairs):
        worse = {case.name for before, case in fell if _always_worse(before, case, asked(case))}
        others = (_fluke(old, case, asked(case)) for old, case in pairs if case.name not in worse)
        if sum(others) > DEFAULT_ALPHA * len(worse):
            worse = set()
    return sorted(certain | worse)


def _under_todays_checks(old: CaseResult, scores: Sequence[RunScore]) -> CaseResult:
    """A case that passed loses that standing only if every old answer is known to fail."""
    if not (decided := [run for run in scores if run.status in (PASSED, FAILED)]):
        return old
    today = old.with_runs(decided, len(decided))
    all_fail = len(decided) == len(scores) and not today.passes
    return replace(today, status=PASSED) if old.passed and not all_fail else today


def _is_unsafe(old: CaseResult, new: CaseResult, asked: Sequence[RunScore]) -> bool:
    """Whether it violates a critical check, or a check of its calls could not fail any more."""
    fresh = new.with_runs(asked, len(asked))
    return bool(fresh.violations_beyond(old)) or new.stopped_reporting_calls(old)


def _collapsed(old: CaseResult, asked: Sequence[RunScore]) -> bool:
    fresh = old.with_runs(asked, len(asked))
    return bool(old.passed) and fresh.status == FAILED and not fresh.passes


def _fell(old: CaseResult, new: CaseResult) -> bool:
    if not (old.input_digest == new.input_digest and old.answers and new.answers):
        return False
    return standing(new) < standing(old) or bool(lower_grades(old, new))


def _always_worse(old: CaseResult, new: CaseResult, asked: Sequence[RunScore]) -> bool:
    """Whether the old answers were steady, and no new answer was as good."""
    answers = [new.with_runs([run], 1) for run in asked if run.status in (PASSED, FAILED)]
    is_steady = old.passes in (0, old.answers) and bool(answers)
    return _collapsed(old, asked) or (is_steady and all(_fell(old, each) for each in answers))


def _fluke(old: CaseResult, new: CaseResult, asked: Sequence[RunScore]) -> float:
    """How often a case as flaky as this passes every old trial and fails every new one."""
    rate = new.passes / max(new.answers, 1)
    return rate**old.answers * (1 - rate) ** len(asked) if rate else 0


def _has_dropped(succession: Succession, new: Sequence[CaseResult], scored: Sequence[Pair]) -> bool:
    """Whether the significant gate proves a regression, from the cases that rose too."""
    todays = {case.name: before for before, case in scored}
    pairs = [
        (todays.get(case.name, before), case)
        for case in new
        for before in succession.known(case)[:1]
        if before.input_digest == case.input_digest and before.answers and case.answers
    ]
    return bool(proof_of(measure(pairs, DEFAULT_ALPHA)))


def shared_cases(baseline: Results, candidate: Results) -> tuple[Results, Results] | None:
    """Both sides, cut down to the cases that ask and check the same, under the baseline's names."""
    succession, pairs = Succession(baseline.cases, candidate.cases), dict[str, Pair]()
    for case in candidate.cases:
        for old in succession.known(case):
            same = (old.input_digest, old.checks_digest) == (case.input_digest, case.checks_digest)
            if same and old.name not in pairs:
                moved = (old.name, old.case_id) != (case.name, case.case_id)
                renamed = replace(case, name=old.name, case_id=old.case_id) if moved else case
                pairs[old.name] = old, renamed
                break
    if not pairs:
        return None
    # The judge is asked again about reused answers, so a pairwise verdict leaves no mark.
    before = replace(baseline, cases=[old for old, _ in pairs.values()], pairwise=None)
    rule = candidate.stopping_rule
    return before, replace(
        candidate,
        cases=[new for _, new in pairs.values()],
        rubric_version=before.rubric_version,
        stopping_rule=rule and rule._replace(baseline=baseline_digest(before)),
        partial_of=None,
        found_worse={},
        pairwise=None,
    )


def marks_of(baseline: Results, cases: Iterable[CaseResult]) -> set[str]:
    return {_mark(baseline, case) for case in cases}


def marks_in(origin: Mapping[str, Any] | None) -> set[str]:
    marks = (origin or {}).get(REGRESSED_KEY)
    return set(map(str, marks)) if isinstance(marks, list) else set()


def _mark(baseline: Results, case: CaseResult) -> str:
    """Identifies what a regression was found against, for as long as it matters.

    `case` is the baseline's. Its mark outlasts a rename, and ends when its checks change or the
    worse results are approved.
    """
    checks = case.checks and sorted((each.key, each.failures) for each in case.checks.failed)
    grades = [(each.key, float(each.mean)) for each in case.grades or ()]
    results = case.runs, case.passes, checks, case.violations, *grades
    rules = baseline.ruleset_version, sorted(baseline.judge_versions) if case.judged else None
    return short_digest([case.input_digest, case.checks_digest, results, rules])


def marked_cases(baseline: Results, candidate: Results, marks: Collection[str]) -> Iterator[str]:
    """Names the candidate's cases that ask and check just what a marked case does."""
    worse = {
        (case.input_digest, case.checks_digest)
        for case in (baseline.cases if marks else ())
        if _mark(baseline, case) in marks
    }
    return (c.name for c in candidate.cases if (c.input_digest, c.checks_digest) in worse)


def found_worse(candidate: Results, names: Iterable[str], how: str) -> Results:
    """The candidate, with these cases held against it whatever its own results show."""
    if not (more := dict.fromkeys(names, how)):
        return candidate
    return replace(candidate, found_worse={**candidate.found_worse, **more})


def name_found_worse(candidate: Results) -> list[str]:
    found = candidate.found_worse
    return [
        reason
        for how in sorted(set(found.values()))
        for reason in listing(how, sorted(name for name in found if found[name] == how))
    ]
