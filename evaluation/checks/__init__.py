"""The kinds of check. Each is a small class that says what it is and tests an answer."""

from evaluation.checks.base import Answer, Check, Undecided
from evaluation.checks.expectations import ExpectedField, ForbiddenClaim, PhraseCheck, RequiredFact
from evaluation.checks.judged import Judge
from evaluation.checks.table import CHECK_TYPES, build_check, check_list_faults

__all__ = [
    "CHECK_TYPES",
    "Answer",
    "Check",
    "ExpectedField",
    "ForbiddenClaim",
    "Judge",
    "PhraseCheck",
    "RequiredFact",
    "Undecided",
    "build_check",
    "check_list_faults",
]
