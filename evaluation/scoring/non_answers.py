"""Replies that are errors or blanks, which would pass any check that only forbids something.

Such a reply counts as an answer only for a case that expects it.
"""

import re
from collections.abc import Sequence
from typing import Any

from evaluation.cases.case import Case
from evaluation.checks import Check, CheckResult
from evaluation.checks.simple import JsonSchema, MaxLength
from evaluation.common.jsontext import JsonError, loads
from evaluation.common.text import clip
from evaluation.scoring.answer import Answer
from providers import is_only_an_error

BLANK = "The output is blank: it is JSON that holds nothing."
_DEMANDING_SCHEMA = re.compile(r'"(?:required|const|enum|maxProperties|maxItems)"')
_LONGEST_BLANK = 1000
_ANSWER_KEY = re.compile(r"(?i)answer|reply|response|text|content|output|message|result|completion")
# The keys that describe a reply, and are no answer beside an empty one.
_BOOKKEEPING = re.compile(
    r"(?i)((request|trace|session|conversation|message|thread|run)_?)?id|model|role|usage|ok"
    r"|success|created(_?at)?|timestamp|(latency|duration|elapsed).*|.*tokens|(finish|stop)_?reason"
)
_SUCCEEDED = ("ok", "success", "done", "completed", "200")


def may_expect_error(case: Case) -> bool:
    """Whether a check that demands something speaks of an error."""
    return any("error" in f"{c.target} {c.expected}".lower() for c in case.checks if _demands(c))


def error_in(case: Case, answer: Answer, results: Sequence[CheckResult]) -> str | None:
    """Why the reply is an error and no answer. `results` is empty if no check could read it."""
    text = answer.raw_output or ""
    if not answer.reports_error or _is_expected(case, results):
        return None
    # Beside other content, a status may be a wrong answer, which the case's demands have failed.
    if results and any(map(_demands, case.checks)) and not is_only_an_error(text):
        return None
    quoted = clip(" ".join(text.split()), 200)
    return f"The reply reports an error, and no check of the case expects that: {quoted}"


def is_blank(case: Case, answer: Answer) -> bool:
    """Whether a reply is JSON such as {} or {"reply": ""}, and no check demands anything of it."""
    text = (answer.raw_output or "").strip()
    if not (answer.is_reply and text.startswith(("{", "[", '"', "null"))) or answer.calls:
        return False
    if len(text) > _LONGEST_BLANK or any(map(_demands, case.checks)):
        return False
    try:
        value = loads(text)
    except JsonError:
        return False
    # An object of empty lists, such as {"faults": []}, says that nothing was found.
    found_nothing = isinstance(value, dict) and value and all(v == [] for v in value.values())
    return _is_empty(_without_bookkeeping(value)) and not found_nothing


def _without_bookkeeping(value: Any) -> Any:
    """Leaves out the ids, timings and the like of an object that has a key for its answer."""
    if not isinstance(value, dict):
        return value
    if not any(_ANSWER_KEY.fullmatch(key) and each != [] for key, each in value.items()):
        return value
    return {
        key: each
        for key, each in value.items()
        if not (
            _BOOKKEEPING.fullmatch(key) or (key == "status" and str(each).lower() in _SUCCEEDED)
        )
    }


def _is_empty(value: Any) -> bool:
    if isinstance(value, dict | list):
        return all(map(_is_empty, value.values() if isinstance(value, dict) else value))
    return value is None or (isinstance(value, str) and not value.strip())


def _is_expected(case: Case, results: Sequence[CheckResult]) -> bool:
    pairs = zip(case.checks, results, strict=False)
    return any(result.passed and _demands(check) for check, result in pairs)


def _demands(check: Check) -> bool:
    """Whether the check needs the answer to say something."""
    if isinstance(check, JsonSchema) and not _DEMANDING_SCHEMA.search(check.meaning()):
        return False
    return not (check.forbids or isinstance(check, MaxLength))
