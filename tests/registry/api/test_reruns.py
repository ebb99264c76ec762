"""The requests that make a new batch from the answers of an old one."""

import pytest

from tests.model_server import Status
from tests.registry.api.support import BAD, GOOD, asked, by_case, part
from tests.registry.api.test_judge import JUDGE, POLITE, YES, judging, models_called


def path(batch, action):
    return f"/evaluation-batches/{batch['id']}/{action}"


def test_a_retry_calls_the_model_only_for_errored_runs(flow, model):
    model.answer, model.models = by_case(a=BAD, b=Status(400)), {"test-model:latest": "old"}
    parent = flow.batch()
    model.answer = GOOD
    model.calls.clear()
    child = flow.finish(flow.create(path(parent, "retry")))

    assert [asked(call) for call in model.calls] == ["b"]
    assert part(child, "parentBatchId", "rubricVersion") == part(parent, "id", "rubricVersion")
    assert [part(run, "status", "modelVersion") for run in flow.runs(child)] == [
        ("FAILED", "old"),
        ("PASSED", "old"),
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


ASKING = ["retry", "top-up", "refresh"]


@pytest.fixture
def broken(flow, model):
    """A batch with one errored run, after which the model has recovered."""
    model.answer = by_case(b=Status(400))
    batch = flow.batch()
    model.answer, model.calls[:] = GOOD, []
    return batch


@pytest.mark.parametrize(
    ("action", "calls"), [("retry", 1), ("top-up", 9), ("refresh", 1), ("rescore", 0)]
)
def test_a_repeated_request_returns_the_first_one_s_batch(flow, model, broken, action, calls):
    first = flow.create(path(broken, action))
    assert flow.create(path(broken, action))["id"] == first["id"]
    finished = flow.finish(first)
    assert flow.finish(flow.create(path(broken, action))) == finished
    assert len(model.calls) == calls


@pytest.mark.parametrize("action", ASKING)
def test_a_request_that_was_cancelled_or_errored_blocks_no_other_try(flow, model, broken, action):
    cancelled = flow.cancel(flow.create(path(broken, action)))
    model.answer = by_case(b=Status(400))
    errored = flow.finish(flow.create(path(broken, action)))
    model.answer, model.calls[:] = GOOD, []
    last = flow.finish(flow.create(path(broken, action)))

    assert cancelled["id"] < errored["id"] < last["id"]
    assert last["status"] == "COMPLETED"
    assert {asked(call) for call in model.calls} == {"b"}


@pytest.mark.parametrize("action", ["rescore", "refresh"])
def test_a_request_after_another_edit_is_a_new_one_and_pays_nothing_twice(flow, model, action):
    parent = flow.batch()
    flow.case("c")
    first = flow.finish(flow.create(path(parent, action)))
    flow.edit("a", expectedOutput={"status": "OTHER"})
    model.calls.clear()
    second = flow.finish(flow.create(path(parent, action)))
    assert (first["failedRuns"], second["failedRuns"], model.calls) == (0, 1, [])


def test_a_request_waits_for_another_that_is_about_to_make_the_same_calls(flow, model, broken):
    retry = flow.create(path(broken, "retry"))
    refused = flow.refused(409, "POST", path(broken, "top-up"))
    assert f"Batch {retry['id']} is QUEUED" in refused["message"]


def test_a_rescore_is_not_taken_for_the_retry_that_followed(flow, broken):
    flow.finish(flow.create(path(broken, "retry")))
    assert flow.finish(flow.create(path(broken, "rescore")))["erroredRuns"] == 1


def test_a_refresh_of_a_batch_that_is_up_to_date_is_that_batch(flow):
    batch = flow.batch()
    assert flow.post(path(batch, "refresh")) == batch


def test_a_refresh_takes_the_judge_that_a_new_case_needs(flow, model):
    parent = flow.batch()
    flow.case("c", checks=[POLITE])
    assert "judge" in flow.refused(400, "POST", path(parent, "refresh"))["fields"]
    model.answer, model.calls[:] = judging(YES), []

    child = flow.finish(flow.create(path(parent, "refresh"), {"judge": JUDGE}))

    assert part(child, "parentBatchId", "judge", "passedRuns") == (parent["id"], JUDGE, 3)
    assert models_called(model) == ["test-model", "judge"]
