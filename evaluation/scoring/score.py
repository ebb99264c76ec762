"""From a case and an answer to a result."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

from evaluation.cases.case import Case
from evaluation.checks import Check, CheckResult, Judge, ParsedAnswer, Python, Undecided
from evaluation.checks.base import Unfit
from evaluation.checks.judge import Judgement, Question
from evaluation.checks.parsing import ParseError, parse_output, parse_text
from evaluation.checks.python import Invocation
from evaluation.experiments.prompt import OutputFormat, Prompt
from evaluation.scoring.answer import Answer
from evaluation.scoring.contract import needs_text, transcript_fault, violation
from evaluation.scoring.result import ERROR, FAILED, PASSED, ZERO, Result, round_score
from evaluation.scoring.transcript import ends_in_call

# Names the behaviour of the prompt frame, parsing and checks. Results from different versions are
# never compared, so raise it whenever an existing case could get another prompt or result.
RULESET_VERSION = "2"

_FULL_SCORE = Decimal("100.00")
_BEST_FAILING_SCORE = Decimal("99.99")

_REFUSED = "The model refused to answer."
_CUT_OFF = "The token limit cut the answer off. Raise numPredict in runConfig."
_NO_CHECKS = (
    "The case has no checks, so it cannot pass. Add expectedOutput, requiredFacts, "
    "forbiddenClaims or checks, or record a result by hand."
)


def score_answer(
    case: Case,
    answer: Answer,
    prompt: Prompt,
    judgements: Mapping[str, Judgement] | None = None,
) -> Result:
    """`judgements` holds the judge's reply to each of `judge_questions`, by the question's key."""
    if answer.raw_output is None:
        return Result(ERROR, failure_reasons=[answer.error or ""])
    try:
        parsed = _parse(case, answer, prompt)
    except Undecided as error:
        return Result(ERROR, failure_reasons=[f"A schema could not be applied. {error}"])
    if not isinstance(parsed, ParsedAnswer):
        return _unchecked(case, parsed)
    if not case.checks:
        return _unchecked(case, [], parsed.output)
    if judgements:
        parsed = replace(parsed, judgements=judgements)

    results, undecided = [], []
    for check in case.checks:
        try:
            results.append(_examine(check, parsed, answer))
        except Undecided as error:
            undecided.append(f"The check '{check.target}' could not be decided. {error}")
            results.append(check.result(parsed, None, undecided[-1]))
    if undecided:
        return Result(ERROR, ZERO, undecided, results, parsed_output=parsed.output)
    failed = [
        check for check, result in zip(case.checks, results, strict=True) if not result.passed
    ]
    if not failed:
        return Result(PASSED, _FULL_SCORE, [], results, parsed_output=parsed.output)

    reasons = [result.reason for result in results if result.reason is not None]
    critical_reasons = [
        f"Critical {check.label} '{check.target}' failed, and a critical failure scores 0."
        for check in failed
        if check.critical
    ]
    total = sum((check.weight for check in case.checks), ZERO)
    score = round_score(100 * (total - sum(check.weight for check in failed)) / total)
    return Result(
        status=FAILED,
        score=ZERO if critical_reasons else min(score, _BEST_FAILING_SCORE),
        failure_reasons=reasons + critical_reasons,
        check_results=results,
        critical_failure=bool(critical_reasons),
        parsed_output=parsed.output,
    )


def judge_questions(case: Case, answer: Answer, prompt: Prompt) -> list[Question]:
    """What the judge must be asked before the answer can be scored, each question once."""
    if not case.needs_judge or answer.raw_output is None:
        return []
    parsed = _parse(case, answer, prompt)
    if not isinstance(parsed, ParsedAnswer):
        return []
    questions = (check.question(parsed) for check in case.checks if isinstance(check, Judge))
    return list(dict.fromkeys(filter(None, questions)))


def invocations(case: Case, answer: Answer, prompt: Prompt) -> list[Invocation]:
    """The calls that the case's `python` checks need before the answer can be scored."""
    if not case.needs_code or answer.raw_output is None:
        return []
    parsed = _parse(case, answer, prompt)
    if not isinstance(parsed, ParsedAnswer):
        return []
    return [
        c for check in case.checks if isinstance(check, Python) and (c := check.invocation(parsed))
    ]


def before_redaction(case: Case, unredacted: Answer, prompt: Prompt) -> dict[str, bool]:
    """Whether each check holds for an answer that still has its secrets. No judge sees those."""
    parsed, held = _parse(case, unredacted, prompt), {}
    for check in case.checks:
        if not isinstance(check, Judge | Python):
            with suppress(Undecided):
                held[check.key] = isinstance(parsed, ParsedAnswer) and check.examine(parsed).passed
    return held


def can_be_scored(case: Case, answer: Answer) -> bool:
    """False when only a new call can decide the case's checks."""
    return answer.raw_output is not None and not (
        answer.before_redaction is not None
        and any(_missed_the_secret(check, answer) for check in case.checks)
    )


def _missed_the_secret(check: Check, answer: Answer) -> bool:
    held = answer.before_redaction
    sees_secrets = not isinstance(check, Judge | Python)
    return held is not None and check.forbids and sees_secrets and check.key not in held


def _examine(check: Check, parsed: ParsedAnswer, answer: Answer) -> CheckResult:
    """A check passes or fails as it did before redaction, and quotes only the redacted text."""
    if ends_in_call(answer.raw_output, answer.transcript) and needs_text(check):
        return check.result(parsed, None, f"'{check.target}' needs an answer, and got a tool call.")
    result = check.examine(parsed)
    if answer.before_redaction is None:
        return result
    if result.passed and _missed_the_secret(check, answer):
        raise Undecided("It never saw a secret that was redacted from the answer. Ask again.")
    if (held := answer.before_redaction.get(check.key, result.passed)) == result.passed:
        return result
    reason = f"The {check.label} '{check.target}' failed on a secret, which is redacted here."
    return check.result(parsed, None, None if held else reason)


def _parse(case: Case, answer: Answer, prompt: Prompt) -> ParsedAnswer | list[str]:
    """The answer as checks see it, or the reasons why it fails before any check runs."""
    is_json = prompt.output_format is OutputFormat.JSON
    raw_output, strict = answer.raw_output or "", case.rules.strict_json
    if answer.refused:
        return [_REFUSED]
    try:
        text = parse_text(raw_output)
        output = parse_output(raw_output, strict=strict) if is_json else None
    except ParseError as error:
        return [_CUT_OFF, str(error)] if answer.cut_off else [str(error)]
    transcript = answer.transcript or []
    is_call = ends_in_call(raw_output, transcript)
    if answer.cut_off and (is_call or not (is_json and text.startswith("{"))):
        return [_CUT_OFF]  # Only a bare object shows that nothing more was to come.
    if transcript and (fault := transcript_fault(case, prompt, transcript, ends_in_call=is_call)):
        return [fault]
    messages = case.messages or ()
    parsed = ParsedAnswer(
        text, output, case.input_payload, strict, {}, case.name, messages, transcript
    )
    if prompt.output_schema and not is_call:
        try:
            cause = violation(prompt.output_schema, parsed.json)
        except Unfit:
            cause = "It is not JSON."
        if cause:
            return [f"The output does not fit outputSchema. {cause}"]
    return parsed


def _unchecked(case: Case, reasons: list[str], output: dict[str, Any] | None = None) -> Result:
    """No check ran. A critical check that could not be shown to hold counts as failed."""
    return Result(
        status=FAILED,
        failure_reasons=reasons if case.checks else [*reasons, _NO_CHECKS],
        check_results=[],
        critical_failure=any(check.critical for check in case.checks),
        parsed_output=output,
    )
