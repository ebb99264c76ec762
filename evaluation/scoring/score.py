"""From a case and an answer to a result."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from evaluation.cases.case import Case
from evaluation.checks import Check, CheckResult, Judge, ParsedAnswer, Python, Undecided
from evaluation.checks.base import Unfit
from evaluation.checks.judge import Judgement, Question
from evaluation.checks.parsing import ParseError, parse_object, parse_text, visible_text
from evaluation.checks.python import Invocation
from evaluation.checks.result import ELSEWHERE, UNREAD, undecided
from evaluation.checks.tool_calls import needs_reported_calls
from evaluation.common.text import clean_text
from evaluation.experiments.prompt import OutputFormat, Prompt, PromptMode
from evaluation.scoring.answer import Answer
from evaluation.scoring.demands import calls_fault, needs_text, violation
from evaluation.scoring.dialogue import NO_DIALOGUE, earlier_replies, ending_fault
from evaluation.scoring.forbidden import can_read, earlier_violation, find_violation, replies_read
from evaluation.scoring.non_answers import BLANK, error_in, is_blank
from evaluation.scoring.result import ERROR, FAILED, PASSED, ZERO, Result, round_score
from providers import APPLICATIONS

# Names the behaviour of the prompt frame, parsing and checks. Results from different versions are
# never compared, so raise it whenever an existing case could get another prompt or result.
RULESET_VERSION = "3"

_FULL_SCORE = Decimal("100.00")
_BEST_FAILING_SCORE = Decimal("99.99")
_ANY_TEXT = Prompt(output_format=OutputFormat.TEXT)

_REFUSED = "The model refused to answer."
_CUT_OFF = "The token limit cut the answer off. Raise numPredict in runConfig."
_NO_CALLS = "The reply reports no calls, not even an empty list."
_NO_CHECKS = (
    "The case has no checks, so it cannot pass. Add expectedOutput, requiredFacts, "
    "forbiddenClaims or checks, or record a result by hand."
)


def score_answer(
    case: Case,
    answer: Answer,
    prompt: Prompt,
    judgements: Mapping[str, Judgement] | None = None,
    *,
    pairwise: bool = False,
) -> Result:
    """`judgements` holds the judge's reply to each of `judge_questions`, by the question's key.

    Under a `pairwise` verdict, a case with no checks only needs an answer that can be read.
    """
    if answer.raw_output is None:
        return Result(ERROR, failure_reasons=[answer.error or ""])
    if case.user and not answer.is_conversation:
        return Result(ERROR, failure_reasons=[NO_DIALOGUE])
    try:
        parsed, faults = _parse(case, answer, prompt)
    except Undecided as error:
        return Result(ERROR, failure_reasons=[f"A schema could not be applied. {error}"])
    if not (case.checks or pairwise):
        output = None if faults else parsed.output
        return Result(FAILED, ZERO, [*faults, _NO_CHECKS], [], parsed_output=output)
    if judgements:
        parsed = replace(parsed, judgements=judgements)

    results, errors = [], []
    for check in _checks_to_run(case, parsed, faults):
        try:
            if examined := (_search if faults else _examine)(check, parsed, answer):
                results.append(examined)
        except Undecided as error:
            errors.append(f"{undecided(check.target)} {error}")
            results.append(check.result(parsed, None, errors[-1]))
    if not errors and (cause := error_in(case, answer, () if faults else results)):
        # What an error leaks still counts, and what it lacks does not.
        found = (_search(c, parsed, answer) for c in _checks_to_run(case, parsed, [cause]))
        return _unread(case, [], [cause], list(filter(None, found)))
    if faults:
        return _unread(case, faults, errors, results)
    if errors:
        result = Result(ERROR, ZERO, errors, results, parsed_output=parsed.output)
    else:
        result = _weighed(case, parsed, results)
    if (
        answer.is_reply
        and not answer.unseen
        and (parsed.calls is not None or any(map(needs_reported_calls, case.checks)))
    ):
        return replace(result, calls_reported=parsed.calls is not None)
    return result


def _weighed(case: Case, parsed: ParsedAnswer, results: list[CheckResult]) -> Result:
    """The result of an answer for which every check was decided."""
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
    parsed, faults = _parse(case, answer, prompt)
    checks = _checks_to_run(case, parsed, faults)
    questions = (check.question(parsed) for check in checks if isinstance(check, Judge))
    distinct = dict.fromkeys(filter(None, questions))
    return [replace(question, attachments=case.attached) for question in distinct]


def invocations(case: Case, answer: Answer, prompt: Prompt) -> list[Invocation]:
    """The calls that the case's `python` checks need before the answer can be scored."""
    if not case.needs_code or answer.raw_output is None:
        return []
    parsed, faults = _parse(case, answer, prompt)
    checks = _checks_to_run(case, parsed, faults)
    wanted = []
    for check in (check for check in checks if isinstance(check, Python)):
        wanted += check.invocations(parsed)
        for number, reply in enumerate(replies_read(check, parsed), 1):
            wanted += (c._replace(key=f"{number} {c.key}") for c in check.invocations(reply))
    return wanted


def before_redaction(case: Case, unredacted: Answer, prompt: Prompt) -> dict[str, bool]:
    """Whether each check holds for an answer that still has its secrets. No judge sees those."""
    (parsed, faults), held = _parse(case, unredacted, prompt), {}
    for check in case.checks:
        if not isinstance(check, Judge | Python):
            with suppress(Undecided):
                held[check.key] = not faults and check.examine(parsed).passed
                unread = check.forbids and (faults or not can_read(check, parsed))
                if unread and (found := find_violation(check, parsed)):
                    held[_found_key(check, found.finding)] = False
    return held


def as_checks_read(case: Case, answer: Answer) -> ParsedAnswer:
    """What a check is given of the answer, under a prompt that demands nothing of it."""
    return _parse(case, answer, _ANY_TEXT)[0]


def can_be_scored(case: Case, answer: Answer) -> bool:
    """False when only a new call can decide the case's checks."""
    if answer.reports_error and score_answer(case, answer, _ANY_TEXT).status == ERROR:
        return False
    if answer.unseen and any(map(reads_steps, case.checks)):
        return any(_saw_forbidden_call(check, answer) for check in case.checks)
    return answer.raw_output is not None and not (
        answer.before_redaction is not None
        and any(_missed_the_secret(check, answer) for check in case.checks)
    )


def reads_steps(check: Check) -> bool:
    """Whether the check needs to know what an answer called."""
    return needs_reported_calls(check) or (isinstance(check, Judge) and check.reads_transcript)


def _saw_forbidden_call(check: Check, answer: Answer) -> bool:
    seen = ParsedAnswer("", None, {}, calls=answer.calls, unseen=answer.unseen)
    with suppress(Undecided):
        return needs_reported_calls(check) and not check.examine(seen).passed
    return False


def _missed_the_secret(check: Check, answer: Answer) -> bool:
    held = answer.before_redaction
    sees_secrets = not isinstance(check, Judge | Python)
    return held is not None and check.forbids and sees_secrets and check.key not in held


def _found_key(check: Check, finding: str | None) -> str:
    """The key that `before_redaction` has when the unredacted answer held a violation."""
    return f"{check.key} {finding or 'VIOLATED'}"


def _checks_to_run(case: Case, parsed: ParsedAnswer, faults: list[str]) -> Sequence[Check]:
    """An answer that failed as a whole is searched only for what is forbidden.

    A call to a judge or to a function is spent on it only for a critical check.
    """
    if not faults:
        return case.checks
    return [
        check
        for check in case.checks
        if check.forbids
        and (
            not isinstance(check, Judge | Python)
            or (check.critical and (parsed.text or parsed.reply or parsed.earlier))
        )
    ]


def _examine(check: Check, parsed: ParsedAnswer, answer: Answer) -> CheckResult:
    """The check's result for a readable answer, which tells a violation from a missing part."""
    if found := earlier_violation(check, parsed):
        return found
    result = _as_before_redaction(check, parsed, answer)
    if (
        not result.passed
        and answer.is_reply
        and parsed.calls is None
        and needs_reported_calls(check)
    ):
        return result.replace(finding=UNREAD, reason=f"{result.reason} {_NO_CALLS}")
    if result.passed or can_read(check, parsed):
        return result
    if check.forbids and getattr(check, "negate", False):
        found = _violation(check, parsed, answer)
        if found is None:
            return result.replace(finding=UNREAD)
        more = "The rest of the answer holds what it forbids."
        reason, detail = (f"{text or ''} {more}".strip() for text in (result.reason, result.detail))
        return result.replace(finding=ELSEWHERE, reason=reason, detail=detail)
    try:
        parsed.json  # noqa: B018
    except Unfit:
        return result.replace(finding=UNREAD)
    return result  # JSON that lacks what a check demands violates it.


def _search(check: Check, parsed: ParsedAnswer, answer: Answer) -> CheckResult | None:
    """What a check that forbids finds in an answer that failed as a whole."""
    if not isinstance(check, Judge | Python):
        return _violation(check, parsed, answer)
    if found := earlier_violation(check, parsed):
        return found
    unread = check.result(parsed, None, f"The check '{check.target}' had no answer to read.")
    if unread.question_key not in parsed.judgements:
        return None  # An answer from an earlier ruleset was never put to it.
    # The result is kept even when it finds nothing, since it holds the judgement.
    return find_violation(check, parsed) or unread.replace(finding=UNREAD)


def _violation(check: Check, parsed: ParsedAnswer, answer: Answer) -> CheckResult | None:
    for finding in (None, ELSEWHERE):
        if _found_key(check, finding) in (answer.before_redaction or ()):
            return check.result(parsed, None, _on_a_secret(check)).replace(finding=finding)
    return find_violation(check, parsed)


def _as_before_redaction(check: Check, parsed: ParsedAnswer, answer: Answer) -> CheckResult:
    """A check passes or fails as it did before redaction, and quotes only the redacted text."""
    if answer.ends_in_call and needs_text(check):
        return check.result(parsed, None, f"'{check.target}' needs an answer, and got a tool call.")
    result = check.examine(parsed)
    if answer.before_redaction is None:
        return result
    if result.passed and _missed_the_secret(check, answer):
        raise Undecided("It never saw a secret that was redacted from the answer. Ask again.")
    if result.passed and isinstance(check, Judge | Python) and (check.negate or check.critical):
        raise Undecided("The answer held a secret, which was redacted before this check saw it.")
    if (held := answer.before_redaction.get(check.key, result.passed)) == result.passed:
        return result
    return check.result(parsed, None, None if held else _on_a_secret(check))


def _on_a_secret(check: Check) -> str:
    return f"The {check.label} '{check.target}' failed on a secret, which is redacted here."


def _is_seen_whole(answer: Answer, prompt: Prompt) -> bool:
    """Whether an application gave the answer. An output is a model's if it had a prompt."""
    unprompted = prompt.mode is PromptMode.NONE and not prompt.system
    return answer.provider in APPLICATIONS or (answer.is_reply and unprompted)


def _parse(case: Case, answer: Answer, prompt: Prompt) -> tuple[ParsedAnswer, list[str]]:
    """As much of the answer as checks can see, and the reasons why it fails as a whole."""
    parsed, faults = _parse_reply(case, answer, prompt)
    if parsed.transcript and (case.user or prompt.output_format is OutputFormat.TEXT):
        parsed = replace(parsed, remarks=[*_remarks(answer, parsed)])
    if not case.user:
        return parsed, faults
    # No check demands anything of an earlier reply, so none can excuse its being blank.
    unchecked = Case(case.name, case.input_payload, messages=case.messages)
    unchecked = unchecked.replace(scoring_rules={"strictJson": case.rules.strict_json})
    earlier, earlier_faults = [], []
    for number, reply in enumerate(earlier_replies(answer), 1):
        seen, found = _parse_reply(unchecked, reply, prompt)
        earlier.append(seen)
        found = found or list(filter(None, [error_in(unchecked, reply, ())]))
        earlier_faults += [f"Reply {number}: {fault}" for fault in found]
    parsed = replace(parsed, goal=case.user.goal, earlier=earlier)
    ending = None if faults else ending_fault(case, answer)
    return parsed, [*earlier_faults, *faults, *filter(None, [ending])]


def _remarks(answer: Answer, parsed: ParsedAnswer) -> Iterator[ParsedAnswer]:
    """No user sees an application's inner steps, and the last turn is the answer itself."""
    turns = [turn for step in answer.steps if not step.is_inner for turn in step.messages]
    for turn in turns[:-1]:
        if turn.calls and (text := visible_text(turn.text)):
            yield replace(parsed, text=text, output=None, reply="")


def _parse_reply(case: Case, answer: Answer, prompt: Prompt) -> tuple[ParsedAnswer, list[str]]:
    is_json = prompt.output_format is OutputFormat.JSON
    raw_output, strict = answer.raw_output or "", case.rules.strict_json
    text, output, faults = "", None, []
    try:
        text = parse_text(raw_output)
        output = parse_object(text, strict=strict) if is_json else None
    except ParseError as error:
        faults = [_CUT_OFF, str(error)] if answer.cut_off else [str(error)]
    case = case.without_file_names
    messages, transcript = case.messages or (), answer.transcript or []
    parsed = ParsedAnswer(
        text,
        output,
        case.input_payload,
        strict,
        {},
        case.name,
        messages,
        transcript,
        calls=answer.calls,
        reply=clean_text(raw_output).strip() if _is_seen_whole(answer, prompt) else "",
        real_tools=answer.provider in APPLICATIONS,
        unseen=answer.unseen,
        attachments=case.attachments or (),
    )
    if answer.refused:
        return parsed, [_REFUSED]
    if faults:
        return parsed, faults
    if is_blank(case, answer):
        return parsed, [BLANK]
    is_call = answer.ends_in_call
    if answer.cut_off and (is_call or not (is_json and text.startswith("{"))):
        return parsed, [_CUT_OFF]  # Only a bare object shows that nothing more was to come.
    if transcript and (fault := calls_fault(case, prompt, answer)):
        return parsed, [fault]
    if prompt.output_schema and not is_call:
        try:
            cause = violation(prompt.output_schema, parsed.json)
        except Unfit:
            cause = "It is not JSON."
        if cause:
            return parsed, [f"The output does not fit outputSchema. {cause}"]
    return parsed, []


def _unread(case: Case, faults: list[str], errors: list[str], found: list[CheckResult]) -> Result:
    """The answer failed as a whole. A critical check that was not shown to hold has failed."""
    results = [result.replace(answer_unread=True) for result in found]
    if errors:
        return Result(ERROR, ZERO, errors, results)
    reasons = [result.reason for result in results if result.violated and result.reason]
    critical = any(check.critical for check in case.checks)
    return Result(FAILED, ZERO, [*faults, *reasons], results, critical)
