"""What a comparison found, in one form whether it was stored or has just been made."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import msgspec

from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.compare import Comparison
from evaluation.comparison.differences import version_differences
from evaluation.comparison.gate import Gate, Verdict
from evaluation.comparison.pairwise import Doubt
from evaluation.comparison.preferences import PairOutcome
from evaluation.comparison.results import CaseResult, Results, baseline_fault, run_fault
from evaluation.comparison.ruling import Action, Ruling
from evaluation.comparison.sequential.course import spending_summary
from evaluation.comparison.with_pairwise import pairwise_headline
from registry.models import ComparisonPart, EvaluationBatch, Snapshot, StoredComparison
from registry.models.findings import CaseSide, ComparedCase, Findings, Mark, Side
from registry.queries import review_queues
from registry.queries.applications import application_changes
from registry.queries.batch_figures import unchanged_at
from registry.queries.measures import measures

CASES_A_PART = 500
"""Stored parts are found by it, so it never changes."""
MOST_NAMES = 50
TO_REVIEW = (Mark.REGRESSED, Mark.UNDECIDED)
_OF_A_PAIR = {PairOutcome.WIN: Mark.IMPROVED, PairOutcome.TIE: Mark.UNCHANGED}
_ORDER = {mark: place for place, mark in enumerate(Mark)}


@dataclass(frozen=True)
class Stored:
    """Reads a comparison that was stored with a verdict."""

    row: StoredComparison

    @property
    def found(self) -> Findings:
        return self.row.found

    def part(self, number: int) -> list[ComparedCase]:
        return self.row.parts.get(number=number).read(list[ComparedCase])

    @cached_property
    def queue(self) -> dict[int, int]:
        return self.row.parts.get(number=ComparisonPart.QUEUE).read(dict[int, int])


@dataclass(frozen=True)
class Fresh:
    """Reads a comparison that has just been made."""

    ruling: Ruling
    against: EvaluationBatch | Snapshot
    candidate: EvaluationBatch

    @cached_property
    def found(self) -> Findings:
        comparison = self.ruling.compared
        old, new = comparison.baseline, comparison.candidate
        order = [(mark, len([*same])) for mark, same in groupby(mark for mark, _ in self._listed)]
        first = self.against.pk if isinstance(self.against, EvaluationBatch) else None
        sides = {first: old, self.candidate.pk: new}
        errors = {pk: sum(case.all_errors for case in each.cases) for pk, each in sides.items()}
        totals = [each.totals for each in sides.values()]
        has_gaps = (
            any(each.passed_runs + each.failed_runs < each.total_runs for each in totals)
            or any(case.is_unchecked for case in new.cases)
            or Mark.NOT_COMPARABLE in dict(order)
        )
        differences, edits = version_differences(old, new), self._edits()
        return Findings(
            verdict=comparison.verdict,
            gate=comparison.gate,
            reasons=_reasons(comparison),
            baseline=_side(old),
            candidate=_side(new),
            order=order,
            score_delta=None if has_gaps else comparison.score_delta,
            errored=[(pk, count) for pk, count in errors.items() if count],
            has_failing_case=bool(comparison.failing),
            is_violation=any(case.violations for case in comparison.failing),
            checks_nothing=new.checks_nothing,
            suggests_strict=any(step.action is Action.BE_STRICT for step in self.ruling.steps),
            missed_thresholds=sum(each.met is False for each in comparison.thresholds),
            differing=_differing(comparison),
            rules_differ=differences.ruleset_differs,
            judges_differ=differences.judge_differs,
            noise=comparison.statistics.summary(first_runs=bool(comparison.course)),
            interval=_interval(comparison),
            spending=spending_summary(comparison.course) if comparison.course else [],
            usage=_usage(comparison),
            measures=measures(old, new, comparison.thresholds),
            edits=edits,
            judged=_judged(comparison),
        )

    def part(self, number: int) -> list[ComparedCase]:
        start = number * CASES_A_PART
        return [_case(*each) for each in self._listed[start : start + CASES_A_PART]]

    @cached_property
    def queue(self) -> dict[int, int]:
        worse = (case for mark, case in self._listed if mark in TO_REVIEW)
        return review_queues.regressions(self.candidate, worse)

    def findings_to_store(self) -> Any:
        """The findings as JSON, with what spares a later view from reading every case."""
        fields = msgspec.to_builtins(self.found)
        for side, source in (("baseline", self.against), ("candidate", self.candidate)):
            if isinstance(source, EvaluationBatch):
                fields[side]["unchanged_at"] = msgspec.to_builtins(unchanged_at(source))
        return fields

    def parts(self) -> list[ComparisonPart]:
        """The unsaved rows that `Stored` reads."""
        numbers = range(-(-len(self._listed) // CASES_A_PART))
        cases = [ComparisonPart.of(number, self.part(number)) for number in numbers]
        return [ComparisonPart.of(ComparisonPart.QUEUE, self.queue), *cases]

    @cached_property
    def _listed(self) -> list[tuple[Mark, CaseComparison]]:
        return sorted(marked(self.ruling.compared), key=_severity)

    def _edits(self) -> list[tuple[str, Any, Any]] | None:
        edits = application_changes(self.against, self.candidate)
        return None if edits is None else [edit[:3] for edit in edits]


Compared = Stored | Fresh


@dataclass(frozen=True)
class CaseList:
    """The cases that have a mark, or all of them, worst first. Only a slice is ever read."""

    compared: Compared
    mark: str = ""

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, wanted: slice) -> list[ComparedCase]:
        places = [divmod(place, CASES_A_PART) for place in self._places[wanted]]
        parts = {number: self.compared.part(number) for number in dict(places)}
        return [parts[number][offset] for number, offset in places]

    @cached_property
    def _places(self) -> list[int]:
        places, start = list[int](), 0
        for mark, count in self.compared.found.order:
            if self.mark in ("", mark):
                places += range(start, start + count)
            start += count
        return places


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


def _severity(row: tuple[Mark, CaseComparison]) -> tuple[Any, ...]:
    mark, case = row
    change = abs(float(case.score_delta or 0))
    return not case.lost, _ORDER[mark], not case.violations, not case.answered_worse, -change


def _reasons(comparison: Comparison) -> list[str]:
    """Prefers the outcome's briefer reasons, as long as they explain the strict verdict."""
    looks_fine = comparison.outcome in (Outcome.UNCHANGED, Outcome.IMPROVED)
    strict = comparison.gate is Gate.STRICT and not comparison.candidate.stopping_rule
    if strict and (comparison.verdict is Verdict.HOLDS or not looks_fine):
        return comparison.reasons
    return comparison.verdict_reasons


def _side(results: Results) -> Side:
    checked = results.checked
    return Side(
        cases=dict(Counter(case.status for case in checked.cases)),
        average_score=None if checked.totals.errored_runs else checked.totals.average_score,
        ruleset_version=results.ruleset_version,
        judge_versions=list(results.judge_versions),
        fault=baseline_fault(results),
        is_mixed=bool(results.mixture),
    )


def _differing(comparison: Comparison) -> list[tuple[str, list[tuple[str, int | None]], int]]:
    kinds = {
        "Changed": comparison.changed,
        "Added": comparison.added,
        "Removed": comparison.removed,
    }
    shown = {name for names in kinds.values() for name in names[:MOST_NAMES]}
    ids = {case.name: case.case_id for case in comparison.cases if case.name in shown}
    return [
        (kind, [(name, ids.get(name)) for name in names[:MOST_NAMES]], len(names[MOST_NAMES:]))
        for kind, names in kinds.items()
        if names
    ]


def _interval(comparison: Comparison) -> dict[str, float] | None:
    statistics = comparison.statistics
    if statistics.interval is None or statistics.mean_difference is None:
        return None
    return {"mean": statistics.mean_difference, **statistics.interval._asdict()}


def _usage(comparison: Comparison) -> list[tuple[str, str | None, str | None]]:
    before, after = (side.usage.rows() for side in comparison.priced)
    return [(label, before.get(label), after.get(label)) for label in before | after]


def _judged(comparison: Comparison) -> dict[str, Any] | None:
    found, asked = comparison.pairwise, comparison.candidate.pairwise
    if not (found and asked):
        return None
    return found.as_fields() | {
        "summary": str(found),
        "headline": pairwise_headline(comparison),
        "criterion": asked.criterion,
        "has_tested_judge": found.has_tested_judge,
        "is_unjudged": found.doubt is Doubt.UNJUDGED and not run_fault(comparison.candidate),
    }


def _case(mark: Mark, case: CaseComparison) -> ComparedCase:
    judged = case.pairwise
    return ComparedCase(
        name=case.name,
        mark=mark,
        case_id=case.case_id,
        baseline=_case_side(case.baseline),
        candidate=_case_side(case.candidate),
        score_delta=case.score_delta,
        reasons=case.reasons,
        regressed=case.regressed,
        worse_checks=[
            {
                "label": check.label,
                "critical": check.critical,
                "baseline_holds": check.baseline_holds,
                "candidate_holds": check.candidate_holds,
            }
            for check in case.worse_checks
        ],
        grades=[
            {"label": each.after.label, "difference": each.difference, "values": each.values}
            for each in case.grades
        ],
        pairwise=judged
        and {"outcome": judged.outcome, "reason": judged.reason, "repeat": judged.repeat},
        lost=case.lost,
    )


def _case_side(case: CaseResult | None) -> CaseSide | None:
    if case is None:
        return None
    counts = case.runs, case.passes, case.answers, case.errors
    return CaseSide(case.status, case.score, *counts, case.is_unchecked)
