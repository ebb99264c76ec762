"""What the checks of a case made of one answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from evaluation.checks import CheckResult

PENDING = "PENDING"
PASSED = "PASSED"
FAILED = "FAILED"
ERROR = "ERROR"

ZERO = Decimal("0.00")
_HUNDREDTH = Decimal("0.01")


@dataclass(frozen=True, slots=True)
class Result:
    status: str
    """ERROR says nothing about the answer: there is none, or a check could not be decided."""
    score: Decimal = ZERO
    failure_reasons: Sequence[str] = ()
    check_results: Sequence[CheckResult] = ()
    critical_failure: bool = False
    parsed_output: dict[str, Any] | None = None
    calls_reported: bool | None = None
    """True if an answer from outside a model listed its calls, and False if it left a check of
    calls with nothing to read."""

    @property
    def passed(self) -> bool:
        return self.status == PASSED


def round_score(value: Decimal | float | int) -> Decimal:
    """Two places, half up. A float is read as it prints, so 2.675 rounds up as people expect."""
    rounded = Decimal(str(value)).quantize(_HUNDREDTH, ROUND_HALF_UP)
    return rounded or ZERO  # Never -0.00.
