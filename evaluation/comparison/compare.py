"""Compares a candidate's results with a baseline's, case by case."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import StrEnum
from typing import Any

from evaluation.common.phrases import listing
from evaluation.comparison.gate import (
    DEFAULT_ALPHA,
    Gate,
    Verdict,
    check_gate,
    decide_significant,
    decide_strict,
)
from evaluation.comparison.results import ERROR, CaseResult, Results, shared_score
from evaluation.comparison.statistics import Statistics, measure

_UNCHANGED = "Candidate batch matched baseline score and run outcome counts."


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

    @property
    def answered_worse(self) -> bool:
        """Whether the model's answers regressed, as opposed to a run having errored."""
        if self.outcome is not Outcome.REGRESSED or not self.baseline or not self.candidate:
            return False
        return _compare_answers(self.baseline, self.candidate)[0] is Outcome.REGRESSED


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
    _further_reasons: Sequence[str] = field(default=(), repr=False)
    """The `verdict_reasons` that add to a headline and a list of the failing cases."""


@dataclass(frozen=True, slots=True)
class Differences:
    """How a set of cases differs from a baseline's, by name. False when it does not."""

    added: list[str]
    removed: list[str]
    changed_inputs: list[str]
    changed_checks: list[str]
    ruleset_differs: bool
    rubric_differs: bool

    def __bool__(self) -> bool:
        return bool(self.reasons)

    @property
    def changed(self) -> list[str]:
        return sorted({*self.changed_inputs, *self.changed_checks})

    @property
    def only_added(self) -> bool:
        return bool(self.added) and not (self.removed or self.changed or self.ruleset_differs)

    @property
    def reasons(self) -> list[str]:
        reasons = [
            *listing("added", self.added),
            *listing("removed", self.removed),
            *listing("with a changed input", self.changed_inputs),
            *listing("with changed checks", self.changed_checks),
        ]
        if reasons or self.rubric_differs:
            reasons.insert(0, "The rubricVersion differs: the cases are not the same.")
        if self.ruleset_differs:
            reasons.append("The rulesetVersion differs: the scoring rules are not the same.")
        return reasons


def version_differences(baseline: Results, candidate: Results) -> Differences:
    """Uses only names and digests, so a run can be refused before it calls the model."""
    old = {case.name: case for case in baseline.cases}
    new = {case.name: case for case in candidate.cases}
    kept = sorted(name for name in old if name in new)
    return Differences(
        added=sorted(name for name in new if name not in old),
        removed=sorted(name for name in old if name not in new),
        changed_inputs=[n for n in kept if old[n].input_digest != new[n].input_digest],
        changed_checks=[n for n in kept if old[n].checks_digest != new[n].checks_digest],
        ruleset_differs=candidate.ruleset_version != baseline.ruleset_version,
        rubric_differs=candidate.rubric_version != baseline.rubric_version,
    )


def compare_case(
    baseline: CaseResult | None, candidate: CaseResult | None, *, same_ruleset: bool = True
) -> CaseComparison:
    """Compare two runs, or two sets of repeats. None stands for a side that lacks the case."""
    either = candidate or baseline
    if either is None:
        raise ValueError("A comparison needs a baseline or a candidate.")
    case_id, delta = either.case_id, None

    if baseline is None or candidate is None:
        side = "baseline" if baseline is None else "candidate"
        outcome, reasons = Outcome.NOT_COMPARABLE, [f"The case is not in the {side}."]
    else:
        case_id = baseline.case_id if case_id is None else case_id
        delta = _delta(baseline.score, candidate.score)
        if reasons := _case_obstacles(baseline, candidate, same_ruleset):
            outcome = Outcome.NOT_COMPARABLE
        else:
            outcome, reasons = _compare_answers(baseline, candidate)
            if candidate.status == ERROR:
                outcome, reasons = Outcome.REGRESSED, [_errored("Candidate", candidate), *reasons]
    return CaseComparison(either.name, case_id, baseline, candidate, delta, outcome, reasons)


def compare_results(
    baseline: Results,
    candidate: Results,
    *,
    allow_new_cases: bool = False,
    gate: Gate = Gate.STRICT,
    alpha: float = DEFAULT_ALPHA,
) -> Comparison:
    """Compare case by case, so that a better average cannot hide a broken case."""
    gate, alpha = check_gate(gate, alpha)
    differences = version_differences(baseline, candidate)
    cases = [
        compare_case(old, new, same_ruleset=not differences.ruleset_differs)
        for old, new in _pairs(baseline.cases, candidate.cases)
    ]
    ungated = set(differences.added) if allow_new_cases and differences.only_added else set()
    gated = [case for case in cases if case.name not in ungated]

    obstacles = [
        f"{side} batch is {results.status}, not completed."
        for side, results in (("Baseline", baseline), ("Candidate", candidate))
        if not results.finished
    ]
    if not ungated:
        obstacles += differences.reasons
    replaced = _replaced(baseline.cases, candidate.cases)
    obstacles += listing("replaced by another of the same name", replaced)
    if not gated:
        obstacles.append("There are no cases to compare.")

    outcome = Outcome.NOT_COMPARABLE if obstacles else _worst(gated)
    worse = [case.name for case in gated if case.answered_worse]
    gaps = _gaps("baseline", baseline) + _gaps("candidate", candidate)
    blockers = [*obstacles, *gaps] or listing(
        "not comparable", [case.name for case in gated if case.outcome is Outcome.NOT_COMPARABLE]
    )

    statistics = measure(_answered(gated), alpha)
    if gate is Gate.STRICT:
        decision = decide_strict(statistics, worse=worse, blockers=blockers)
    else:
        lost_points = [
            new.name for old, new in _answered(gated) if (new.score or 0) < (old.score or 0)
        ]
        decision = decide_significant(
            statistics,
            lower=sorted({*worse, *lost_points}),
            broke=sorted(
                new.name for old, new in _answered(gated) if old.passed and not new.passes
            ),
            blockers=blockers,
        )
    failing = set(decision.failing)

    improved = [case.name for case in gated if case.outcome is Outcome.IMPROVED]
    return Comparison(
        outcome=outcome,
        verdict=decision.verdict,
        score_delta=_delta(baseline.totals.average_score, candidate.totals.average_score),
        reasons=[
            *([_UNCHANGED] if outcome is Outcome.UNCHANGED else obstacles),
            *listing("regressed", worse),
            *gaps,
            *listing("improved", improved),
            *listing("added and not gated", sorted(ungated)),
        ],
        cases=cases,
        added=differences.added,
        removed=differences.removed,
        changed=sorted({*differences.changed, *replaced}),
        baseline=baseline,
        candidate=candidate,
        gate=gate,
        statistics=statistics,
        verdict_reasons=[*decision.summary, *decision.reasons],
        _further_reasons=decision.reasons,
        failing=[
            case
            for case in gated
            if case.name in failing and case.outcome is not Outcome.NOT_COMPARABLE
        ],
    )


def _answered(cases: Sequence[CaseComparison]) -> Iterator[tuple[CaseResult, CaseResult]]:
    """Both sides of each comparable case for which the candidate gave at least one answer."""
    return (
        (case.baseline, case.candidate)
        for case in cases
        if case.outcome is not Outcome.NOT_COMPARABLE
        and case.baseline
        and case.candidate
        and case.candidate.answers
    )


def _case_obstacles(baseline: CaseResult, candidate: CaseResult, same_ruleset: bool) -> list[str]:
    reasons = []
    if baseline.passed is None:
        reasons.append("Baseline has no result yet.")
    if candidate.passed is None:
        reasons.append("Candidate has no result yet.")
    if _different_ids(baseline.case_id, candidate.case_id):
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
    """Pass rate first, then mean score, both over the runs that got an answer."""
    if not candidate.answers:
        return Outcome.NOT_COMPARABLE, []
    rate_change = candidate.passes * baseline.answers - baseline.passes * candidate.answers
    score_change = (candidate.score or 0) - (baseline.score or 0)
    change = rate_change or score_change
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
    return Outcome.REGRESSED, reasons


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
    return sorted(c.name for c in candidate if _different_ids(ids.get(c.name), c.case_id))


def _different_ids(one: int | None, other: int | None) -> bool:
    return one is not None and other is not None and one != other


def _worst(cases: Sequence[CaseComparison]) -> Outcome:
    outcomes = {case.outcome for case in cases}
    return min(outcomes, key=WORST_FIRST.index)


def _gaps(side: str, results: Results) -> list[str]:
    """The cases that lack an answer. Any one of them keeps the gate from holding."""
    errored = [case.name for case in results.cases if case.errors]
    pending = [case.name for case in results.cases if case.passed is None]
    return [
        *listing(f"errored in the {side}", errored),
        *listing(f"without a result in the {side}", pending),
    ]


def _errored(side: str, case: CaseResult) -> str:
    if case.runs == 1:
        return f"{side} errored, so it has no answer to compare."
    return f"{side} errored in {case.errors} of {case.runs} runs."


def _delta(baseline: Decimal | None, candidate: Decimal | None) -> Decimal | None:
    return None if baseline is None or candidate is None else shared_score(candidate - baseline)
