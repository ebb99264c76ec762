"""Reports and baselines, which hold the checks' verdict."""

import pytest

from evaluation.reports.format import load_report
from tests.model_server import Status
from tests.registry.api.support import BAD, GOOD, by_case, part


def approve(flow, batch, name="prod", **fields):
    return flow.create("/baselines", {"name": name, "batchId": batch["id"], **fields})


def compare(flow, batch):
    return flow.get(f"/baselines/prod/compare?candidateBatchId={batch['id']}")


def test_the_latest_approval_counts_and_earlier_ones_stay(flow, model):
    first = approve(flow, flow.batch(), note="First.")
    other = approve(flow, flow.batch(), "staging")
    model.answer = by_case(a=BAD)
    worse = flow.batch()
    assert compare(flow, worse)["verdict"] == "REGRESSED"

    second = approve(flow, worse)
    assert part(second["totals"], "passedRuns", "failedRuns", "averageScore") == (1, 1, 50)
    assert part(compare(flow, worse), "verdict", "baselineBatchId") == ("HOLDS", worse["id"])
    assert flow.get("/baselines/prod") == second
    assert flow.get("/baselines") == [second, other]
    assert flow.get("/baselines/prod/history") == [second, first]


@pytest.mark.parametrize("provider", ["OLLAMA", "MANUAL"])
def test_a_later_review_does_not_move_a_baseline(flow, provider):
    batch = flow.batch(provider=provider)
    for run in flow.runs(batch):
        flow.review(run, passed=True, score=100, rawOutput=GOOD)
    baseline, candidate = approve(flow, batch), flow.batch()
    before = compare(flow, candidate)

    flow.review(flow.runs(batch)[0], passed=False, score=3)
    assert compare(flow, candidate) == before
    assert flow.get("/baselines/prod") == baseline


def test_a_review_does_not_get_a_candidate_through_the_gate(flow, model):
    approve(flow, flow.batch())
    model.answer = by_case(a=BAD)
    candidate = flow.batch()
    flow.review(flow.runs(candidate)[0], passed=True, score=100)
    assert compare(flow, candidate)["verdict"] == "REGRESSED"


def test_an_unfinished_or_errored_batch_is_not_approved(flow, model):
    model.answer = by_case(a=Status(400))
    errored = flow.batch()
    flow.review(flow.runs(errored)[0], passed=True, score=100, rawOutput=GOOD)
    for batch, cause in ((errored, "1 errored run"), (flow.cancel(flow.queue()), "unfinished")):
        error = flow.refused(409, "POST", "/baselines", {"name": "x", "batchId": batch["id"]})
        assert cause in error["message"]
    assert flow.get("/baselines") == []


@pytest.mark.parametrize("name", ["two words", "a/b", "..", "x" * 101])
def test_a_name_must_fit_in_a_path(flow, name):
    batch = flow.batch()
    error = flow.refused(400, "POST", "/baselines", {"name": name, "batchId": batch["id"]})
    assert "name" in error["fields"]
    flow.refused(400, "GET", f"/evaluation-batches/{batch['id']}/report?name={name}")


def test_a_report_is_a_file_that_reviews_do_not_change(flow, model, tmp_path):
    model.answer = by_case(b=BAD)
    batch = flow.batch()
    path = f"/evaluation-batches/{batch['id']}/report"
    reply = flow.send("GET", f"{path}?name=nightly")
    assert reply["Content-Disposition"] == 'attachment; filename="nightly.json"'
    (tmp_path / "report.json").write_bytes(reply.content)
    report = load_report(tmp_path / "report.json")
    assert (report.name, report.results.rubric_version) == ("nightly", batch["rubricVersion"])
    assert [case.status for case in report.results.cases] == ["PASSED", "FAILED"]
    assert b"WRONG" not in reply.content

    flow.review(flow.runs(batch)[1], passed=True, score=100)
    assert flow.send("GET", f"{path}?name=nightly").content == reply.content
    assert flow.get(path)["name"] == f"batch-{batch['id']}"


def test_the_report_of_an_unfinished_batch_says_so(flow):
    report = flow.get(f"/evaluation-batches/{flow.queue()['id']}/report")
    assert [report["status"], *(case["status"] for case in report["cases"])] == [
        *("QUEUED", "PENDING", "PENDING")
    ]


def test_a_baseline_keeps_its_gate_and_the_comparison_stays_strict_unless_asked(flow):
    once, repeated = flow.batch(), flow.batch(repeats=2)

    def gate(batch, **fields):
        return part(approve(flow, batch, **fields), "gate", "alpha")

    assert gate(once) == ("strict", 0.05)
    assert gate(repeated) == ("significant", 0.05)
    assert compare(flow, repeated)["gate"] == "strict"
    assert gate(repeated, gate="strict", alpha=0.1) == gate(repeated) == ("strict", 0.1)
    for field, value in (("gate", "lax"), ("alpha", 0), ("alpha", 0.6)):
        body = {"name": "prod", "batchId": once["id"], field: value}
        assert flow.refused(400, "POST", "/baselines", body)["fields"].keys() == {field}


def test_a_retired_baseline_gates_nothing_and_no_earlier_approval_takes_its_place(flow):
    batch = flow.batch()
    first, _ = approve(flow, batch), approve(flow, batch)

    retired = flow.post("/baselines/prod/retire")

    assert retired["retiredAt"]
    assert flow.get("/baselines") == []
    refusal = flow.refused(404, "GET", f"/baselines/prod/compare?candidateBatchId={batch['id']}")
    assert "was retired" in refusal["message"]
    assert flow.get("/baselines/prod/history") == [retired, first]
    assert approve(flow, batch) == flow.get("/baselines/prod")
