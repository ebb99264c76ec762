"""Using a report as a baseline."""

import os

from evaluation.comparison.compare import Comparison, compare_results
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate
from evaluation.comparison.results import baseline_fault
from evaluation.reports.format import load_report
from evaluation.reports.report import Report, ReportError


def load_baseline(path: str | os.PathLike[str]) -> Report:
    return _fit_to_gate(load_report(path), f"The baseline {path}")


def compare(
    baseline: Report | str | os.PathLike[str],
    candidate: Report | str | os.PathLike[str],
    *,
    allow_new_cases: bool = False,
    gate: Gate | str = Gate.STRICT,
    alpha: float = DEFAULT_ALPHA,
) -> Comparison:
    """Compares two reports, or the files that hold them, as `evalreg compare` does.

    Raises ReportError for a file that cannot be trusted, and for a baseline that is unfinished
    or holds errored runs.
    """
    if isinstance(baseline, Report):
        baseline = _fit_to_gate(baseline, "The baseline")
    else:
        baseline = load_baseline(baseline)
    if not isinstance(candidate, Report):
        candidate = load_report(candidate)
    return compare_results(
        baseline.results,
        candidate.results,
        allow_new_cases=allow_new_cases,
        gate=Gate(gate),
        alpha=alpha,
    )


def _fit_to_gate(report: Report, label: str) -> Report:
    if fault := baseline_fault(report.results):
        raise ReportError(f"{label} {fault}. Approve a report in which every run has an answer.")
    return report
