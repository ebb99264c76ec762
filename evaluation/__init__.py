"""Prompts, checks, scores and comparisons, as pure code.

The names below are the public Python API. Everything in the submodules may change.
"""

from evaluation.comparison.cases import CaseComparison, Outcome
from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import Gate, Verdict
from evaluation.gating.testing import run
from evaluation.reports.format import load_report
from evaluation.reports.report import Report, ReportError
from evaluation.suites.comparing import compare

__all__ = [
    "CaseComparison",
    "Comparison",
    "Gate",
    "Outcome",
    "Report",
    "ReportError",
    "Verdict",
    "compare",
    "load_report",
    "run",
]
