"""The verdict that a batch is given when it ends, and what it is held to."""

# ruff: noqa: F811
from itertools import count

import pytest

from registry.models import EvaluationBatch
from tests.model_server import Status
from tests.registry.admin.conftest import login, root  # noqa: F401
from tests.registry.admin.support import text_of
from tests.registry.api.support import BAD, GOOD, asked, by_case, ids, part
from tests.registry.api.test_pushes import push, repository  # noqa: F401

THRESHOLD = [{"metric": "passRate", "min": 0.9}]


@pytest.fixture
def run(flow, model):
    def finished(answers=None, **fields):
        model.answer = by_case(**answers or {})
        return flow.batch(**fields)

    return finished


def approve(flow, batch, name="production", **fields):
    return flow.create("/baselines", {"name": name, "batchId": batch["id"], **fields})


def derived(flow, batch, action):
    return flow.finish(flow.create(f"/evaluation-batches/{batch['id']}/{action}"))


def comparison(client, batch):
    client.defaults["HTTP_HOST"] = "localhost"
    return client.get(f"/admin/compare/?candidateBatchId={batch['id']}", follow=True)


def held_to(batch):
    return [part(each, "baseline", "baselineBatchId", "verdict") for each in batch["heldTo"]]


def test_a_batch_is_held_to_every_baseline_of_its_day_and_the_worst_counts(flow, run):
    good, poor = run(), run({"a": BAD})
    assert (good["verdict"], poor["verdict"]) == (None, None)
    approve(flow, good)
    approve(flow, poor, "cheap")

    batch = run({"a": BAD})

    assert batch["verdict"] == "REGRESSED"
    assert batch["verdictReasons"][0] == "REGRESSED: 1 of 2 cases got worse."
    expected = [("production", good["id"], "REGRESSED"), ("cheap", poor["id"], "HOLDS")]
    assert held_to(batch) == expected
    approve(flow, batch)
    assert held_to(flow.read(batch)) == expected
    holds = run({"a": BAD})
    for verdict, found in (("REGRESSED", [batch]), ("HOLDS", [holds]), ("NO_VERDICT", [])):
        assert flow.get(f"/evaluation-batches?verdict={verdict}") == [*map(flow.read, found)]
    assert "verdict" in flow.refused(400, "GET", "/evaluation-batches?verdict=FINE")["fields"]


@pytest.mark.parametrize(
    ("answer", "verdict"), [(GOOD, "HOLDS"), (BAD, "REGRESSED"), (Status(400), "NO_VERDICT")]
)
def test_thresholds_gate_a_batch_that_has_no_baseline(run, answer, verdict):
    assert run({"a": answer}, thresholds=THRESHOLD)["verdict"] == verdict
    assert run({"a": answer})["verdict"] is None


@pytest.mark.parametrize(("answer", "verdict"), [(BAD, "REGRESSED"), (GOOD, "NO_VERDICT")])
def test_a_stopped_batch_keeps_what_it_proved_and_never_holds(flow, run, answer, verdict):
    approve(flow, run())
    batch = flow.queue(provider="MANUAL")
    path = f"/evaluation-batches/{batch['id']}/outputs"
    assert flow.post(path, [{"caseName": "a", "rawOutput": answer}])["verdict"] is None

    assert part(flow.cancel(batch), "status", "verdict") == ("CANCELLED", verdict)


def test_a_result_that_is_recorded_again_moves_the_verdict(flow, run):
    approve(flow, run())
    batch = flow.queue(provider="MANUAL")
    for each in flow.runs(batch):
        flow.review(each, passed=True, score=100, rawOutput=GOOD)
    assert flow.read(batch)["verdict"] == "HOLDS"

    flow.review(each, passed=False, score=0)

    assert [row[2] for row in held_to(flow.read(batch))] == ["REGRESSED"]
    assert flow.read(batch)["verdict"] == "REGRESSED"


@pytest.mark.parametrize("action", ["retry", "top-up"])
def test_a_derived_batch_keeps_its_parents_baseline(flow, run, model, action):
    good = run()
    approve(flow, good)
    worse = run({"a": BAD, "b": Status(400)})
    approve(flow, run({"a": BAD}))

    batch = derived(flow, worse, action)

    assert held_to(batch) == [("production", good["id"], "REGRESSED")]


def test_a_derived_batch_follows_its_baseline_to_todays_cases(flow, run):
    approve(flow, good := run())
    worse = run({"a": BAD})
    flow.case("c")
    approve(flow, renewed := derived(flow, good, "refresh"))

    assert renewed["verdict"] is None
    assert held_to(derived(flow, worse, "refresh")) == [("production", renewed["id"], "REGRESSED")]


def test_a_flaky_baseline_does_not_regress_against_itself(flow, run, model, root):
    approve(flow, run())
    approve(flow, own := run())
    calls = count()
    model.answer = lambda call: BAD if asked(call) == "a" and next(calls) % 2 else GOOD

    topped_up = derived(flow, own, "top-up")

    page = comparison(root, topped_up)
    assert "Regressed" not in text_of(page)
    assert "Both sides come from one experiment" in text_of(page)
    assert part(topped_up, "failedRuns", "verdict") == (2, None)


def test_a_case_that_broke_in_a_top_up_stays_broken_in_its_rescore(flow, run, model):
    approve(flow, own := run())
    model.answer = by_case(a=BAD)
    topped_up = derived(flow, own, "top-up")
    flow.edit("b", requiredFacts=["OK"])

    for batch in (topped_up, derived(flow, topped_up, "rescore")):
        assert part(batch, "verdict", "worseCases") == ("REGRESSED", ["a"])


@pytest.mark.parametrize("action", ["retry", "rescore", "top-up"])
def test_a_batch_made_from_a_push_keeps_its_baseline_branch_and_commit(
    api, repository, model, root, action
):
    sent = repository.events
    sent[0]["origin"] |= {"branch": "fix/late", "commit": "c0ffee"}
    if action == "retry":
        sent = [each for each in sent if each.get("case") != 2]
        next(each for each in sent if each["event"] == "end").update(status="CANCELLED")
    pushed = push(sent).json()
    flow = api.flow("Unrelated")
    flow.base = f"{api.base}/{pushed['workflowId']}"
    calls = list(model.calls)

    batch = derived(flow, {"id": pushed["batchId"]}, action)

    model.calls[:] = calls
    page = comparison(root, batch)
    assert "against orders in the repository" in text_of(page)
    assert part(batch, "verdict", "branch", "commit") == ("REGRESSED", "fix/late", "c0ffee")
    assert batch["origin"]["branch"] == "fix/late"
    assert ids(flow.get("/evaluation-batches?branch=fix/late")) == [batch["id"], pushed["batchId"]]
    assert flow.get("/evaluation-batches?branch=main") == []


def test_a_run_has_no_verdict_until_its_baseline_comes(api, repository):
    repository.ingest()
    path = f"/{api.get()[0]['id']}/evaluation-batches"
    assert [batch["verdict"] for batch in api.get(path)] == ["NO_VERDICT"]

    push(repository.events)

    (batch,) = api.get(f"{path}?verdict=REGRESSED")
    assert part(batch["heldTo"][0], "baseline", "gate", "alpha") == (None, "strict", 0.1)


def test_a_list_never_gives_an_old_batch_a_null_that_it_has_not_earned(flow, run, monkeypatch):
    approve(flow, run())
    worse = run({"a": BAD})

    def after_upgrade(query=""):
        EvaluationBatch.objects.update(verdict=None, verdict_state="OLD")
        return flow.get(f"/evaluation-batches{query}")

    assert [batch["verdict"] for batch in after_upgrade()] == ["REGRESSED", None]
    monkeypatch.setattr("registry.api.batches.OLD_VERDICTS_SECONDS", -1)
    assert part(after_upgrade()[0], "verdict", "verdictPending") == ("NO_VERDICT", True)
    assert ids(after_upgrade("?verdict=REGRESSED")) == [worse["id"]]
