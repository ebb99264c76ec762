"""MANUAL batches, and answers produced elsewhere."""

import pytest

from tests.registry.api.support import BAD, GOOD, part


@pytest.fixture
def batch(flow):
    return flow.queue(provider="MANUAL")


def outputs(batch):
    return f"/evaluation-batches/{batch['id']}/outputs"


def answer(name, text=GOOD):
    return {"caseName": name, "rawOutput": text}


def test_a_manual_batch_waits_for_its_last_result(flow, batch, model):
    assert flow.finish(batch)["status"] == "RUNNING"
    a, b = flow.runs(batch)
    assert (a["status"], b["status"]) == ("PENDING", "PENDING")
    flow.review(a, passed=True, score=90, rawOutput=GOOD)
    assert part(flow.read(batch), "status", "completedRuns") == ("RUNNING", 1)
    flow.review(b, passed=True, score=80, rawOutput=GOOD)
    assert part(flow.read(batch), "status", "averageScore") == ("COMPLETED", 85)
    assert model.calls == []


def test_outputs_are_scored_by_the_checks(flow, batch):
    by_id = {"evaluationCaseId": flow.cases["b"]["id"], "caseName": None, "rawOutput": ""}
    done = flow.post(outputs(batch), [by_id, answer(" A ")])
    assert part(done, "status", "passedRuns", "failedRuns") == ("COMPLETED_WITH_FAILURES", 1, 1)
    assert [part(run, "status", "resultSource") for run in flow.runs(batch)] == [
        ("PASSED", "CHECKS"),
        ("FAILED", "CHECKS"),
    ]
    assert "never reopens" in flow.refused(409, "POST", outputs(batch), [answer("b")])["message"]


def test_an_output_is_replaced_while_the_batch_is_open(flow, batch):
    flow.post(outputs(batch), [answer("a", BAD)])
    after = flow.post(outputs(batch), [answer("a")])
    assert part(after, "status", "passedRuns", "failedRuns") == ("RUNNING", 1, 0)
    history = flow.get(f"/evaluation-runs/{flow.runs(batch)[0]['id']}/history")
    assert [result["rawOutput"] for result in history] == [BAD]


@pytest.mark.parametrize(
    ("second", "status", "field"),
    [
        (answer("nobody"), 404, "[1]"),
        (answer("a"), 400, "[1]"),
        ({"rawOutput": GOOD}, 400, "[1]"),
        (answer("b") | {"evaluationCaseId": 0}, 400, "[1]"),
        ({"caseName": "b"}, 400, "[1].rawOutput"),
        (answer("b", {"status": "OK"}), 400, "[1].rawOutput"),
        (answer("b") | {"score": 1}, 400, "[1].score"),
        ("b", 400, "[1]"),
        (None, 400, "[1]"),
    ],
)
def test_outputs_are_all_or_nothing(flow, batch, second, status, field):
    error = flow.refused(status, "POST", outputs(batch), [answer("a"), second])
    assert error["fields"].keys() == {field}
    assert flow.read(batch) == batch


@pytest.mark.parametrize("body", [None, [], answer("a"), [answer("a", "\x00")]])
def test_outputs_are_a_filled_list_of_storable_text(flow, batch, body):
    flow.refused(400, "POST", outputs(batch), body)


def test_an_output_never_displaces_a_review(flow, batch):
    flow.review(flow.runs(batch)[0], passed=False, score=0, rawOutput=BAD)
    assert "reviewer" in flow.refused(409, "POST", outputs(batch), [answer("a")])["message"]


def test_outputs_fill_the_repeats_in_turn(flow):
    batch = flow.queue(provider="MANUAL", repeats=2)
    flow.post(outputs(batch), [answer("a", BAD)])
    flow.post(outputs(batch), [answer("a"), answer("b"), answer("b")])
    assert [run["rawOutput"] for run in flow.runs(batch)] == [BAD, GOOD, GOOD, GOOD]


def test_a_batch_that_calls_a_model_takes_no_outputs(flow):
    assert "OLLAMA" in flow.refused(409, "POST", outputs(flow.queue()), [answer("a")])["message"]


def test_a_manual_batch_cancels_at_once_and_stays_cancelled(flow, batch):
    assert flow.cancel(batch)["status"] == "CANCELLED"
    flow.refused(409, "POST", outputs(batch), [answer("a")])
    for run in flow.runs(batch):
        flow.review(run, passed=True, score=1, rawOutput=GOOD)
    assert part(flow.read(batch), "status", "passedRuns") == ("CANCELLED", 2)
