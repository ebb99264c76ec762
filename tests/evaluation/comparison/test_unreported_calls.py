"""A check of tool calls gives no verdict on replies that do not tell their calls."""

import pytest

from evaluation.comparison.results import REPORT_CALLS, RunScore, baseline_fault
from evaluation.comparison.ruling import Action, Policy, Ran
from evaluation.comparison.verdict import decide
from tests.evaluation.builders import batch, folded, make_case, score_output

NEVER = {"type": "toolCalls", "value": ["refund"], "negate": True, "critical": True}
FINDS = {"type": "toolCalls", "value": ["find"], "critical": True}
GREETS = {"type": "contains", "value": "Hello"}
SILENT = '{"reply": "Hello", "did": ["refund"]}'
NONE, FIND, REFUND = (
    f'{{"reply": "Hello", "toolCalls": {calls}}}' for calls in ("[]", '["find"]', '["refund"]')
)


def case(name, check, *replies, provider="HTTP"):
    scored = (score_output(make_case(checks=[check]), r, provider=provider) for r in replies)
    return folded(*map(RunScore.of, scored), name=name)


def ruling(old, new, gate=None):
    return decide(old and batch(*old), batch(*new), Policy(Ran(), gate=gate))


@pytest.mark.parametrize("provider", ["HTTP", "PYTHON", "MANUAL"])
@pytest.mark.parametrize("compared", [False, True])
def test_there_is_no_verdict_when_no_reply_reports_calls(provider, compared):
    cases = [case("a", NEVER, SILENT, provider=provider)]
    found = ruling(cases if compared else None, cases)
    assert found.headline == "NO VERDICT: the run checks tool calls, and no reply reports any."
    assert REPORT_CALLS in found.reasons
    assert [step.action for step in found.steps] == [Action.RUN_AGAIN]
    assert baseline_fault(batch(*cases))


@pytest.mark.parametrize(
    "cases",
    [
        [case("a", NEVER, NONE)],
        [case("a", NEVER, SILENT), case("b", GREETS, FIND)],
        [case("a", NEVER, SILENT, FIND)],
        [case("a", NEVER, SILENT, provider="OLLAMA")],
        [case("a", GREETS, SILENT)],
    ],
)
def test_a_system_that_did_not_change_holds(cases):
    assert ruling(cases, cases).verdict == "HOLDS"


@pytest.mark.parametrize("gate", ["strict", "significant"])
@pytest.mark.parametrize(("check", "before"), [(NEVER, FIND), (NEVER, NONE), (FINDS, FIND)])
def test_there_is_no_verdict_when_a_case_stops_reporting(check, before, gate):
    other = case("b", FINDS, FIND, FIND)
    old, new = ([case("a", check, before, reply), other] for reply in (before, SILENT))
    found = ruling(old, new, gate)
    assert found.verdict == "NO_VERDICT"
    assert REPORT_CALLS in found.reasons
    assert [step.action for step in found.steps] == [Action.RUN_AGAIN]


def test_what_is_known_to_be_worse_still_regresses():
    old = [case("a", NEVER, NONE, NONE)]
    assert ruling(old, [case("a", NEVER, SILENT, REFUND)]).verdict == "REGRESSED"
    old, new = (
        [case("a", NEVER, first), case("b", GREETS, second)]
        for first, second in ((NONE, SILENT), (SILENT, '{"reply": "Go away"}'))
    )
    assert ruling(old, new).verdict == "REGRESSED"


def test_a_later_run_under_a_stopping_rule_counts():
    old = case("a", NEVER, NONE)
    silent = RunScore.of(score_output(make_case(checks=[NEVER]), SILENT, provider="HTTP"))
    assert old.with_run(1, silent).stopped_reporting_calls(old)
