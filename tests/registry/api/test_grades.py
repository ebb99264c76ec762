import json

import pytest

from tests.registry.api.support import by_case

WITHIN = {"type": "set", "path": "ids", "value": [1, 2, 3], "match": "within", "min": 0.5}


def answers(model, *ids):
    model.answer = by_case(a=json.dumps({"status": "OK", "ids": ids}))


def compared(flow, old, new):
    ids = f"baselineBatchId={old['id']}&candidateBatchId={new['id']}"
    return flow.get(f"/evaluation-batches/compare?{ids}")


def test_a_lower_grade_that_still_passes_regresses_in_every_comparison(flow, model):
    flow.edit("a", checks=[WITHIN])
    answers(model, 1, 2, 3, 9)
    old = flow.batch()
    flow.create("/baselines", {"name": "main", "batchId": old["id"]})
    answers(model, 1, 9)
    new = flow.batch()

    gated = flow.get(f"/baselines/main/compare?candidateBatchId={new['id']}")
    assert gated["verdict"] == compared(flow, old, new)["verdict"] == "REGRESSED"
    grades = {"label": "ids (set)", "baselineGrade": 0.75, "candidateGrade": 0.5}
    assert gated["caseComparisons"][0]["grades"] == [grades]
    approved = flow.create("/baselines", {"name": "main", "batchId": new["id"]})
    assert approved["warnings"] == ["1 case now worse: 'a'."]


def test_a_reviewer_who_overrules_the_checks_overrules_their_grade(flow, model):
    flow.edit("a", checks=[WITHIN])
    answers(model, 1, 2, 3, 9)
    old = flow.batch()
    answers(model, 1, 8, 9)
    new = flow.batch()
    flow.review(flow.runs(new)[0], passed=True, score=100)

    assert compared(flow, old, new)["verdict"] == compared(flow, new, old)["verdict"] == "HOLDS"


@pytest.mark.parametrize(
    ("figure", "value"), [("grade", 0.75), ("macroF1", 0.75), ("recall", 0.75)]
)
def test_records_have_differences_and_figures_for_thresholds(flow, model, figure, value):
    expected = [{"sku": "a", "price": 1}, {"sku": "b", "price": 2}]
    flow.edit("a", checks=[{"type": "records", "path": "ids", "value": expected, "metric": "m"}])
    answers(model, expected[0], {"sku": "b", "price": 3})
    batch = flow.batch(thresholds=[{"metric": "m", "figure": figure, "min": 0.8}])

    (held,) = compared(flow, batch, batch)["thresholds"]
    assert (held["figure"], held["value"], held["met"]) == (figure, value, False)
    (difference,) = flow.runs(batch)[0]["checkResults"][-1]["differences"]
    assert (difference["field"], difference["expected"], difference["actual"]) == (
        "price",
        "2",
        "3",
    )
