"""Compares a candidate's results with a baseline's, and gives the gate's verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from evaluation.common.phrases import listing
from evaluation.comparison.cases import (
    WORST_FIRST,
    CaseComparison,
    Outcome,
    compare_case,
    different_ids,
    name_violations,
    name_worse_checks,
    score_delta,
)
from evaluation.comparison.differences import (
    model_change,
    narrowed,
    partial_reasons,
    replay_reasons,
    version_differences,
)
from evaluation.comparison.gate import (
    DEFAULT_ALPHA,
    Decision,
    Gate,
    Verdict,
    check_falls,
    check_gate,
    decide_significant,
    decide_strict,
)
from evaluation.comparison.metrics import (
    HeldThreshold,
    held_to_thresholds,
    threshold_reasons,
    threshold_verdict,
)
from evaluation.comparison.pairwise import PairwiseFinding
from evaluation.comparison.results import NOTHING_CHECKED, REPORT_CALLS, CaseResult, Pair, Results
from evaluation.comparison.sequential.course import Course, pairing_faults
from evaluation.comparison.sequential.decision import decide_sequential
from evaluation.comparison.spending import Spending, compare_spending, priced_alike
from evaluation.comparison.statistics import Statistics, measure
from evaluation.comparison.succession import name_found_worse
from evaluation.experiments.prices import today

UNCHANGED = "Candidate batch matched baseline score and run outcome counts."
_UNSEEN = "failing on both sides, perhaps in a worse way that only its answers and suite can show"
_NOT_CHANCE = "One such answer fails every gate, since a critical check is not left to chance."


@dataclass(frozen=True, slots=True)
class Comparison:
    """`reasons` explains the outcome and `verdict_reasons` the verdict, which the gate decides.

    `failing` has the cases held against the candidate, and is empty unless the verdict is
    REGRESSED.
    """

    outcome: Outcome
    verdict: Verdict
    score_delta: Decimal | None
    reasons: list[str]
    cases: list[CaseComparison]
    added: list[str]
    removed: list[str]
    changed: list[str]
    baseline: Results
    candidate: Results
    gate: Gate
    statistics: Statistics
    verdict_reasons: list[str]
    failing: list[CaseComparison]
    priced: tuple[Results, Results] = field(repr=False)
    """Both sides with their costs under the same prices, and not as each recorded them."""
    further_reasons: Sequence[str] = field(default=(), repr=False)
    """The `verdict_reasons` that add to a headline and a list of the failing cases."""
    thresholds: Sequence[HeldThreshold] = ()
    """The candidate's thresholds. A missed one gives REGRESSED, with no failing case."""
    spending: Spending = field(default_factory=Spending, repr=False)
    course: Course | None = field(default=None, repr=False)
    """What the candidate asked again, if it ran against this baseline under a stopping rule."""
    held_in_part: bool = field(default=False, repr=False)
    """Whether there is no verdict only because the candidate is partial."""
    pairwise: PairwiseFinding | None = None
    """What the judge made of the two sides' answers, if the candidate asks for that."""


def compare_results(
    baseline: Results,
    candidate: Results,
    *,
    allow_new_cases: bool = False,
    gate: Gate | str | None = None,
    alpha: float | None = None,
) -> Comparison:
    """Compare case by case, so that a better average cannot hide a broken case.

    The gate is strict by default, unless the candidate's stopping rule has its own.
    """
    rule, course, baseline = candidate.stopping_rule, None, narrowed(baseline, candidate)
    if alpha is None:
        alpha = rule.alpha if rule else DEFAULT_ALPHA
    gate, alpha = check_gate(gate or (Gate.SIGNIFICANT if rule else Gate.STRICT), alpha)
    differences = version_differences(baseline, candidate)
    same_ruleset, same_judge = not differences.ruleset_differs, not differences.judge_differs
    cases = [
        compare_case(old, new, same_ruleset=same_ruleset, same_judge=same_judge)
        for old, new in _pairs(baseline.cases, candidate.cases)
    ]
    ungated = set(differences.added) if allow_new_cases and differences.only_added else set()
    gated = [case for case in cases if case.name not in ungated]

    sides = {"Baseline": baseline, "Candidate": candidate}
    mixtures = [f"{side} batch {each.mixture}." for side, each in sides.items() if each.mixture]
    obstacles = [
        f"{side} batch is {results.status}, not completed."
        for side, results in sides.items()
        if not results.finished
    ]
    obstacles += mixtures
    if not ungated:
        obstacles += differences.reasons
    replaced = _replaced(baseline.cases, candidate.cases)
    obstacles += listing("replaced by another of the same name", replaced)
    if not gated:
        obstacles.append("There are no cases to compare.")

    outcome = Outcome.NOT_COMPARABLE if obstacles else _worst(gated)
    gaps = _gaps("baseline", baseline) + _gaps("candidate", candidate)
    lost = [case.name for case in gated if case.lost_calls]
    gaps += listing("whose reply reported tool calls in the baseline, and does not today", lost)
    if lost or candidate.hides_calls:
        gaps.append(REPORT_CALLS)
    blockers = [*obstacles, *gaps] or listing(
        "not comparable", [case.name for case in gated if case.outcome is Outcome.NOT_COMPARABLE]
    )

    blockers += listing(_UNSEEN, candidate.unseen)
    if gated and baseline.checks_nothing and candidate.checks_nothing and not blockers:
        blockers = [NOTHING_CHECKED]
    statistics = measure(_answered(gated), alpha)
    if mixtures:  # nobody can say which version got worse
        decision = Decision(Verdict.NO_VERDICT, blockers)
    elif mispaired := pairing_faults(baseline, candidate, gate, alpha):
        decision = Decision(Verdict.NO_VERDICT, [*mispaired, *blockers])
    elif rule:
        course = Course(baseline, candidate)
        decision, statistics = decide_sequential(course, statistics, blockers)
        if decision.failing and set(decision.failing) <= set(lost):
            decision = Decision(Verdict.NO_VERDICT, blockers)
    else:
        decision = _decide(gate, gated, statistics, blockers)
    if violated := [case.name for case in gated if case.violations]:
        if decision.verdict is not Verdict.REGRESSED:
            unsettled = sorted(each.new.name for each in course.unsettled) if course else []
            also = [name for name in unsettled if name not in set(violated)]
            rest = listing("also newly failing, and not asked further", also)
            decision = Decision(Verdict.REGRESSED, [_NOT_CHANCE, *rest, *blockers])
        decision = replace(decision, failing=[*violated, *decision.failing])
    if candidate.found_worse and decision.verdict is not Verdict.REGRESSED:
        decision = Decision(Verdict.REGRESSED, blockers)
    if held_in_part := bool(candidate.partial_of) and decision.verdict is Verdict.HOLDS:
        decision = Decision(Verdict.NO_VERDICT, [])
    failing = set(decision.failing)

    improved = improved_cases(gated, candidate)
    # One run of a flaky case says nothing about its checks.
    of_checks = name_worse_checks([c for c in gated if not rule or c.name in failing])
    notes = [*partial_reasons(candidate), *baseline.notes, *candidate.notes]
    notes += replay_reasons(candidate)
    notes += model_change(baseline.reply_models, candidate.reply_models)
    priced = priced_alike(baseline, candidate, day := today())
    spending = compare_spending(*priced, _answered(gated), day)
    notes += spending.reasons
    thresholds = held_to_thresholds(candidate, spending)
    of_thresholds = threshold_reasons(candidate, thresholds, spending)
    of_elsewhere = name_found_worse(candidate)
    further = [*of_elsewhere, *of_thresholds, *of_checks, *decision.reasons, *notes]
    return Comparison(
        outcome=outcome,
        verdict=threshold_verdict(thresholds, decision.verdict) or decision.verdict,
        thresholds=thresholds,
        spending=spending,
        priced=priced,
        score_delta=score_delta(baseline.totals.average_score, candidate.totals.average_score),
        reasons=[
            *name_violations(gated),
            *of_elsewhere,
            *([UNCHANGED] if outcome is Outcome.UNCHANGED else obstacles),
            *listing("regressed", [case.name for case in gated if case.regressed]),
            *of_thresholds,
            *of_checks,
            *gaps,
            *listing("improved", improved),
            *listing("added and not gated", sorted(ungated)),
            *notes,
        ],
        cases=cases,
        added=differences.added,
        removed=differences.removed,
        changed=sorted({*differences.changed, *replaced}),
        baseline=baseline,
        candidate=candidate,
        gate=gate,
        statistics=statistics,
        verdict_reasons=[*name_violations(gated), *decision.summary, *further],
        further_reasons=further,
        course=course,
        held_in_part=held_in_part,
        failing=[
            case
            for case in sorted(gated, key=lambda case: not case.violations)
            if case.violations
            or case.name in candidate.found_worse
            or (case.name in failing and case.outcome is not Outcome.NOT_COMPARABLE)
        ],
    )


def improved_cases(cases: Sequence[CaseComparison], candidate: Results) -> list[str]:
    """Under a stopping rule, a case that sometimes passed is not improved by passing once."""
    return [
        case.name
        for case in cases
        if case.standing is Outcome.IMPROVED
        and not (candidate.stopping_rule and case.baseline and case.baseline.passes)
    ]


def _decide(
    gate: Gate, cases: Sequence[CaseComparison], statistics: Statistics, blockers: list[str]
) -> Decision:
    worse = [case.name for case in cases if case.answered_worse]
    if gate is Gate.STRICT:
        certain = any(case.violations for case in cases)
        return decide_strict(statistics, worse=worse, blockers=blockers, certain=certain)
    pairs = list(_answered(cases))
    lost_points = [new.name for old, new in pairs if (new.score or 0) < (old.score or 0)]
    return decide_significant(
        statistics,
        lower=sorted({*worse, *lost_points}),
        pairs=pairs,
        check_falls=check_falls(pairs, statistics.alpha),
        blockers=blockers,
    )


def _answered(cases: Sequence[CaseComparison]) -> Iterator[Pair]:
    """Both sides of each comparable case for which the candidate gave at least one answer."""
    return (
        (case.baseline, case.candidate)
        for case in cases
        if case.outcome is not Outcome.NOT_COMPARABLE
        and case.baseline
        and case.candidate
        and case.candidate.answers
    )


def _pairs(
    baseline: Sequence[CaseResult], candidate: Sequence[CaseResult]
) -> Iterator[tuple[CaseResult | None, CaseResult | None]]:
    """Matches cases by id, or by name when they come from a report file, which has no ids."""
    by_id = all(case.case_id is not None for case in (*baseline, *candidate))
    old: dict[Any, CaseResult] = {case.case_id if by_id else case.name: case for case in baseline}
    new: dict[Any, CaseResult] = {case.case_id if by_id else case.name: case for case in candidate}
    if len(old) < len(baseline) or len(new) < len(candidate):
        raise ValueError("A case appears twice, so one of its results would be ignored.")
    keys = sorted([*old, *(key for key in new if key not in old)])
    return ((old.get(key), new.get(key)) for key in keys)


def _replaced(baseline: Sequence[CaseResult], candidate: Sequence[CaseResult]) -> list[str]:
    """Names that now belong to another case, which the digests cannot show."""
    ids = {case.name: case.case_id for case in baseline}
    return sorted(c.name for c in candidate if different_ids(ids.get(c.name), c.case_id))


def _worst(cases: Sequence[CaseComparison]) -> Outcome:
    outcomes = {case.outcome for case in cases}
    return min(outcomes, key=WORST_FIRST.index)


def _gaps(side: str, results: Results) -> list[str]:
    """The cases that lack an answer. Any one of them keeps the gate from holding."""
    errored = [case.name for case in results.cases if case.all_errors]
    pending = [case.name for case in results.cases if case.passed is None]
    return [
        *listing(f"errored in the {side}", errored),
        *listing(f"without a result in the {side}", pending),
    ]
