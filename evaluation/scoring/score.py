"""From a case and a model's text to a score with its evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from evaluation.cases.case import Case
from evaluation.checks import Answer, Judge, Undecided
from evaluation.checks.judge import Judgement, Question
from evaluation.checks.parsing import ParseError, parse_output, parse_text
from evaluation.experiments.prompt import OutputFormat

# Names the behaviour of the prompt frame, parsing and checks. Results from different versions are
# never compared, so raise it whenever an existing case could get another prompt or result.
RULESET_VERSION = "1"

_HUNDREDTH = Decimal("0.01")
_ZERO = Decimal("0.00")
_BEST_FAILING_SCORE = Decimal("99.99")

_REFUSED = "The model refused to answer."
_CUT_OFF = "The token limit cut the answer off. Raise numPredict in runConfig."
_NO_CHECKS = (
    "The case has no checks, so it cannot pass. Add expectedOutput, requiredFacts, "
    "forbiddenClaims or checks, or record a result by hand."
)


@dataclass(frozen=True)
class Scored:
    passed: bool
    score: Decimal
    parsed_output: dict[str, Any] | None
    failure_reasons: list[str]
    check_results: list[dict[str, Any]]
    critical_failure: bool
    errored: bool = False
    """A check could not be decided, so this is no verdict on the answer."""


def round_score(value: Decimal | float | int) -> Decimal:
    """Two places, half up. A float is read as it prints, so 2.675 rounds up as people expect."""
    rounded = Decimal(str(value)).quantize(_HUNDREDTH, ROUND_HALF_UP)
    return rounded or _ZERO  # Never -0.00.


def score_answer(
    case: Case,
    raw_output: str,
    *,
    cut_off: bool = False,
    refused: bool = False,
    output_format: str = OutputFormat.JSON,
    judgements: Mapping[str, Judgement] | None = None,
) -> Scored:
    """Score an answer. `cut_off` and `refused` are what the provider said about it.

    `judgements` holds the judge's reply to each of `judge_questions`, by the question's key.
    """
    answer = _read(case, raw_output, cut_off, refused, output_format)
    if not isinstance(answer, Answer):
        return _unchecked(case, answer)
    if not case.checks:
        return _unchecked(case, [], answer.output)
    if judgements:
        answer = replace(answer, judgements=judgements)

    results, reasons, undecided, failed = [], [], [], []
    for check in case.checks:
        try:
            actual, reason = check.examine(answer)
        except Undecided as error:
            actual, reason = None, f"The check '{check.target}' could not be decided. {error}"
            undecided.append(reason)
        results.append(check.result(answer, actual, reason))
        if reason is not None:
            reasons.append(reason)
            failed.append(check)
    if undecided:
        return Scored(False, _ZERO, answer.output, undecided, results, False, errored=True)

    critical_reasons = [
        f"Critical {check.label} '{check.target}' failed, and a critical failure scores 0."
        for check in failed
        if check.critical
    ]
    total = sum((check.weight for check in case.checks), _ZERO)
    score = round_score(100 * (total - sum(check.weight for check in failed)) / total)
    if failed:
        score = _ZERO if critical_reasons else min(score, _BEST_FAILING_SCORE)
    return Scored(
        passed=not failed,
        score=score,
        parsed_output=answer.output,
        failure_reasons=reasons + critical_reasons,
        check_results=results,
        critical_failure=bool(critical_reasons),
    )


def judge_questions(
    case: Case,
    raw_output: str,
    *,
    cut_off: bool = False,
    refused: bool = False,
    output_format: str = OutputFormat.JSON,
) -> list[Question]:
    """What the judge must be asked before the answer can be scored, each question once."""
    if not case.needs_judge:
        return []
    answer = _read(case, raw_output, cut_off, refused, output_format)
    if not isinstance(answer, Answer):
        return []
    questions = (check.question(answer) for check in case.checks if isinstance(check, Judge))
    return list(dict.fromkeys(filter(None, questions)))


def _read(
    case: Case, raw_output: str, cut_off: bool, refused: bool, output_format: str
) -> Answer | list[str]:
    """The answer, or the reasons why it fails before any check runs."""
    is_json = OutputFormat(output_format) is OutputFormat.JSON
    strict = case.rules.strict_json
    if refused:
        return [_REFUSED]
    try:
        text = parse_text(raw_output)
        output = parse_output(raw_output, strict=strict) if is_json else None
    except ParseError as error:
        return [_CUT_OFF, str(error)] if cut_off else [str(error)]
    if cut_off and not is_json:
        return [_CUT_OFF]  # Unlike half an object, half a text still reads as an answer.
    return Answer(text, output, case.input_payload, strict)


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
