from tests.model_server import Status
from tests.registry.api.support import BAD, asked, by_case, ids, part

COUNTS = ("totalRuns", "completedRuns", "passedRuns", "failedRuns", "erroredRuns")


def test_a_batch_is_queued_and_then_completes(flow, model):
    queued = flow.queue()
    assert part(queued, "status", "averageScore", "startedAt") == ("QUEUED", None, None)
    assert part(queued, *COUNTS) == (2, 0, 0, 0, 0)
    assert model.calls == []

    done = flow.finish(queued)
    assert part(done, "status", "averageScore", "failureReasons") == ("COMPLETED", 100, [])
    assert part(done, *COUNTS) == (2, 2, 2, 0, 0)
    assert done["startedAt"] < done["completedAt"]
    assert [part(run, "caseName", "batchId") for run in flow.runs(done)] == [
        (name, done["id"]) for name in "ab"
    ]


def test_errors_count_as_zero_in_the_average(flow, model):
    flow.case("c")
    model.answer = by_case(a=BAD, b=Status(400))
    done = flow.batch()
    assert part(done, "status", "averageScore") == ("COMPLETED_WITH_FAILURES", 33.33)
    assert part(done, *COUNTS) == (3, 3, 1, 1, 1)
    errored = flow.get(f"/evaluation-batches/{done['id']}/runs?status=ERROR")
    assert [run["caseName"] for run in errored] == ["b"]


def test_a_batch_covers_the_cases_as_they_were_when_it_was_created(flow, model):
    flow.case("off", enabled=False)
    queued = flow.queue()
    flow.case("late")
    flow.edit("a", enabled=False)
    flow.edit("b", expectedOutput={"status": "OTHER"})
    assert flow.finish(queued)["status"] == "COMPLETED"
    assert [asked(call) for call in model.calls] == ["a", "b"]


def test_a_batch_needs_an_enabled_case(api):
    flow = api.flow()
    flow.case("off", enabled=False)
    flow.refused(409, "POST", "/evaluation-batches", flow.settings)
    assert flow.get("/evaluation-batches") == []


def test_batches_run_oldest_first_and_list_newest_first(flow, model):
    queued = [flow.queue(modelName=name) for name in "xy"]
    flow.finish(queued[0])
    assert [call.body["model"] for call in model.calls] == list("xxyy")
    assert ids(flow.get("/evaluation-batches")) == ids(reversed(queued))


def test_repeats_run_each_case_several_times_with_seeds_of_their_own(flow, model):
    done = flow.batch(repeats=3, concurrency=4, runConfig={"seed": 7})
    assert part(done, *COUNTS) == (6, 6, 6, 0, 0)
    slots = sorted(part(run, "caseName", "repeat") for run in flow.runs(done))
    assert slots == [(name, repeat) for name in "ab" for repeat in range(3)]
    assert len({call.body["options"]["seed"] for call in model.calls}) == 3


def test_concurrency_may_be_auto_and_is_one_unless_it_is_given(flow):
    assert part(flow.batch(concurrency="auto"), "concurrency", "passedRuns") == ("auto", 2)
    assert flow.queue(provider="OPENAI")["concurrency"] == 1


def test_the_rubric_version_follows_content_and_not_rows(api, flow):
    version = flow.queue()["rubricVersion"]
    assert api.flow("Other", cases="ba").queue()["rubricVersion"] == version
    flow.edit("a", requiredFacts=["x"])
    assert flow.queue()["rubricVersion"] != version


def test_a_queued_batch_is_cancelled_at_once_and_never_runs(flow, model):
    cancelled = flow.cancel(flow.queue())
    assert cancelled["status"] == "CANCELLED"
    assert cancelled["cancelRequestedAt"] <= cancelled["completedAt"]
    assert flow.finish(cancelled) == cancelled
    assert model.calls == []


def test_cancelling_a_finished_batch_changes_nothing(flow):
    done = flow.batch()
    assert flow.cancel(done) == done
