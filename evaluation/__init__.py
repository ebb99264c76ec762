"""Prompts, checks, scores and comparisons, as pure code.

The names below are the public Python API. Everything in the submodules may change.
"""

from evaluation.comparison import CaseComparison, Comparison, Outcome
from evaluation.gate import Gate, Verdict
from evaluation.reports import Report, ReportError, compare, load_report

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
]
