"""An answer's failed checks as rows of expected, actual and reason."""

import re
from collections.abc import Iterator
from typing import Any

from evaluation.common.jsontext import dumps
from evaluation.common.text import clip
from evaluation.reports.answers import StoredAnswer

CHECKS_IN_FULL = 5
QUOTE_LENGTH = 300

_PHRASES = {"requiredFact": "mention of", "forbiddenClaim": "no mention of"}
_SHORTENED = re.compile(r"… \(\w{6}\)$")


def evidence_rows(answer: StoredAnswer) -> Iterator[tuple[str, str]]:
    failed = [check for check in answer.check_results if not check["passed"]]
    failed.sort(key=lambda check: not check["critical"])
    output = _quoted(" ".join((answer.raw_output or "").split()) or "(nothing)")
    if not failed:
        if answer.raw_output is not None:
            yield "actual", output
        yield from (("reason", _quoted(reason)) for reason in answer.failure_reasons)
    previous = None
    for check in failed[:CHECKS_IN_FULL]:
        actual = output if check["actual"] is None else _quoted(_actual(check))
        yield "expected", _quoted(_expected(check)) + " (critical)" * check["critical"]
        yield "actual", "(as above)" if actual == previous else actual
        if reason := _reason(check):
            yield "reason", _quoted(reason)
        previous = actual
    if len(failed) > CHECKS_IN_FULL:
        yield "and", f"{len(failed) - CHECKS_IN_FULL} more"


def _expected(check: dict[str, Any]) -> str:
    target: str = check["target"]
    value = dumps(check["expected"])
    if check["type"] == "expectedField":
        return f"{target} = {value}"
    if check["type"] in _PHRASES:
        return f"{_PHRASES[check['type']]} {value}"
    # A check's label shortens a long value, and here there is room for more of it.
    if _SHORTENED.search(target) and value[:20] in target:
        return target.partition(value[:20])[0] + value
    return _SHORTENED.sub("…", target)


def _actual(check: dict[str, Any]) -> str:
    value = dumps(check["actual"])
    return f"{check['target']} = {value}" if check["type"] == "expectedField" else value


def _reason(check: dict[str, Any]) -> str:
    """The reason of an item of `checks`, less what the two rows above it say."""
    reason: str = check["reason"]
    demand = check["target"].partition(" must ")[2]
    if "path" not in check or not demand or f" must {demand}" not in reason:
        return reason
    rest = reason.partition(f" must {demand}")[2].removeprefix(", but").lstrip(". ")
    return "" if rest.startswith(("It was '", "It was found in '")) else rest[:1].upper() + rest[1:]


def _quoted(text: str) -> str:
    return clip(text, QUOTE_LENGTH)
