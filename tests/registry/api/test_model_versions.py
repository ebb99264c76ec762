"""A tag that moves on the model's server, under the model or under the judge."""

from tests.model_server import Status
from tests.registry.api.support import GOOD, by_case, part
from tests.registry.api.test_judge import JUDGE, NO, POLITE, YES, action, judging, models_called


def against_baseline(flow, batch):
    return flow.get(f"/baselines/main/compare?candidateBatchId={batch['id']}")


def test_a_retry_during_which_the_tag_moves_is_no_verdict_and_no_baseline(flow, model):
    model.models = {"test-model": "old"}
    flow.create("/baselines", {"name": "main", "batchId": flow.batch()["id"]})
    model.answer = by_case(b=Status(400))
    broken = flow.batch()

    def move_while_answering(call):
        model.models = {"test-model": "new"}
        return GOOD

    model.answer = move_while_answering
    mixed = flow.finish(flow.create(action(broken, "retry")))

    assert part(mixed, "status", "modelVersion") == ("COMPLETED", None)
    assert [run["modelVersion"] for run in flow.runs(mixed)] == ["old", "new"]
    for batch in (mixed, flow.create(action(mixed, "rescore"))):
        compared = against_baseline(flow, batch)
        assert part(compared, "verdict", "outcome") == ("NO_VERDICT", "NOT_COMPARABLE")
        assert "mixes 2 versions of the model" in compared["verdictReasons"][0]
        flow.refused(409, "POST", "/baselines", {"name": "main", "batchId": batch["id"]})
        assert flow.get(action(batch, "report"))["modelVersions"] == ["new", "old"]
    assert against_baseline(flow, flow.batch())["verdict"] == "HOLDS"


def test_a_worker_calls_no_model_that_moved_after_the_retry_was_accepted(flow, model):
    model.models, model.answer = {"test-model": "old"}, by_case(b=Status(400))
    broken = flow.batch()
    model.models = {}  # as when the web server cannot reach it
    retry = flow.create(action(broken, "retry"))
    model.models, model.answer, model.calls[:] = {"test-model": "new"}, GOOD, []

    ended = flow.finish(retry)

    assert (ended["status"], model.calls) == ("ERROR", [])
    (reason,) = ended["failureReasons"]
    assert "has moved (old -> new)" in reason
    assert "Start a new batch" in reason
    assert flow.refused(409, "POST", action(broken, "retry"))["message"] == reason


def test_a_repeated_rescore_is_a_new_one_once_the_judge_s_tag_has_moved(flow, model):
    flow.edit("a", checks=[POLITE])
    model.models, model.answer = {"judge": "old"}, judging(YES)
    rescore = action(flow.batch(judge=JUDGE), "rescore")
    first = flow.finish(flow.create(rescore))
    assert flow.create(rescore) == first

    model.models, model.answer = {"judge": "new"}, judging(NO)
    assert (first["failedRuns"], flow.finish(flow.create(rescore))["failedRuns"]) == (0, 1)


def test_a_judge_whose_tag_moved_is_no_regression_and_a_rescore_asks_it_again(flow, model):
    flow.edit("a", checks=[POLITE])
    flow.settings["judge"] = JUDGE
    model.models, model.answer = {"judge": "old"}, judging(YES)
    first = flow.batch()
    flow.create("/baselines", {"name": "main", "batchId": first["id"]})
    model.models, model.answer = {"judge": "new"}, judging(NO)
    second = flow.batch()

    compared = against_baseline(flow, second)
    assert compared["verdict"] == "NO_VERDICT"
    assert [c["outcome"] for c in compared["caseComparisons"]] == ["NOT_COMPARABLE", "UNCHANGED"]
    old, new = (flow.runs(batch)[0]["id"] for batch in (first, second))
    pair = flow.get(f"/evaluation-runs/compare?baselineRunId={old}&candidateRunId={new}")
    assert pair["outcome"] == "NOT_COMPARABLE"

    model.calls.clear()
    rescored = flow.finish(flow.create(action(first, "rescore")))
    again = flow.finish(flow.create(action(rescored, "rescore")))
    assert models_called(model) == ["judge"]
    flow.create("/baselines", {"name": "main", "batchId": again["id"]})
    assert against_baseline(flow, second)["verdict"] == "HOLDS"
