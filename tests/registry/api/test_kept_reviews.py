"""Reviews that follow their answers into a retry or a rescore."""

import pytest

from tests.model_server import Status
from tests.registry.api.support import BAD, GOOD, by_case, part

PASS = {"passed": True, "score": 100, "reviewerNotes": "Fine."}
FAIL = {"passed": False, "score": 10}
TOTALS = ("passedRuns", "failedRuns", "averageScore")


def again(flow, batch, action="rescore", keep=True):
    address = f"/evaluation-batches/{batch['id']}/{action}"
    return flow.create(address, {"keepReviews": True} if keep else None)


def shown(flow, batch):
    return [part(run, "status", "resultSource", "reviewOutdated") for run in flow.runs(batch)]


@pytest.fixture
def overturned(flow, model):
    """A batch of two failures, of which a reviewer passed the first."""
    model.answer = BAD
    batch = flow.batch()
    flow.review(flow.runs(batch)[0], **PASS)
    return batch


def test_reviews_stay_behind_unless_asked_for(flow, overturned):
    child = again(flow, overturned, keep=False)
    flow.review(flow.runs(overturned)[1], **PASS)
    assert shown(flow, child) == [("FAILED", "CHECKS", False)] * 2


def test_a_review_follows_its_answer_when_another_case_is_corrected(flow, overturned):
    flow.edit("b", expectedOutput={"status": "WRONG"})
    child = again(flow, again(flow, overturned))
    assert shown(flow, child) == [("PASSED", "REVIEWER", False), ("PASSED", "CHECKS", False)]
    assert flow.runs(child)[0]["reviewerNotes"] == "Fine."
    assert part(child, "status", *TOTALS) == ("COMPLETED", 2, 0, 100)


def test_a_retry_keeps_the_reviews_of_the_answers_that_it_keeps(flow, model):
    model.answer = by_case(a=BAD, b=Status(400))
    parent = flow.batch()
    flow.review(flow.runs(parent)[0], **PASS)
    model.answer = BAD
    child = flow.finish(again(flow, parent, "retry"))
    assert shown(flow, child) == [("PASSED", "REVIEWER", False), ("FAILED", "CHECKS", False)]


def test_a_review_never_reaches_another_answer(flow, model):
    model.answer = by_case(b=Status(400))
    parent = flow.batch()
    flow.review(flow.runs(parent)[1], rawOutput=GOOD, **PASS)
    model.answer = BAD
    child = flow.finish(again(flow, parent, "retry"))
    flow.review(flow.runs(parent)[1], **PASS)
    assert shown(flow, child)[1] == ("FAILED", "CHECKS", False)


def test_each_repeat_keeps_its_own_review(flow, model):
    model.answer = BAD
    parent = flow.batch(repeats=2)
    flow.review(flow.runs(parent)[1], **PASS)
    child = again(flow, parent)
    flow.review(flow.runs(parent)[2], **PASS)
    assert [run["passed"] for run in flow.runs(child)] == [False, True, True, False]


@pytest.mark.parametrize("checks", [{}, {"expectedOutput": None}])
def test_a_hand_scored_batch_keeps_its_score(flow, checks):
    for name in "ab":
        flow.edit(name, **checks)
    parent = flow.queue(provider="MANUAL")
    for run in flow.runs(parent):
        flow.review(run, rawOutput="Good enough.", **PASS)
    assert part(again(flow, parent), *TOTALS) == (2, 0, 100)


def test_a_review_that_is_saved_after_the_rescore_reaches_both_batches(flow, overturned):
    child = again(flow, overturned)
    flow.review(flow.runs(overturned)[1], **PASS)
    flow.review(flow.runs(child)[0], **FAIL)
    for batch in (overturned, child):
        assert [run["score"] for run in flow.runs(batch)] == [10, 100]
        assert part(flow.read(batch), *TOTALS) == (1, 1, 55)


@pytest.mark.parametrize("saved_after", [False, True])
def test_a_review_is_outdated_once_its_case_has_changed(flow, model, saved_after):
    model.answer = BAD
    parent = flow.batch()
    if not saved_after:
        flow.review(flow.runs(parent)[0], **PASS)
    flow.edit("a", forbiddenClaims=["wrong"])
    child = again(flow, parent)
    if saved_after:
        flow.review(flow.runs(parent)[0], **PASS)
    assert shown(flow, child)[0] == ("FAILED", "CHECKS", True)

    flow.review(flow.runs(child)[0], **FAIL)
    assert shown(flow, child)[0] == ("FAILED", "REVIEWER", False)
    assert shown(flow, parent)[0] == ("PASSED", "REVIEWER", False)


def test_a_new_name_or_tag_outdates_nothing_and_nor_does_an_edit_that_was_undone(flow, overturned):
    flow.edit("a", requiredFacts=["more"])
    child = again(flow, overturned)
    flow.edit("a", requiredFacts=[], name="renamed", tags=["new"])
    assert shown(flow, again(flow, child))[0] == ("PASSED", "REVIEWER", False)


def test_a_review_that_follows_does_not_reach_the_gate(flow, overturned):
    child = again(flow, overturned)
    address = "/evaluation-batches/{id}/report"
    before = flow.send("GET", address.format(**child)).getvalue()
    flow.review(flow.runs(overturned)[1], **PASS)
    assert flow.send("GET", address.format(**child)).getvalue() == before
    assert b"PASSED" not in before


@pytest.mark.parametrize("action", ["retry", "rescore"])
def test_keep_reviews_is_true_or_false(flow, overturned, action):
    address = f"/evaluation-batches/{overturned['id']}/{action}"
    assert "keepReviews" in flow.refused(400, "POST", address, {"keepReviews": "yes"})["fields"]
