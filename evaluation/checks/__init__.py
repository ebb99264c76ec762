"""The kinds of check. Each is a small class that says what it is and tests an answer."""

from evaluation.checks.base import (
    Check,
    ExpectedField,
    ForbiddenClaim,
    ParsedAnswer,
    PhraseCheck,
    RequiredFact,
)
from evaluation.checks.judged import Judge
from evaluation.checks.limits import Undecided
from evaluation.checks.python import Python
from evaluation.checks.result import CheckResult
from evaluation.checks.table import CHECK_TYPES, build_check, check_list_faults
from evaluation.checks.tool_calls import ToolCalls

__all__ = [
    "CHECK_TYPES",
    "Check",
    "CheckResult",
    "ExpectedField",
    "ForbiddenClaim",
    "Judge",
    "ParsedAnswer",
    "PhraseCheck",
    "Python",
    "RequiredFact",
    "ToolCalls",
    "Undecided",
    "build_check",
    "check_list_faults",
]
