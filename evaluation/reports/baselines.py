"""Using a report as a baseline."""

import os

from evaluation.comparison.results import baseline_fault
from evaluation.reports.format import load_report
from evaluation.reports.report import Report, ReportError


def load_baseline(path: str | os.PathLike[str]) -> Report:
    return fit_to_gate(load_report(path), f"The baseline {path}")


def fit_to_gate(report: Report, label: str) -> Report:
    if fault := baseline_fault(report.results):
        wanted = "in which every run has an answer"
        if report.results.mixture:
            wanted = "from one version"
        elif report.results.partial_of or report.results.stopping_rule:
            wanted = "of every run of every case"
        raise ReportError(f"{label} {fault}. Approve a report {wanted}.")
    return report
