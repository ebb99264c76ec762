"""An answer's failed checks as rows of expected, actual and reason."""

from collections.abc import Iterator

from evaluation.checks import CheckResult, ExpectedField, ForbiddenClaim, RequiredFact, ToolCalls
from evaluation.checks.result import checks_ran
from evaluation.checks.tool_calls import spell_call
from evaluation.common.jsontext import dumps
from evaluation.common.text import clip
from evaluation.comparison.cases import CaseComparison
from evaluation.rendering.mismatches import mismatches
from evaluation.reports.recorded import RecordedRun
from evaluation.scoring.result import PENDING, Result
from evaluation.scoring.transcript import calls_of
from providers import ToolCall

CHECKS_IN_FULL = 5
QUOTE_LENGTH = 300

_PHRASES = {RequiredFact.type: "mention of", ForbiddenClaim.type: "no mention of"}


def broken_checks(case: CaseComparison) -> list[str]:
    old, new = (side.answers if side else 0 for side in (case.baseline, case.candidate))
    return [
        check.label
        + " (critical)" * check.critical
        + f": held in {check.baseline_holds} of {old}, now in {check.candidate_holds} of {new}"
        * (max(old, new) > 1)
        for check in case.worse_checks
    ]


def evidence_rows(run: RecordedRun) -> Iterator[tuple[str, str]]:
    result, raw_output = run.result or Result(PENDING), run.answer.raw_output
    failed = [check for check in result.check_results if not check.passed]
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
    if (calls := calls_of(run.answer.transcript)) and not any(
        c.type == ToolCalls.type for c in failed
    ):
        yield "called", _quoted(", ".join(spell_call(ToolCall.of(call)) for call in calls))
    previous = None
    for check in failed[:CHECKS_IN_FULL]:
        actual = output if check.actual is None else _quoted(_actual(check))
        yield "expected", _quoted(_expected(check)) + " (critical)" * check.critical
        yield "actual", "(as above)" if actual == previous else actual
        yield from (("differs", text) for text in mismatches(check, result.parsed_output))
        if reason := check.reason if check.detail is None else check.detail:
            yield "reason", _quoted(reason)
        previous = actual
    if len(failed) > CHECKS_IN_FULL:
        yield "and", f"{len(failed) - CHECKS_IN_FULL} more"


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
