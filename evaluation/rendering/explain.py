"""A comparison of two reports, with its headline and reasons."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evaluation.common.phrases import counted, listing
from evaluation.comparison.cases import name_violations
from evaluation.comparison.compare import compare_results
from evaluation.comparison.gate import Gate, Verdict
from evaluation.comparison.metrics import Threshold, threshold_reasons, threshold_verdict
from evaluation.comparison.results import run_fault
from evaluation.rendering.findings import Findings
from evaluation.reports.recorded import RecordedRuns
from evaluation.reports.report import Report

ALL_ZERO_WARNING = "Every case scores 0 in the baseline, so no answer can ever be worse."


def explain(baseline: Report, candidate: Report, runs: RecordedRuns, **options: Any) -> Findings:
    """`options` are those of `compare_results`. The reports have been made `comparable`."""
    comparison = compare_results(baseline.results, candidate.results, **options)
    findings = Findings(
        candidate=candidate,
        verdict=comparison.verdict,
        headline="",
        baseline=baseline,
        comparison=comparison,
        runs=runs,
    )
    plain = comparison.gate is Gate.STRICT
    gated = counted(len(baseline.results.cases), "case")
    if findings.only_missed:
        headline = _missed(comparison.thresholds)
    elif comparison.verdict is Verdict.REGRESSED:
        headline = f"REGRESSED: {len(comparison.failing):,} of {gated} got worse."
    elif comparison._held_in_part:
        headline = f"NO VERDICT: the run is partial. None of its {gated} got worse."
    elif comparison.verdict is Verdict.NO_VERDICT:
        fault = run_fault(candidate.results)
        headline = f"NO VERDICT: the run {fault}." if fault else "NO VERDICT: the gate cannot tell."
    elif plain:
        headline = f"HOLDS: none of {gated} got worse."
    else:
        headline = f"HOLDS: nothing in {gated} got worse beyond chance."
    reasons = [
        *name_violations(comparison.failing),
        *candidate.failure_reasons,
        *comparison._further_reasons,
        *listing("added and not gated", comparison.added if options.get("allow_new_cases") else ()),
        *listing("improved", findings.improved),
        *([ALL_ZERO_WARNING] if scores_zero_everywhere(baseline) else []),
    ]
    return replace(findings, headline=headline, reasons=list(dict.fromkeys(reasons)))


def with_thresholds(findings: Findings) -> Findings:
    """For a run that was compared with nothing."""
    thresholds = findings.thresholds
    if not (reasons := threshold_reasons(findings.candidate.results, thresholds)):
        return findings
    verdict = threshold_verdict(thresholds, findings.verdict)
    missed = verdict is Verdict.REGRESSED
    headline = _missed(thresholds) if missed else "NO VERDICT: a threshold's figure is unknown."
    reasons += findings.reasons
    return replace(findings, verdict=verdict, headline=headline, reasons=reasons, steps=())


def _missed(thresholds: Sequence[Threshold]) -> str:
    missed = sum(threshold.met is False for threshold in thresholds)
    return f"MISSED: {missed} of {counted(len(thresholds), 'threshold')}."


def scores_zero_everywhere(baseline: Report) -> bool:
    """And has no check that still holds, as one can beside a critical failure."""
    return not any(
        case.score or (case.checks and case.checks.checks > len(case.checks.failed))
        for case in baseline.results.cases
    )
