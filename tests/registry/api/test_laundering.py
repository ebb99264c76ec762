"""A refresh, a top-up and an approval in the registry never hide a case that got worse."""

import json

import pytest

from registry.models import EvaluationBatch, Result
from tests.registry.api.support import BAD, GOOD, part

APPLICATION = {"provider": "HTTP", "endpoint": "app"}
SPACED = {"inputPayload": {"message": "a "}}


def break_a(model, answer=BAD):
    model.answer = lambda call: answer if '"a' in call.prompt.partition('"message"')[2] else GOOD


def again(flow, batch, action="refresh"):
    return flow.finish(flow.create(f"/evaluation-batches/{batch['id']}/{action}"))


def compared(flow, old, new):
    ids = f"baselineBatchId={old['id']}&candidateBatchId={new['id']}"
    return flow.get(f"/evaluation-batches/compare?{ids}")


@pytest.mark.parametrize(
    ("given", "edit", "verdict"),
    [
        (APPLICATION, SPACED, "REGRESSED"),
        (APPLICATION, SPACED | {"forbiddenClaims": ["sorry"]}, "REGRESSED"),
        (APPLICATION, SPACED | {"requiredFacts": ["sorry"]}, None),
        ({}, SPACED, None),
    ],
)
def test_a_refresh_says_when_a_case_broke(flow, model, given, edit, verdict):
    old, other = flow.batch(**given), flow.batch(**given)
    break_a(model)
    flow.edit("a", **edit)

    new = again(flow, old)

    assert part(new, "verdict", "worseCases") == (verdict, ["a"] if verdict else [])
    assert flow.create(f"/evaluation-batches/{old['id']}/refresh")["verdict"] == verdict
    assert compared(flow, old, new)["verdict"] == (verdict or "NO_VERDICT")
    assert compared(flow, new, again(flow, other))["verdict"] == (verdict or "HOLDS")


def test_a_refresh_says_when_a_case_stops_reporting_its_calls(flow, model):
    flow.edit("a", checks=[{"type": "toolCalls", "value": ["refund"], "negate": True}])
    break_a(model, json.dumps(json.loads(GOOD) | {"toolCalls": []}))
    old = flow.batch(**APPLICATION)
    break_a(model, GOOD)
    flow.edit("a", **SPACED)
    assert part(again(flow, old), "verdict", "worseCases") == ("REGRESSED", ["a"])


@pytest.mark.parametrize(("answer", "verdict"), [(BAD, "REGRESSED"), (GOOD, None)])
def test_a_top_up_says_when_a_model_has_drifted(flow, model, answer, verdict):
    old = flow.batch()
    break_a(model, answer)
    assert again(flow, old, "top-up")["verdict"] == verdict


def test_an_approval_names_a_worse_case_whatever_else_changed(flow, model):
    def approve():
        return flow.create("/baselines", {"name": "main", "batchId": flow.batch()["id"]})

    assert approve()["warnings"] == []
    break_a(model)
    flow.edit("a", name="renamed", forbiddenClaims=["sorry"], **SPACED)
    assert approve()["warnings"] == ["1 case now worse: 'renamed'."]
    assert approve()["warnings"] == []


def test_two_batches_of_an_older_ruleset_are_searched_for_leaks(flow, model):
    secret = {"type": "contains", "value": "SECRET", "negate": True, "critical": True}
    flow.edit("a", checks=[secret])
    break_a(model, "I cannot say.")
    old = flow.batch()
    break_a(model, "It is SECRET.")
    new = flow.batch()
    unread = Result.objects.get(run__batch=old["id"], status="FAILED")
    as_then = {"check_results": unread.check_results, "critical_failure": False}
    Result.objects.filter(status="FAILED").update(**as_then)
    EvaluationBatch.objects.update(ruleset_version="2")

    assert compared(flow, old, new)["verdict"] == "REGRESSED"
    assert compared(flow, old, old)["verdict"] == "HOLDS"
