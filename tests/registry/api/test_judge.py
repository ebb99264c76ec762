import json

import pytest

from tests.model_server import Status
from tests.registry.api.support import GOOD, part

JUDGE = {"provider": "OLLAMA", "modelName": "judge"}
POLITE = {"type": "judge", "criterion": "It is polite."}
BRIEF = {"type": "judge", "criterion": "It is brief."}
YES = json.dumps({"reason": "It says please.", "verdict": "yes"})
NO = json.dumps({"reason": "It is curt.", "verdict": "no"})


def judging(reply):
    return lambda call: reply if call.body["model"].startswith("judge") else GOOD


def models_called(model):
    names = [call.body["model"] for call in model.calls]
    model.calls.clear()
    return names


def action(batch, name):
    return f"/evaluation-batches/{batch['id']}/{name}"


@pytest.fixture
def flow(api, model):
    model.answer = judging(YES)
    flow = api.flow(cases=["plain"])
    flow.case("a", checks=[POLITE])
    flow.settings["judge"] = JUDGE
    return flow


@pytest.mark.parametrize(("reply", "status", "score"), [(YES, "PASSED", 100), (NO, "FAILED", 50)])
def test_the_judge_decides_and_its_reason_is_stored(flow, model, reply, status, score):
    model.answer = judging(reply)

    for run in (flow.execute(flow.run()), flow.runs(flow.batch())[1]):
        assert part(run, "status", "score") == (status, score)
        assert run["checkResults"][-1]["judgeReason"] == json.loads(reply)["reason"]


@pytest.mark.parametrize("negate", [False, True])
@pytest.mark.parametrize("reply", [Status(500), "Perhaps.", ""])
def test_a_judge_that_is_down_or_unreadable_is_an_error(flow, model, reply, negate):
    flow.edit("a", checks=[POLITE | {"negate": negate}])
    model.answer = judging(reply)

    for run in (flow.execute(flow.run()), flow.runs(flow.batch())[1]):
        assert part(run, "status", "score", "rawOutput") == ("ERROR", 0, GOOD)
        assert "judge" in run["failureReasons"][0].lower()


def test_a_retry_asks_the_judge_again_and_not_the_model(flow, model):
    model.answer = judging(Status(400))
    parent = flow.batch()
    model.answer = judging(YES)
    model.calls.clear()

    assert flow.finish(flow.create(action(parent, "retry")))["status"] == "COMPLETED"
    assert models_called(model) == ["judge"]


def test_a_judge_that_cannot_work_stops_the_batch_early(flow, model):
    for number in range(45):
        flow.case(f"c{number}", checks=[POLITE])
    model.answer = judging(Status(404, "model 'judge' not found"))

    batch = flow.batch()

    assert batch["status"] == "ERROR"
    assert "ollama pull judge" in batch["failureReasons"][0]
    assert models_called(model) == ["test-model"] * 20 + ["judge"] * 5
    assert {run["status"] for run in flow.runs(batch)} == {"PASSED", "ERROR"}


def test_every_turn_of_a_long_batch_is_judged_once(flow, model):
    for number in range(45):
        flow.case(f"c{number}", checks=[POLITE, BRIEF])

    batch = flow.batch()

    assert part(batch, "status", "passedRuns") == ("COMPLETED", 47)
    assert models_called(model).count("judge") == 91


def test_rescoring_asks_only_what_changed_and_through_the_queue(flow, model):
    parent = flow.batch()
    model.calls.clear()

    flow.edit("a", checks=[POLITE | {"negate": True}])
    assert flow.create(action(parent, "rescore"))["failedRuns"] == 1
    flow.edit("a", checks=[POLITE, BRIEF])
    child = flow.create(action(parent, "rescore"))
    assert (child["status"], models_called(model)) == ("QUEUED", [])
    assert flow.finish(child)["status"] == "COMPLETED"
    assert ["It is brief." in call.prompt for call in model.calls] == [True]
    model.calls.clear()

    other = flow.finish(flow.create(action(child, "rescore"), {"judge": {"modelName": "judge2"}}))
    assert models_called(model) == ["judge2"] * 2
    query = f"?baselineBatchId={child['id']}&candidateBatchId={other['id']}"
    comparison = flow.get(f"/evaluation-batches/compare{query}")
    assert part(comparison, "verdict", "changedCases") == ("NO_VERDICT", ["a"])
    assert model.calls == []


def test_a_judge_that_no_case_needs_is_no_part_of_the_rubric(flow):
    flow.edit("a", checks=None)
    assert flow.queue()["rubricVersion"] == flow.queue(judge=None)["rubricVersion"]


def test_another_spelling_of_a_judge_is_the_same_judge(flow):
    respelt = {"modelName": "judge ", "endpoint": None, "runConfig": {"seed": None}}
    assert flow.queue()["rubricVersion"] == flow.queue(judge=respelt)["rubricVersion"]


def test_outputs_wait_for_the_judge_in_the_queue(flow, model):
    batch = flow.queue(provider="MANUAL")
    output = [{"caseName": "a", "rawOutput": GOOD}]

    assert flow.post(action(batch, "outputs"), output)["completedRuns"] == 0
    assert model.calls == []
    flow.refused(409, "POST", action(batch, "outputs"), output)
    assert part(flow.finish(batch), "status", "passedRuns") == ("RUNNING", 1)

    # The replaced output keeps the batch open although every run has had a result.
    both = [*output, {"caseName": "plain", "rawOutput": GOOD}]
    assert flow.post(action(batch, "outputs"), both)["status"] == "RUNNING"
    model.answer = judging(NO)
    assert part(flow.finish(batch), "passedRuns", "failedRuns") == (1, 1)
    assert flow.read(batch)["status"] == "COMPLETED_WITH_FAILURES"


def test_cancelling_leaves_no_run_waiting_for_the_judge(flow):
    batch = flow.queue(provider="MANUAL")
    flow.post(action(batch, "outputs"), [{"caseName": "a", "rawOutput": GOOD}])

    assert part(flow.cancel(batch), "status", "erroredRuns") == ("CANCELLED", 1)
    assert [run["status"] for run in flow.runs(batch)] == ["PENDING", "ERROR"]


@pytest.mark.parametrize(
    ("judge", "words"),
    [
        (None, "'a'"),
        ({"model": "j"}, "Did you mean 'modelName'"),
        ({"modelName": "j", "provider": "MANUAL"}, "OLLAMA"),
        ({"modelName": "j", "url": "http://127.0.0.1:1"}, "url: Unknown key"),
        ({"modelName": "j", "temperature": True}, "temperature"),
        ({"modelName": "j", "runConfig": {"max_tokens": 5}}, "numPredict"),
    ],
)
def test_a_missing_or_bad_judge_is_refused(flow, judge, words):
    error = flow.refused(400, "POST", "/evaluation-batches", flow.settings | {"judge": judge})
    assert words in " ".join(error["fields"]["judge"])


def test_the_judge_has_its_own_cost_and_its_price_is_no_part_of_the_rubric(flow):
    prices = {"inputPerMillion": 1e6, "outputPerMillion": 2e6}
    priced = flow.batch(judge=JUDGE | {"pricing": prices}, pricing=prices)

    figures = part(priced["usage"], "cost", "judgeInputTokens", "judgeOutputTokens", "judgeCost")
    assert figures == (50, 11, 7, 25)
    assert priced["rubricVersion"] == flow.batch()["rubricVersion"]
