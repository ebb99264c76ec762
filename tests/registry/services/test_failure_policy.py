"""What failed calls mean for the rest of a batch."""

import itertools

import pytest

from tests.model_server import Status
from tests.registry.api.support import BAD, GOOD, asked, by_case, part


def numbered(api, count):
    flow = api.flow()
    cases = [
        {"name": str(n), "inputPayload": {"message": str(n)}, "expectedOutput": {"status": "OK"}}
        for n in range(count)
    ]
    flow.post("/evaluation-cases/import", cases)
    return flow


def turns(model):
    """The cases in the order they were called, with the client's quick retries as one."""
    return [name for name, _ in itertools.groupby(map(asked, model.calls))]


def test_a_passing_failure_gets_a_second_try_at_the_end(flow, model):
    model.answer = lambda call: GOOD if "b" in turns(model) else Status(503)
    assert flow.batch()["status"] == "COMPLETED"
    assert turns(model) == ["a", "b", "a"]


def test_a_second_failure_is_stored(flow, model):
    model.answer = by_case(a=Status(503))
    assert part(flow.batch(), "status", "erroredRuns") == ("COMPLETED_WITH_FAILURES", 1)
    assert turns(model) == ["a", "b", "a"]


@pytest.mark.parametrize("answer", [BAD, Status(400)])
def test_bad_answers_and_rejected_cases_are_tried_once_and_never_stop_a_batch(api, model, answer):
    model.answer = answer
    assert numbered(api, 25).batch()["status"] == "COMPLETED_WITH_FAILURES"
    assert len(model.calls) == 25


@pytest.mark.parametrize(("code", "tolerated"), [(401, 5), (503, 20)])
def test_failures_in_a_row_stop_a_batch_and_a_retry_finishes_it(api, model, code, tolerated):
    flow = numbered(api, 25)
    model.answer = Status(code, "the cause")
    stopped = flow.batch()
    assert part(stopped, "status", "erroredRuns") == ("ERROR", tolerated)
    assert len(turns(model)) == tolerated
    assert f"{tolerated} failures in a row" in stopped["failureReasons"][0]
    assert "the cause" in stopped["failureReasons"][0]

    model.answer = GOOD
    retried = flow.create(f"/evaluation-batches/{stopped['id']}/retry")
    assert flow.finish(retried)["passedRuns"] == 25


def test_a_spent_quota_stops_a_batch_at_its_first_call(api, model):
    model.answer = Status(429, "You have reached your specified API usage limits.")
    stopped = numbered(api, 25).batch()
    assert (stopped["status"], len(model.calls)) == ("ERROR", 1)
    assert "quota" in stopped["failureReasons"][0]


def test_an_answer_between_failures_keeps_a_batch_going(api, model):
    model.answer = lambda call: GOOD if asked(call) == "4" else Status(401)
    assert part(numbered(api, 9).batch(), "completedRuns", "passedRuns") == (9, 1)


def test_a_server_that_is_down_stops_a_batch(api, model, monkeypatch):
    monkeypatch.setattr("providers.http.pacing.FIRST_BACKOFF_SECONDS", 0.001)
    model.close()
    assert part(numbered(api, 9).batch(), "status", "erroredRuns") == ("ERROR", 5)


def test_a_rate_limit_is_waited_out_and_never_stored(flow, model):
    model.answer = lambda _: Status(429) if len(model.calls) <= 3 else GOOD
    assert flow.batch()["status"] == "COMPLETED"
    assert turns(model) == ["a", "b"]


def test_a_rate_limit_that_never_lifts_ends_the_batch(flow, model, settings):
    settings.EVALREG_STALL_SECONDS = 1
    model.answer = Status(429)
    stalled = flow.batch()
    assert part(stalled, "status", "completedRuns") == ("ERROR", 0)
    assert "Rate limited for 1 s" in stalled["failureReasons"][0]


def test_a_case_that_is_always_rate_limited_lets_the_others_go_first(flow, model):
    model.answer = lambda call: GOOD if "b" in turns(model) or model.calls[12:] else Status(429)
    assert flow.batch()["status"] == "COMPLETED"
    assert turns(model) == ["a", "b", "a"]


def test_an_answer_outlives_a_fault_in_scoring(flow, model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("evaluation.engine.run.score_answer", None)
        broken = flow.batch()
    assert {part(run, "status", "rawOutput") for run in flow.runs(broken)} == {("ERROR", GOOD)}
    assert flow.create(f"/evaluation-batches/{broken['id']}/retry")["status"] == "COMPLETED"
    assert len(model.calls) == 2
