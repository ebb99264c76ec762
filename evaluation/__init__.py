"""Prompts, checks, scores and comparisons, as pure code.

The names below are the public Python API. Everything in the submodules may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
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

# Every command imports this package, so a name's module is loaded only when the name is used.
_MODULES = {
    "CaseComparison": "evaluation.comparison.cases",
    "Outcome": "evaluation.comparison.cases",
    "Comparison": "evaluation.comparison.compare",
    "Gate": "evaluation.comparison.gate",
    "Verdict": "evaluation.comparison.gate",
    "run": "evaluation.gating.testing",
    "load_report": "evaluation.reports.format",
    "Report": "evaluation.reports.report",
    "ReportError": "evaluation.reports.report",
    "compare": "evaluation.suites.comparing",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'evaluation' has no attribute '{name}'")
    return getattr(import_module(_MODULES[name]), name)
