"""An id from another workflow is not found, wherever it is given."""

import pytest

from tests.registry.api.support import GOOD


def rows_of(flow):
    batch = flow.batch()
    flow.create("/baselines", {"name": f"b{flow.id}", "batchId": batch["id"]})
    return {
        "prompt": flow.prompt["id"],
        "case": flow.cases["a"]["id"],
        "run": flow.run()["id"],
        "batch": batch["id"],
        "manual": flow.queue(provider="MANUAL")["id"],
        "baseline": f"b{flow.id}",
    }


@pytest.fixture
def ours(flow):
    return rows_of(flow)


@pytest.fixture
def theirs(api):
    return rows_of(api.flow("Other", cases="a"))


def test_in_the_path_or_the_query(flow, ours, theirs):
    for method, template in [
        ("GET", "/prompt-versions/{prompt}"),
        ("PATCH", "/prompt-versions/{prompt}"),
        ("GET", "/evaluation-cases/{case}"),
        ("PATCH", "/evaluation-cases/{case}"),
        ("GET", "/evaluation-runs/{run}"),
        ("POST", "/evaluation-runs/{run}/execute"),
        ("PATCH", "/evaluation-runs/{run}/result"),
        ("GET", "/evaluation-runs/{run}/history"),
        ("GET", "/evaluation-runs?evaluationCaseId={case}"),
        ("GET", "/evaluation-runs?promptVersionId={prompt}"),
        ("GET", "/evaluation-runs?batchId={batch}"),
        ("GET", "/evaluation-runs/compare?baselineRunId={run}&candidateRunId={ours[run]}"),
        ("GET", "/evaluation-runs/compare?baselineRunId={ours[run]}&candidateRunId={run}"),
        ("GET", "/evaluation-batches/{batch}"),
        ("GET", "/evaluation-batches/{batch}/runs"),
        ("GET", "/evaluation-batches/{batch}/report"),
        ("POST", "/evaluation-batches/{batch}/cancel"),
        ("POST", "/evaluation-batches/{batch}/retry"),
        ("POST", "/evaluation-batches/{batch}/rescore"),
        ("POST", "/evaluation-batches/{batch}/refresh"),
        ("POST", "/evaluation-batches/{manual}/outputs"),
        ("GET", "/evaluation-batches/compare?baselineBatchId={batch}&candidateBatchId={batch}"),
        ("GET", "/baselines/{baseline}"),
        ("GET", "/baselines/{baseline}/history"),
        ("GET", "/baselines/{ours[baseline]}/compare?candidateBatchId={batch}"),
    ]:
        flow.refused(404, method, template.format(ours=ours, **theirs))
        assert flow.send(method, template.format(ours=ours, **ours)).status_code != 404


def test_in_the_body(flow, ours, theirs):
    run = flow.settings | {"evaluationCaseId": ours["case"]}
    for path, body, field, kind in [
        ("/evaluation-runs", run, "promptVersionId", "prompt"),
        ("/evaluation-runs", run, "evaluationCaseId", "case"),
        ("/evaluation-batches", flow.settings, "promptVersionId", "prompt"),
        ("/baselines", {"name": "x"}, "batchId", "batch"),
    ]:
        for pk in (theirs[kind], -1, 10**30):
            assert field in flow.refused(404, "POST", path, body | {field: pk})["fields"]
    output = {"evaluationCaseId": theirs["case"], "rawOutput": GOOD}
    flow.refused(404, "POST", f"/evaluation-batches/{ours['manual']}/outputs", [output])


def test_lists_hold_only_the_workflow_s_own_rows(flow, ours, theirs):
    for kind in ("prompt-versions", "evaluation-cases", "evaluation-runs", "evaluation-batches"):
        assert {row["workflowId"] for row in flow.get(f"/{kind}")} == {flow.id}
    assert [row["name"] for row in flow.get("/baselines")] == [ours["baseline"]]
