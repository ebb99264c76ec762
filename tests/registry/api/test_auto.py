"""`repeats: auto` in a batch."""

import pytest

import evaluation
from registry.services.queue import worker
from tests.model_server import Status
from tests.registry.api.support import BAD, GOOD, asked, by_case, content, part

AUTO = {"repeats": "auto", "baseline": "prod"}


@pytest.fixture
def flow(api):
    flow = api.flow(cases="abcdefghij")
    flow.approved = flow.batch(repeats="auto")
    assert part(flow.approved, "repeats", "totalRuns") == (5, 50)
    flow.create("/baselines", {"name": "prod", "batchId": flow.approved["id"]})
    return flow


def compare(flow, batch, query=""):
    return flow.get(f"/baselines/prod/compare?candidateBatchId={batch['id']}{query}")


def test_it_asks_again_only_the_case_in_doubt_and_counts_first_runs(flow, model, tmp_path):
    assert len(flow.runs(steady := flow.batch(**AUTO))) == 10
    assert part(compare(flow, steady), "verdict", "gate") == ("HOLDS", "significant")

    model.answer = by_case(c=BAD)
    batch = flow.batch(**AUTO, maxCalls=20)
    assert part(batch, "repeats", "baseline", "alpha", "maxCalls") == ("auto", "prod", 0.05, 20)
    assert part(batch, "status", "totalRuns", "failedRuns") == ("COMPLETED_WITH_FAILURES", 10, 1)
    found = compare(flow, batch)
    assert (found["verdict"], found["askedAgain"]["calls"], len(flow.runs(batch))) == (
        "REGRESSED",
        16,
        16,
    )

    flow.review(flow.runs(batch)[-1], passed=True, score=100)
    assert flow.read(batch)["passedRuns"] == 9
    pair = f"baselineBatchId={flow.approved['id']}&candidateBatchId={batch['id']}"
    assert flow.get(f"/evaluation-batches/compare?{pair}")["verdict"] == "REGRESSED"
    files = [tmp_path / "old.json", tmp_path / "new.json"]
    for file, each in zip(files, (flow.approved, batch), strict=True):
        file.write_bytes(content(flow.send("GET", f"/evaluation-batches/{each['id']}/report")))
    assert evaluation.compare(*files).verdict == "REGRESSED"


def test_any_other_pairing_is_no_verdict(flow):
    batch = flow.batch(**AUTO, alpha=0.1)
    assert compare(flow, batch)["verdict"] == "HOLDS"
    for query in ("&alpha=0.05", "&gate=strict"):
        assert compare(flow, batch, query)["verdict"] == "NO_VERDICT"
    flow.create("/baselines", {"name": "prod", "batchId": flow.batch(repeats=5)["id"]})
    assert compare(flow, batch)["verdict"] == "NO_VERDICT"


def test_a_worker_that_stops_while_asking_again_is_followed_to_the_same_verdict(flow, model):
    before = len(model.calls)

    def answer(call):
        if len(model.calls) == before + 12:
            worker.stopping.set()
        return BAD if asked(call) == "c" else GOOD

    model.answer = answer
    batch = flow.queue(**AUTO)
    try:
        worker.run_queued_batches()
    finally:
        worker.stopping.clear()
    assert part(flow.read(batch), "status", "completedRuns") == ("RUNNING", 10)
    assert compare(flow, batch)["verdict"] == "NO_VERDICT"

    assert compare(flow, flow.finish(batch))["verdict"] == "REGRESSED"
    assert len(model.calls) == before + 16


def test_an_error_in_a_later_run_is_no_verdict_until_it_is_retried(flow, model):
    broken, before = by_case(c=BAD), len(model.calls)
    model.answer = lambda call: Status(400) if len(model.calls) == before + 12 else broken(call)
    batch = flow.batch(**AUTO)
    assert compare(flow, batch)["verdict"] == "NO_VERDICT"

    before, model.answer = len(model.calls), broken
    retry = flow.finish(flow.create(f"/evaluation-batches/{batch['id']}/retry"))
    assert (compare(flow, retry)["verdict"], len(model.calls) - before) == ("REGRESSED", 5)


def test_it_is_approved_or_rescored_only_after_a_top_up(flow, model):
    model.answer = by_case(c=BAD)
    batch = flow.batch(**AUTO)
    refused = flow.refused(409, "POST", "/baselines", {"name": "prod", "batchId": batch["id"]})
    assert "Top it up" in refused["message"]
    flow.refused(409, "POST", f"/evaluation-batches/{batch['id']}/rescore", {})

    before = len(model.calls)
    whole = flow.finish(flow.create(f"/evaluation-batches/{batch['id']}/top-up"))
    assert (*part(whole, "repeats", "passedRuns", "failedRuns"), len(model.calls) - before) == (
        5,
        45,
        5,
        36,
    )
    flow.create("/baselines", {"name": "prod", "batchId": whole["id"]})


def test_what_could_only_end_in_no_verdict_is_refused_before_any_call(flow):
    def refused(status, **fields):
        return flow.refused(status, "POST", "/evaluation-batches", flow.settings | fields)

    for field, fields in [
        ("repeats", {"repeats": "often"}),
        ("baseline", {"baseline": "prod"}),
        ("baseline", AUTO | {"provider": "MANUAL"}),
        ("maxCalls", {"repeats": "auto", "maxCalls": 50}),
        ("maxCalls", AUTO | {"maxCalls": 9}),
        ("alpha", AUTO | {"alpha": 0.9}),
    ]:
        assert list(refused(400, **fields)["fields"]) == [field]
    refused(404, **AUTO | {"baseline": "other"})
    flow.create("/baselines", {"name": "once", "batchId": flow.batch()["id"]})
    assert "has 1 run a case" in refused(409, **AUTO | {"baseline": "once"})["message"]
    flow.case("new")
    assert "other cases" in refused(409, **AUTO)["message"]
