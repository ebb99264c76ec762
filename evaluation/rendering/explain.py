"""A comparison of two reports, with its headline and reasons."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evaluation.common.phrases import counted, listing
from evaluation.comparison.compare import Outcome
from evaluation.comparison.gate import Gate, Verdict
from evaluation.comparison.results import baseline_fault
from evaluation.rendering.findings import Findings
from evaluation.reports.answers import StoredAnswer
from evaluation.reports.baselines import compare
from evaluation.reports.report import Report

ALL_ZERO_WARNING = "Every case scores 0 in the baseline, so no answer can ever be worse."


def explain(
    baseline: Report, candidate: Report, answers: Sequence[StoredAnswer], **options: Any
) -> Findings:
    """`options` are those of `compare`."""
    comparison = compare(baseline, candidate, **options)
    findings = Findings(
        candidate=candidate,
        verdict=comparison.verdict,
        headline="",
        baseline=baseline,
        comparison=comparison,
        answers=answers,
    )
    plain = comparison.gate is Gate.STRICT
    gated = counted(len(baseline.results.cases), "case")
    if comparison.verdict is Verdict.REGRESSED:
        headline = f"REGRESSED: {len(comparison.failing):,} of {gated} got worse."
    elif comparison.verdict is Verdict.NO_VERDICT:
        fault = baseline_fault(candidate.results)
        headline = f"NO VERDICT: the run {fault}." if fault else "NO VERDICT: the gate cannot tell."
    elif plain:
        headline = f"HOLDS: none of {gated} got worse."
    else:
        headline = f"HOLDS: nothing in {gated} got worse beyond chance."
    # The headline and the cases below it already say these.
    said = listing("answered worse", [case.name for case in comparison.failing])
    if plain and comparison.verdict is Verdict.HOLDS:
        said = comparison.verdict_reasons
    reasons = [
        *candidate.failure_reasons,
        *(reason for reason in comparison.verdict_reasons if reason not in said),
        *listing("added and not gated", comparison.added if options.get("allow_new_cases") else ()),
        *listing("improved", findings.with_outcome(Outcome.IMPROVED)),
        *([ALL_ZERO_WARNING] if scores_zero_everywhere(baseline) else []),
    ]
    return replace(findings, headline=headline, reasons=list(dict.fromkeys(reasons)))


def scores_zero_everywhere(baseline: Report) -> bool:
    return not any(case.score for case in baseline.results.cases)
