"""An answer's failed checks as rows of what was expected, what came, and where they differ."""

from collections.abc import Container, Iterator
from itertools import islice, zip_longest
from typing import Any

from evaluation.checks import CheckResult, ExpectedField, ForbiddenClaim, RequiredFact, ToolCalls
from evaluation.checks.result import checks_ran
from evaluation.checks.simple import Equals
from evaluation.checks.tool_calls import spell_call
from evaluation.common.jsontext import dumps
from evaluation.common.phrases import counted
from evaluation.common.text import clip
from evaluation.common.values import MISSING, JsonPath, canonical, nfc
from evaluation.comparison.cases import CaseComparison
from evaluation.comparison.grades import grade_label
from evaluation.rendering.wrapping import text_table
from evaluation.reports.recorded import RecordedRun
from evaluation.scoring.result import PENDING, Result

CHECKS_IN_FULL = 5
TURNS_SHOWN = 12
QUOTE_LENGTH = 300
_MISMATCHES_NAMED = 5
_VALUE_LENGTH = 80
_DIFFERENCES_SHOWN = 10
_RECORD_LENGTH = 14

_PHRASES = {RequiredFact.type: "mention of", ForbiddenClaim.type: "no mention of"}


def broken_checks(case: CaseComparison) -> list[str]:
    old, new = (side.answers if side else 0 for side in (case.baseline, case.candidate))
    lines = []
    for check in case.worse_checks:
        line = f"{check.label} (critical)" if check.critical else check.label
        if max(old, new) > 1:
            line += f": held in {check.baseline_holds} of {old}"
            line += f", now in {check.candidate_holds} of {new}"
        lines.append(line)
    return lines


def evidence_rows(run: RecordedRun, lower: Container[str] = ()) -> Iterator[tuple[str, str]]:
    """`lower` has the labels of the grades that fell, whose checks are shown even if they hold."""
    result, raw_output = run.result or Result(PENDING), run.answer.raw_output
    if dialogue := [(turn.role, turn.text) for turn in run.answer.dialogue]:
        turns = [*dialogue, ("assistant", raw_output or "(nothing)")]
        if len(turns) > TURNS_SHOWN:
            yield "after", counted(len(turns) - TURNS_SHOWN, "earlier message")
        for role, text in turns[-TURNS_SHOWN:]:
            yield "user" if role == "user" else "reply", _quoted(" ".join(text.split()))
    failed = [
        check
        for check in result.check_results
        if not check.passed or (check.grade not in (None, 1) and grade_label(check) in lower)
    ]
    if not checks_ran(result.check_results):
        failed = [check for check in failed if check.violated]
        if failed:
            yield "reason", _quoted(result.failure_reasons[0])
    failed.sort(key=lambda check: not check.critical)
    output = _quoted(" ".join((raw_output or "").split()) or "(nothing)")
    if not failed:
        if raw_output is not None:
            yield "actual", output
        yield from (("reason", _quoted(reason)) for reason in result.failure_reasons)
    if (calls := run.answer.calls) and not any(c.type == ToolCalls.type for c in failed):
        yield "called", _quoted(", ".join(map(spell_call, calls)))
    previous = None
    for check in failed[:CHECKS_IN_FULL]:
        actual = output if check.actual is None else _quoted(_actual(check))
        yield "expected", _quoted(_expected(check)) + (" (critical)" if check.critical else "")
        if check.differences and not check.negate:
            yield from (("" if n else "differs", line) for n, line in enumerate(_table(check)))
            actual = ""
        else:
            yield "actual", "(as above)" if actual == previous else actual
        yield from (("differs", text) for text in mismatches(check, result.parsed_output))
        if reason := check.reason if check.detail is None else check.detail:
            yield "reason", _quoted(reason)
        previous = actual
    if len(failed) > CHECKS_IN_FULL:
        yield "and", f"{len(failed) - CHECKS_IN_FULL} more"


def _table(check: CheckResult) -> list[str]:
    """The differences between two lists of records."""
    rows, differences = [["record", "field", "expected", "actual"]], check.differences or []
    for each in differences[:_DIFFERENCES_SHOWN]:
        sides = [each.get("expected", "-"), each.get("actual", "-")]
        if "field" not in each:
            sides = [clip(side, _RECORD_LENGTH) for side in sides]
        rows.append([each["record"], each.get("field", f"({each['kind']})"), *sides])
    more = len(differences[_DIFFERENCES_SHOWN:]) + (check.more_differences or 0)
    lines = [line.strip() for line in text_table(rows).split("\n")]
    return [*lines, f"And {more:,} more."] if more else lines


def _expected(check: CheckResult) -> str:
    if check.type == ExpectedField.type:
        return f"{check.target} = {dumps(check.expected)}"
    if check.type in _PHRASES:
        return f"{_PHRASES[check.type]} {dumps(check.expected)}"
    return check.full_target or check.target


def _actual(check: CheckResult) -> str:
    value = dumps(check.actual)
    return f"{check.target} = {value}" if check.type == ExpectedField.type else value


def _quoted(text: str) -> str:
    return clip(text, QUOTE_LENGTH)


def mismatches(check: CheckResult, parsed_output: dict[str, Any] | None) -> list[str]:
    """Gives a sentence for each path that differs, if the check compared nested values."""
    if check.passed or check.negate or check.type not in (ExpectedField.type, Equals.type):
        return []
    place, actual = check.target, check.actual
    if check.type == Equals.type:
        place = check.path or ""
        if parsed_output is not None:  # the check's result keeps only the start of a long value
            actual = JsonPath(place).find(parsed_output) if place else parsed_output
    if not _alike(check.expected, actual):
        return []
    found = _differences(check.expected, actual, place)
    named = list(islice(found, _MISMATCHES_NAMED))
    rest = sum(1 for _ in found)
    return [*named, f"And {rest:,} more."] if rest else named


def _alike(expected: Any, actual: Any) -> bool:
    return any(isinstance(expected, kind) and isinstance(actual, kind) for kind in (dict, list))


def _differences(expected: Any, actual: Any, path: str) -> Iterator[str]:
    if not _alike(expected, actual):
        if actual is MISSING:
            yield f"{path} is missing, and should be {_value(expected)}."
        elif expected is MISSING:
            yield f"{path} is {_value(actual)}, and should not be there."
        elif canonical(expected) != canonical(actual):
            yield f"{path} is {_value(actual)}, not {_value(expected)}."
    elif isinstance(expected, list):
        for index, items in enumerate(zip_longest(expected, actual, fillvalue=MISSING)):
            yield from _differences(items[0], items[1], f"{path}[{index}]")
    else:
        wanted, given = ({nfc(key): v for key, v in side.items()} for side in (expected, actual))
        for key in wanted | given:
            deeper = f"{path}.{clip(key, _VALUE_LENGTH)}" if path else clip(key, _VALUE_LENGTH)
            yield from _differences(wanted.get(key, MISSING), given.get(key, MISSING), deeper)


def _value(value: Any) -> str:
    return clip(dumps(value), _VALUE_LENGTH)
