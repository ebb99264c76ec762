"""From a case and a model's text to a score with its evidence."""

from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from evaluation.cases import Case
from evaluation.checks import Answer
from evaluation.parsing import ParseError, parse_output

# Names the behaviour of the prompt frame, parsing and checks. Results from different versions are
# never compared, so raise it whenever an existing case could get another prompt or result.
RULESET_VERSION = "1"

_HUNDREDTH = Decimal("0.01")
_ZERO = Decimal("0.00")
_BEST_FAILING_SCORE = Decimal("99.99")

_REFUSED = "The model refused to answer."
_CUT_OFF = "The token limit cut the answer off. Raise numPredict in runConfig."
_NO_CHECKS = (
    "The case has no checks, so it cannot pass. Add expectedOutput, requiredFacts or "
    "forbiddenClaims, or record a result by hand."
)


@dataclass(frozen=True)
class Scored:
    passed: bool
    score: Decimal
    parsed_output: dict[str, Any] | None
    failure_reasons: list[str]
    check_results: list[dict[str, Any]]
    critical_failure: bool


def round_score(value: Decimal | float | int) -> Decimal:
    """Two places, half up. A float is read as it prints, so 2.675 rounds up as people expect."""
    rounded = Decimal(str(value)).quantize(_HUNDREDTH, ROUND_HALF_UP)
    return rounded or _ZERO  # Never -0.00.


def score_answer(
    case: Case, raw_output: str, *, cut_off: bool = False, refused: bool = False
) -> Scored:
    """Score an answer. `cut_off` and `refused` are what the provider said about it."""
    if refused:
        return _unchecked(case, [_REFUSED])
    try:
        output = parse_output(raw_output, strict=case.rules.strict_json)
    except ParseError as error:
        return _unchecked(case, [_CUT_OFF, str(error)] if cut_off else [str(error)])
    if not case.checks:
        return _unchecked(case, [], output)

    answer = Answer(output)
    results = [check.run(answer) for check in case.checks]
    reasons = [result["reason"] for result in results if not result["passed"]]
    critical_reasons = [
        f"Critical {check.label} '{check.target}' failed, and a critical failure scores 0."
        for check, result in zip(case.checks, results, strict=True)
        if check.critical and not result["passed"]
    ]
    score = round_score(Decimal(100 * (len(results) - len(reasons))) / len(results))
    if reasons:
        score = _ZERO if critical_reasons else min(score, _BEST_FAILING_SCORE)
    return Scored(
        passed=not reasons,
        score=score,
        parsed_output=output,
        failure_reasons=reasons + critical_reasons,
        check_results=results,
        critical_failure=bool(critical_reasons),
    )


def _unchecked(case: Case, reasons: list[str], output: dict[str, Any] | None = None) -> Scored:
    """No check ran. A critical check that could not be shown to hold counts as failed."""
    return Scored(
        passed=False,
        score=_ZERO,
        parsed_output=output,
        failure_reasons=reasons if case.checks else [*reasons, _NO_CHECKS],
        check_results=[],
        critical_failure=any(check.critical for check in case.checks),
    )
