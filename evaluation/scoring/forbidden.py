"""Looking for what a check forbids in an answer that it cannot read in the usual way.

An answer that is cut off, refuses or does not parse has failed already, but it can still leak.
Finding nothing there proves nothing, so such a check is violated or unread, and never held.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from evaluation.checks import (
    Check,
    CheckResult,
    ExpectedField,
    Judge,
    ParsedAnswer,
    Python,
    ToolCalls,
)
from evaluation.checks.base import Unfit
from evaluation.checks.custom import CustomCheck
from evaluation.checks.judge import Judgement
from evaluation.checks.result import ELSEWHERE
from evaluation.checks.simple import Contains, Equals, Number, OneOf, Regex
from evaluation.common.jsontext import JsonError, loads

_SCALAR = r'"(?:[^"\\]|\\.)*+"|[\w.+-]++'


def can_read(check: Check, answer: ParsedAnswer) -> bool:
    """Whether the answer has the part that the check tests."""
    try:
        if isinstance(check, CustomCheck):
            check.subject(answer)
        elif isinstance(check, ExpectedField):
            return answer.fields is not None
    except Unfit:
        return False
    return True


def replies_read(check: Check, answer: ParsedAnswer) -> Sequence[ParsedAnswer]:
    """The earlier replies and then the remarks. A judge and calls do not read them one by one."""
    if not check.forbids or isinstance(check, Judge | ToolCalls):
        return ()
    # A remark is no answer, so it is only searched: a number in it is not the one that was given.
    searches = not isinstance(check, CustomCheck) or (
        isinstance(check, Contains | Regex | Python) and not check.path
    )
    return (*answer.earlier, *answer.remarks) if searches else answer.earlier


def in_reply(number: int, judgements: Mapping[str, Judgement]) -> dict[str, Judgement]:
    """The outcomes of `python` checks for one earlier reply, whose keys begin with its number."""
    mark = f"{number} "
    return {
        key.removeprefix(mark): each for key, each in judgements.items() if key.startswith(mark)
    }


def earlier_violation(check: Check, answer: ParsedAnswer) -> CheckResult | None:
    """The failed result for the first earlier reply that says what the check forbids."""
    for number, reply in enumerate(replies_read(check, answer), 1):
        outcomes = in_reply(number, answer.judgements)
        if isinstance(check, Python) and not outcomes:
            continue  # A stored result keeps one outcome, which stands for every reply.
        if found := find_violation(check, replace(reply, judgements=outcomes)):
            place = f"in reply {number}" if number <= len(answer.earlier) else "beside a tool call"
            detail = f"That was {place}. {found.detail or ''}".strip()
            reason = f"{found.reason} That was {place}."
            return found.replace(reason=reason, detail=None if found.detail is None else detail)
    return None


def find_violation(check: Check, answer: ParsedAnswer) -> CheckResult | None:
    """The failed result of a check that forbids, if any reply says what it forbids.

    When the part that the check tests is missing, the rest of the answer is searched.
    May raise Undecided.
    """
    if found := earlier_violation(check, answer):
        return found
    if not can_read(check, answer):
        if not isinstance(check, CustomCheck) or not _is_elsewhere(check, answer):
            return None
        cause = "The part that it tests cannot be read, and the answer holds what it forbids."
        result = check.result(answer, None, f"The check '{check.target}' failed. {cause}")
        return result.replace(finding=ELSEWHERE, detail=cause)
    if isinstance(check, ToolCalls):
        # A call that is merely missing is not something that the answer did.
        calls = check.subject(answer)
        wrong = check.first_unexpected(calls)
        if not (check.negate and check.listed) and (wrong is None or wrong >= len(calls)):
            return None
    elif not (answer.text or answer.reply):
        return None
    result = check.examine(answer)
    return None if result.passed else result


def _is_elsewhere(check: CustomCheck, answer: ParsedAnswer) -> bool:
    if not check.negate:
        return False
    if isinstance(check, ToolCalls):
        names = {call.name for call in check.listed}
        if check.path:
            replies = (*answer.earlier, answer)
            return any(f'"{name}"' in reply.text for name in names for reply in replies)
        return any(call.name in names for call in answer.calls or ())
    subjects = _values_of(check.path.steps[-1], answer.text) if check.path else []
    if isinstance(check, Contains | Regex):
        subjects = [answer.text, *(each for each in subjects if isinstance(each, str))]
    elif isinstance(check, Number):
        subjects = [each for each in subjects if type(each) in (int, float)]
    elif isinstance(check, Equals | OneOf):
        subjects.append(answer.text)
    else:
        return False
    return any(check.holds(subject, answer)[0] for subject in subjects)


def _values_of(key: str, text: str) -> list[object]:
    """The plain values that follow this key in text that may be broken JSON."""
    values = []
    for found in re.finditer(rf'"{re.escape(key)}"\s*+:\s*+({_SCALAR})', text):
        try:
            values.append(loads(found[1]))
        except JsonError:
            values.append(found[1])
    return values
