"""Retrying and rescoring, which make a new batch from an old one's answers."""

import pytest

from tests.model_server import Status
from tests.registry.api.support import BAD, GOOD, asked, by_case, part


def path(batch, action):
    return f"/evaluation-batches/{batch['id']}/{action}"


def test_a_retry_calls_the_model_only_for_errored_runs(flow, model):
    model.answer, model.models = by_case(a=BAD, b=Status(400)), {"test-model:latest": "old"}
    parent = flow.batch()
    model.answer, model.models = GOOD, {"test-model:latest": "new"}
    model.calls.clear()
    child = flow.finish(flow.create(path(parent, "retry")))

    assert [asked(call) for call in model.calls] == ["b"]
    assert part(child, "parentBatchId", "rubricVersion") == part(parent, "id", "rubricVersion")
    assert [part(run, "status", "modelVersion") for run in flow.runs(child)] == [
        ("FAILED", "old"),
        ("PASSED", "new"),
    ]
    assert flow.read(parent) == parent


def test_a_retry_runs_what_a_cancelled_batch_left_as_it_was_then(flow):
    parent = flow.cancel(flow.queue(repeats=2))
    flow.edit("a", expectedOutput={"status": "OTHER"})
    assert flow.finish(flow.create(path(parent, "retry")))["passedRuns"] == 4


def test_a_retry_of_a_manual_batch_waits_for_the_missing_outputs(flow):
    parent = flow.queue(provider="MANUAL")
    flow.post(path(parent, "outputs"), [{"caseName": "a", "rawOutput": GOOD}])
    child = flow.create(path(flow.cancel(parent), "retry"))
    assert [run["status"] for run in flow.runs(child)] == ["PASSED", "PENDING"]


def test_a_retry_needs_something_to_do(flow):
    assert "none needs" in flow.refused(409, "POST", path(flow.batch(), "retry"))["message"]


@pytest.mark.parametrize("action", ["retry", "rescore"])
def test_an_open_batch_is_refused(flow, action):
    assert "QUEUED" in flow.refused(409, "POST", path(flow.queue(), action))["message"]


def test_a_rescore_uses_today_s_checks_and_never_calls_the_model(flow, model):
    flow.case("c")
    flow.case("d")
    model.answer = by_case(a=BAD, c=Status(400))
    parent = flow.batch()
    flow.review(flow.runs(parent)[1], passed=False, score=0, rawOutput="A reviewer's words.")
    flow.edit("a", expectedOutput={"status": "WRONG"})
    flow.edit("d", enabled=False)
    model.calls.clear()

    child = flow.finish(flow.create(path(parent, "rescore")))
    assert part(child, "status", "parentBatchId") == ("COMPLETED_WITH_FAILURES", parent["id"])
    assert [part(run, "status", "rawOutput") for run in flow.runs(child)] == [
        ("PASSED", BAD),
        ("PASSED", GOOD),
        ("ERROR", None),
    ]
    assert child["rubricVersion"] == flow.queue()["rubricVersion"]
    assert model.calls == []


def test_an_answer_to_another_input_is_not_rescored(flow):
    parent = flow.batch()
    flow.edit("b", inputPayload={"message": "new"})
    assert "'b'" in flow.refused(409, "POST", path(parent, "rescore"))["message"]
    assert flow.get("/evaluation-batches") == [parent]
