"""Compares one case's results in a candidate with those in a baseline, and names what fell."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum

from evaluation.common.phrases import listing
from evaluation.comparison.checks import Violation, WorseCheck, worse_checks
from evaluation.comparison.grades import GradeChange, grade_changes, lower_grades
from evaluation.comparison.preferences import CaseOutcome, PairOutcome
from evaluation.comparison.results import ERROR, REPORT_CALLS, CaseResult, shared_score

_CHECKS_NAMED = 10
_UNFINISHED = "Candidate has no result yet."
CALLS_LOST = "Its reply reported tool calls in the baseline, and has no form that tells them."


class Outcome(StrEnum):
    IMPROVED = "IMPROVED"
    REGRESSED = "REGRESSED"
    UNCHANGED = "UNCHANGED"
    NOT_COMPARABLE = "NOT_COMPARABLE"


WORST_FIRST = (Outcome.REGRESSED, Outcome.NOT_COMPARABLE, Outcome.IMPROVED, Outcome.UNCHANGED)


@dataclass(frozen=True, slots=True)
class CaseComparison:
    """`reasons` says why the case regressed or is not comparable, and is otherwise empty."""

    name: str
    case_id: int | None
    baseline: CaseResult | None
    candidate: CaseResult | None
    score_delta: Decimal | None
    outcome: Outcome
    reasons: list[str]
    worse_checks: tuple[WorseCheck, ...] = ()
    """The checks that hold less often than they did, whatever the outcome."""
    violations: tuple[Violation, ...] = ()
    """The critical checks that the candidate violated and the baseline never did."""
    pairwise: CaseOutcome | None = None
    """How its answer did against the baseline's, under a pairwise verdict."""

    @property
    def grades(self) -> list[GradeChange]:
        """The grades that moved, the furthest fall first."""
        if self.outcome is Outcome.NOT_COMPARABLE or not (self.baseline and self.candidate):
            return []
        moved = (each for each in grade_changes(self.baseline, self.candidate) if each.difference)
        return sorted(moved, key=lambda each: each.difference)

    @property
    def lower_grades(self) -> list[GradeChange]:
        return [each for each in self.grades if each.difference < 0]

    @property
    def lost(self) -> bool:
        return self.pairwise is not None and self.pairwise.outcome is PairOutcome.LOSS

    @property
    def answered_worse(self) -> bool:
        """Whether the model's answers got worse in any way, as opposed to a run having errored."""
        in_part = bool(self.worse_checks or self.lower_grades)
        return self.regressed or in_part or self.new_critical_failure or self.lost

    @property
    def lost_calls(self) -> bool:
        return bool(self.reasons) and self.reasons[0].startswith(CALLS_LOST)

    @property
    def standing(self) -> Outcome:
        """The outcome as the strict gate sees it, where one worse check outweighs a score."""
        return Outcome.REGRESSED if self.answered_worse else self.outcome

    @property
    def regressed(self) -> bool:
        """Whether its answers lost passes, or points at the same passes, or else a grade."""
        if self.outcome is not Outcome.REGRESSED or not self.baseline or not self.candidate:
            return False
        return _compare_answers(self.baseline, self.candidate)[0] is Outcome.REGRESSED

    @property
    def new_critical_failure(self) -> bool:
        if self.violations:
            return True
        old, new = self.baseline, self.candidate
        if not (old and new and new.critical_failures) or self.outcome is Outcome.NOT_COMPARABLE:
            return False
        more = new.critical_failures * old.answers > old.critical_failures * new.answers
        return more or any(check.critical for check in self.worse_checks)


def compare_case(
    baseline: CaseResult | None,
    candidate: CaseResult | None,
    *,
    same_ruleset: bool = True,
    same_judge: bool = True,
) -> CaseComparison:
    """Compare two runs, or two sets of repeats. None stands for a side that lacks the case."""
    either = candidate or baseline
    if either is None:
        raise ValueError("A comparison needs a baseline or a candidate.")
    case_id, delta = either.case_id, None
    worse: tuple[WorseCheck, ...] = ()
    violations: tuple[Violation, ...] = ()

    if baseline is None or candidate is None:
        side = "baseline" if baseline is None else "candidate"
        outcome, reasons = Outcome.NOT_COMPARABLE, [f"The case is not in the {side}."]
    else:
        case_id = baseline.case_id if case_id is None else case_id
        delta = score_delta(baseline.score, candidate.score)
        reasons = _case_obstacles(baseline, candidate, same_ruleset)
        if not same_judge and (baseline.judged or candidate.judged):
            reasons.append("The runs were judged by different versions of the judge.")
        if reasons in ([], [_UNFINISHED]):  # The runs that are missing cannot undo a violation.
            violations = candidate.violations_beyond(baseline)
        if not reasons and candidate.stopped_reporting_calls(baseline):
            reasons.append(f"{CALLS_LOST} {REPORT_CALLS}")
        if reasons:
            outcome = Outcome.NOT_COMPARABLE
        else:
            outcome, reasons = _compare_answers(baseline, candidate)
            worse = worse_checks(
                baseline.checks, baseline.answers, candidate.checks, candidate.answers
            )
            if candidate.status == ERROR:
                outcome, reasons = Outcome.REGRESSED, [_errored("Candidate", candidate), *reasons]
    return CaseComparison(
        either.name, case_id, baseline, candidate, delta, outcome, reasons, worse, violations
    )


def _case_obstacles(baseline: CaseResult, candidate: CaseResult, same_ruleset: bool) -> list[str]:
    reasons = []
    if baseline.passed is None:
        reasons.append("Baseline has no result yet.")
    if candidate.passed is None:
        reasons.append(_UNFINISHED)
    if different_ids(baseline.case_id, candidate.case_id):
        reasons.append("The runs are of different evaluation cases.")
    else:
        if baseline.name != candidate.name:
            reasons.append(f"The case's name changed from '{baseline.name}'.")
        if baseline.input_digest != candidate.input_digest:
            reasons.append("The case's input changed.")
        if baseline.checks_digest != candidate.checks_digest:
            reasons.append("The case's checks changed.")
    if not same_ruleset:
        reasons.append("The runs were scored under different ruleset versions.")
    if baseline.status == ERROR:
        reasons.append(_errored("Baseline", baseline))
    return reasons


def _compare_answers(baseline: CaseResult, candidate: CaseResult) -> tuple[Outcome, list[str]]:
    """Compares pass rates, then mean scores and then grades, over the runs that got an answer."""
    if not candidate.answers:
        return Outcome.NOT_COMPARABLE, []
    rate_change = candidate.passes * baseline.answers - baseline.passes * candidate.answers
    score_change = (candidate.score or 0) - (baseline.score or 0)
    change = rate_change or score_change or _grade_change(baseline, candidate)
    if change >= 0:
        return (Outcome.IMPROVED if change else Outcome.UNCHANGED), []

    reasons = []
    if rate_change < 0 and baseline.runs == candidate.runs == 1:
        reasons.append("Candidate failed while baseline passed.")
    elif rate_change < 0:
        reasons.append(
            f"Candidate passed {candidate.passes} of {candidate.answers} runs "
            f"while baseline passed {baseline.passes} of {baseline.answers}."
        )
    if score_change < 0:
        reasons.append("Candidate score is lower than baseline score.")
    reasons += [f"The grade is lower for {each}." for each in lower_grades(baseline, candidate)]
    return Outcome.REGRESSED, reasons


def _grade_change(baseline: CaseResult, candidate: CaseResult) -> float:
    """One grade that fell outweighs any that rose."""
    return min(filter(None, (c.difference for c in grade_changes(baseline, candidate))), default=0)


def different_ids(one: int | None, other: int | None) -> bool:
    return one is not None and other is not None and one != other


def _errored(side: str, case: CaseResult) -> str:
    if case.runs == 1:
        return f"{side} errored, so it has no answer to compare."
    return f"{side} errored in {case.errors} of {case.runs} runs."


def score_delta(baseline: Decimal | None, candidate: Decimal | None) -> Decimal | None:
    return None if baseline is None or candidate is None else shared_score(candidate - baseline)


def name_violations(cases: Sequence[CaseComparison]) -> list[str]:
    """A sentence for each critical check that was violated where the baseline never was."""
    names = defaultdict(list)
    for case in cases:
        for label in dict.fromkeys(each.label for each in case.violations):
            names[f"with a new critical failure ({label})"].append(case.name)
    return _commonest(names, "with other new critical failures")


def name_worse_checks(cases: Sequence[CaseComparison]) -> list[str]:
    """The other new critical failures, and the worse checks of cases that did not regress."""
    critical, lesser = defaultdict(list), defaultdict(list)
    for case in cases:
        violated = {each.label for each in case.violations}
        for check in case.worse_checks:
            if check.critical and check.label not in violated:
                critical[f"with a new critical failure ({check.label})"].append(case.name)
            elif not (check.critical or case.regressed):
                lesser[f"with a check that holds less often ({check.label})"].append(case.name)
        for change in () if case.regressed else case.lower_grades:
            lesser[f"with a lower grade for {change.after.label}"].append(case.name)
        named = violated or any(check.critical for check in case.worse_checks)
        if case.new_critical_failure and not named:
            critical["with a new critical failure"].append(case.name)
    return [
        *_commonest(critical, "with other new critical failures"),
        *_commonest(lesser, "with other worse checks"),
    ]


def _commonest(names: dict[str, list[str]], others: str) -> list[str]:
    order = sorted(names, key=lambda what: -len(names[what]))
    rest = {name for what in order[_CHECKS_NAMED:] for name in names[what]}
    named = [listing(what, names[what])[0] for what in order[:_CHECKS_NAMED]]
    return [*named, *listing(others, sorted(rest))]
