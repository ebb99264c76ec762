"""Results in the one shape that comparison reads, whether they came from rows or a report file."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from evaluation.cases.case import NO_CHECKS_DIGESTS
from evaluation.cases.groups import NO_GROUPS, Groups
from evaluation.common.phrases import counted
from evaluation.comparison.checks import (
    ALL_HELD,
    NO_TALLY,
    CheckCounts,
    Marks,
    Tally,
    Violation,
    added_up,
    counts_of_failure,
    merged,
    violations_in,
)
from evaluation.comparison.grades import Graded, Grades, folded_grades, grades_in
from evaluation.comparison.preferences import NOT_PAIRED, Paired
from evaluation.experiments.pairwise import UNCHECKED_DIGESTS, Pairwise
from evaluation.experiments.spending import Billing
from evaluation.experiments.thresholds import Threshold
from evaluation.experiments.usage import Usage
from evaluation.scoring.result import ERROR, FAILED, PASSED, PENDING, Result, round_score

NOTHING_CHECKED = "No case has a check, so no answer can be worse. Add checks, and run again."
REPORT_CALLS = (
    'Give every reply its calls, as in "toolCalls": [{"name": "find", "arguments": {"id": 7}}], '
    'and "toolCalls": [] when none was made. The model\'s own reply or its messages will do too. '
    "For a function or a command, add `observe: true` to the suite instead."
)

_FINISHED_RUN = (PASSED, FAILED, ERROR)
_FINISHED_BATCH = ("COMPLETED", "COMPLETED_WITH_FAILURES")

# Few scores occur, so equal ones share one object.
shared_score = lru_cache(maxsize=4096, typed=True)(round_score)


@dataclass(frozen=True, slots=True)
class RunScore:
    """As much of a run's result as a comparison reads."""

    status: str
    score: Decimal | None
    critical_failure: bool = False
    run_id: int | None = None
    checks: CheckCounts | None = None
    """The checks that a failed run failed, if they are known."""
    marks: Marks | None = None
    """The run's metrics and labels, or None if no check ran."""
    violations: tuple[Violation, ...] = ()
    """A run that errored can have some too, when another of its checks was undecided."""
    calls_reported: bool | None = None
    grades: Grades | None = ()
    """None if a reviewer overruled the checks."""

    @classmethod
    def of(cls, result: Result, run_id: int | None = None) -> "RunScore":
        checks = counts_of_failure(result.check_results) if result.status == FAILED else None
        marks = Marks.of(result.check_results)
        violations = () if result.passed else violations_in(result.check_results)
        critical = result.critical_failure
        reported, grades = result.calls_reported, grades_in(result.check_results)
        found = checks, marks, violations, reported, grades
        return cls(result.status, result.score, critical, run_id, *found)

    @property
    def graded(self) -> Graded:
        return Graded(self.grades, ALL_HELD if self.status == PASSED else self.checks)

    def bare(self) -> "RunScore":
        """As much as a stopping rule keeps of it."""
        found = self.checks, None, self.violations, None, self.grades
        return shared_run(self.status, self.score, self.critical_failure, None, *found)


def _grades_of(answered: Sequence[RunScore]) -> Grades | None:
    if all(run.grades == () for run in answered):
        return ()
    return folded_grades([run.graded for run in answered])


NOT_RUN = RunScore(PENDING, None)
shared_run = lru_cache(maxsize=4096)(RunScore)


class StoppingRule(NamedTuple):
    """What a run under `repeats: auto` was held to. Its verdict stands for nothing else."""

    baseline: str
    """The digest of the baseline's results."""
    alpha: float
    max_calls: int | None = None

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any] | None) -> "StoppingRule | None":
        if not fields:
            return None
        return cls(str(fields["baselineDigest"]), float(fields["alpha"]), fields.get("maxCalls"))

    def as_fields(self) -> dict[str, Any]:
        return {"baselineDigest": self.baseline, "alpha": self.alpha, "maxCalls": self.max_calls}


class Replayed(NamedTuple):
    """How many of a run's model calls were answered from its baseline."""

    calls: int
    out_of: int

    @classmethod
    def of(cls, calls: int, out_of: int) -> "Replayed | None":
        return cls(calls, out_of) if calls else None

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any] | None) -> "Replayed | None":
        return cls.of(int(fields["calls"]), int(fields["outOf"])) if fields else None

    def as_fields(self) -> dict[str, int]:
        return {"calls": self.calls, "outOf": self.out_of}


@dataclass(frozen=True, slots=True)
class CaseResult:
    """A summary of one case's repeats. `runs` counts the finished ones, errors included.

    Its texts are interned, so that the two sides of a large comparison share them.
    """

    name: str
    input_digest: str
    checks_digest: str
    status: str
    score: Decimal | None
    runs: int
    passes: int
    errors: int
    critical_failures: int
    case_id: int | None = None
    run_id: int | None = None
    checks: CheckCounts | None = ALL_HELD
    """The counts of failed checks, or None if a run failed and nothing says in which."""
    judged: bool = False
    groups: Groups = NO_GROUPS
    tally: Tally = NO_TALLY
    violations: tuple[Violation, ...] = ()
    reported_calls: bool = False
    """Whether a reply listed its tool calls, if only as an empty list. A model's does not count."""
    hid_calls: bool = False
    """Whether a reply left a check of calls with nothing to read."""
    later: tuple[RunScore, ...] = ()
    """The second run and those after it, under a stopping rule.

    They were asked because of what came before, so no figure counts them.
    """
    spent: bytes = field(default=b"", compare=False)
    """What its `runs` spent, as `packed` gives it. It is empty if that is not known."""
    paired: Paired = NOT_PAIRED
    grades: Grades | None = ()

    @classmethod
    def of(
        cls,
        *,
        name: str,
        input_digest: str,
        checks_digest: str,
        results: Sequence[RunScore],
        repeats: int = 1,
        case_id: int | None = None,
        judged: bool = False,
        groups: Groups = NO_GROUPS,
        spent: bytes = b"",
        paired: Paired = NOT_PAIRED,
    ) -> "CaseResult":
        """The score leaves errored runs out, since an outage says nothing about the model."""
        finished = [run for run in results if run.status in _FINISHED_RUN]
        answered = [run for run in finished if run.status != ERROR]
        passes = sum(run.status == PASSED for run in answered)
        errors = len(finished) - len(answered)

        if not finished or len(finished) < repeats:
            status = PENDING
        elif errors:
            status = ERROR
        else:
            status = PASSED if passes == len(finished) else FAILED

        total = sum((run.score or 0 for run in answered), Decimal(0))
        worst_runs = [run for run in results if run.status != PASSED] or results
        return cls(
            name=sys.intern(name),
            input_digest=sys.intern(input_digest),
            checks_digest=sys.intern(checks_digest),
            status=status,
            score=shared_score(total / max(len(answered), 1)) if finished else None,
            runs=len(finished),
            passes=passes,
            errors=errors,
            critical_failures=sum(run.critical_failure for run in answered),
            case_id=case_id,
            run_id=worst_runs[0].run_id if worst_runs else None,
            checks=added_up([run.checks for run in answered if run.status != PASSED]),
            violations=merged(each for run in finished for each in run.violations),
            reported_calls=any(run.calls_reported for run in finished),
            hid_calls=any(run.calls_reported is False for run in finished),
            judged=judged,
            grades=_grades_of(answered),
            groups=groups,
            spent=spent,
            paired=paired,
            tally=Tally.of(groups, [(run.status == PASSED, run.marks) for run in answered])
            if groups.metrics or groups.labels or groups.fields
            else NO_TALLY,
        )

    def with_runs(
        self, runs: Sequence[RunScore], repeats: int, spent: bytes | None = None
    ) -> "CaseResult":
        """The same case, with these results in place of its own."""
        return self.of(
            name=self.name,
            input_digest=self.input_digest,
            checks_digest=self.checks_digest,
            results=runs,
            repeats=repeats,
            case_id=self.case_id,
            judged=self.judged,
            groups=self.groups,
            spent=self.spent if spent is None else spent,
            paired=self.paired,
        )

    def with_run(self, repeat: int, run: RunScore, spent: bytes | None = None) -> "CaseResult":
        """The same case with one more result, under a stopping rule. They come in any order."""
        reported = self.reported_calls or run.calls_reported is True
        hid = self.hid_calls or run.calls_reported is False
        if not repeat:
            first = self.with_runs([run], 1, spent)
            return replace(first, later=self.later, reported_calls=reported, hid_calls=hid)
        later = [*self.later, *[NOT_RUN] * (repeat - len(self.later))]
        later[repeat - 1] = run.bare()
        return replace(self, later=tuple(later), reported_calls=reported, hid_calls=hid)

    def run(self, repeat: int) -> RunScore:
        """One of its runs under a stopping rule, without its marks."""
        if not repeat:
            critical = bool(self.critical_failures)
            found = self.checks, None, self.violations, None, self.grades
            return shared_run(self.status, self.score, critical, None, *found)
        return self.later[repeat - 1] if repeat <= len(self.later) else NOT_RUN

    def violations_beyond(self, baseline: "CaseResult") -> tuple[Violation, ...]:
        """The violations in any of its answers that no answer of the baseline showed.

        What the baseline showed only outside a check's part does not excuse a violation inside it.
        """
        if not (found := self.all_violations):
            return ()
        shown = {(each.key, each.elsewhere) for each in baseline.all_violations}
        return tuple(v for v in found if shown.isdisjoint({(v.key, False), (v.key, v.elsewhere)}))

    def stopped_reporting_calls(self, baseline: "CaseResult") -> bool:
        """An application may leave out an empty list, so two sides that both vary are alike."""
        both_vary = baseline.hid_calls and self.reported_calls
        return self.hid_calls and baseline.reported_calls and not both_vary

    @property
    def all_violations(self) -> tuple[Violation, ...]:
        """The violations of every answer that was received, later runs included."""
        if not self.later:
            return self.violations
        return merged([*self.violations, *(each for run in self.later for each in run.violations)])

    @property
    def all_errors(self) -> int:
        """How many runs errored, later runs included."""
        return self.errors + sum(run.status == ERROR for run in self.later)

    @property
    def passed(self) -> bool | None:
        """Whether every run passed, or None until the case has a result."""
        return self.status == PASSED if self.status in _FINISHED_RUN else None

    @property
    def is_unchecked(self) -> bool:
        """Whether it has no check and only a pairwise verdict gates it, so a pass says little."""
        return self.checks_digest in UNCHECKED_DIGESTS.values()

    @property
    def answers(self) -> int:
        """How many runs got an answer from the model."""
        return self.runs - self.errors


Pair = tuple[CaseResult, CaseResult]
"""One case in the baseline, and in the candidate."""


@dataclass(frozen=True, slots=True)
class Totals:
    total_runs: int
    completed_runs: int
    passed_runs: int
    failed_runs: int
    errored_runs: int
    average_score: Decimal | None

    @classmethod
    def of(cls, cases: Sequence[CaseResult], repeats: int) -> "Totals":
        """The average is over completed runs, with errors as 0."""
        completed = sum(case.runs for case in cases)
        passed = sum(case.passes for case in cases)
        errored = sum(case.errors for case in cases)
        points = sum(((case.score or 0) * case.answers for case in cases), Decimal(0))
        return cls(
            total_runs=len(cases) * repeats,
            completed_runs=completed,
            passed_runs=passed,
            failed_runs=completed - passed - errored,
            errored_runs=errored,
            average_score=round_score(points / completed) if completed else None,
        )


@dataclass(frozen=True, slots=True)
class Results:
    """One batch or one report file. `status` is the batch's."""

    rubric_version: str
    ruleset_version: str
    status: str
    cases: Sequence[CaseResult]
    repeats: int = 1
    usage: Usage = field(default_factory=Usage)
    model_versions: Sequence[str] = ()
    """The versions of the weights that gave the answers, as far as the server told."""
    judge_versions: Sequence[str] = ()
    reply_models: Sequence[str] = ()
    """The models that the replies named, which show the snapshot behind an alias."""
    notes: Sequence[str] = ()
    """What a comparison must say about where these results came from."""
    thresholds: Sequence[Threshold] = ()
    stopping_rule: StoppingRule | None = None
    """Under a stopping rule `repeats` is 1, and the cases hold their other runs apart."""
    first_usage: Usage | None = None
    """What the first runs alone spent, under a stopping rule. `usage` is all that was spent."""
    partial_of: int | None = None
    """How many cases the whole suite has, when a filter chose these."""
    found_worse: Mapping[str, str] = field(default_factory=dict, compare=False)
    """Cases that are known to be worse from elsewhere, each with the words that say how."""
    unseen: Sequence[str] = field(default=(), compare=False)
    """Cases whose failures an older release recorded too coarsely to rule out a worse one."""
    replayed: Replayed | None = None
    billing: Billing = field(default_factory=Billing, compare=False)
    pairwise: Pairwise | None = None
    totals: Totals = field(init=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "totals", Totals.of(self.cases, self.repeats))
        # A replayed call takes no time, and the live ones are no fair sample of the run.
        for name in ("usage", "first_usage") if self.replayed else ():
            if usage := getattr(self, name):
                untimed = replace(usage, latency_p50_ms=None, latency_p95_ms=None)
                object.__setattr__(self, name, untimed)

    @property
    def finished(self) -> bool:
        """Whether the batch completed, and was not cancelled, broken or still going."""
        return self.status in _FINISHED_BATCH

    @property
    def mixture(self) -> str | None:
        """Says, in words that follow "the run", that it has several models or judges."""
        for what, versions in (("model", self.model_versions), ("judge", self.judge_versions)):
            if len(versions) > 1:
                return f"mixes {len(versions)} versions of the {what}"
        return None

    @property
    def checks_nothing(self) -> bool:
        """Whether no case has a check, or a reviewer's score in place of one."""
        return all(c.checks_digest in NO_CHECKS_DIGESTS and not c.score for c in self.cases)

    @property
    def checked(self) -> "Results":
        """Leaves out the cases that only a pairwise verdict gates, which no pass rate counts."""
        if not self.pairwise:
            return self
        return replace(self, cases=[case for case in self.cases if not case.is_unchecked])

    @property
    def hides_calls(self) -> bool:
        """Whether tool calls are checked and no reply reports any, not even an empty list."""
        hidden = any(case.hid_calls for case in self.cases)
        return hidden and not any(case.reported_calls for case in self.cases)

    @property
    def entries(self) -> list[tuple[str, str, str]]:
        """Each case's name and digests: what `rubric_version` is computed from."""
        return [(case.name, case.input_digest, case.checks_digest) for case in self.cases]


def baseline_fault(results: Results) -> str | None:
    """Why these results cannot be a baseline, or None if they can."""
    if results.partial_of:
        return f"is partial ({len(results.cases):,} of {counted(results.partial_of, 'case')})"
    uneven = "asked its cases again only where it was in doubt" if results.stopping_rule else None
    return run_fault(results) or uneven


def run_fault(results: Results) -> str | None:
    """Says, in words that follow "the run", that it cannot be judged as it stands."""
    hidden = "checks tool calls, and no reply reports any" if results.hides_calls else None
    return gap_in(results) or hidden


def gap_in(results: Results) -> str | None:
    """Says, in words that follow "the run", that it lacks answers or mixes versions."""
    totals = results.totals
    if len(results.model_versions) > 1:  # first, since finishing the run would not mend it
        return results.mixture
    if not results.finished or totals.completed_runs < totals.total_runs:
        if results.stopping_rule and totals.completed_runs == totals.total_runs:
            return "is unfinished (it stopped while asking again)"
        return f"is unfinished ({totals.completed_runs} of {totals.total_runs} runs)"
    later = results.stopping_rule and sum(case.all_errors for case in results.cases)
    if errors := later or totals.errored_runs:
        return f"holds {counted(errors, 'errored run')}"
    return results.mixture


def totals_fields(totals: Totals) -> dict[str, Any]:
    return {
        "totalRuns": totals.total_runs,
        "completedRuns": totals.completed_runs,
        "passedRuns": totals.passed_runs,
        "failedRuns": totals.failed_runs,
        "erroredRuns": totals.errored_runs,
        "averageScore": as_number(totals.average_score),
    }


def as_number(score: Decimal | None) -> float | None:
    return None if score is None else float(score)
