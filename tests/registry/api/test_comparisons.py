import pytest

from registry.models import Result
from tests.model_server import Status
from tests.registry.api.support import BAD, GOOD, by_case, part

DOWN = Status(400)


def of_runs(flow, baseline, candidate):
    query = f"baselineRunId={baseline['id']}&candidateRunId={candidate['id']}"
    return flow.get(f"/evaluation-runs/compare?{query}")


def of_batches(flow, baseline, candidate):
    query = f"candidateBatchId={candidate['id']}&baselineBatchId={baseline['id']}"
    return flow.get(f"/evaluation-batches/compare?{query}")


def test_two_runs(flow):
    baseline = flow.review(flow.run(), passed=True, score=0.92, rawOutput=GOOD)
    candidate = flow.review(flow.run(), passed=False, score=0.6, rawOutput=BAD)
    assert of_runs(flow, baseline, candidate) == {
        "workflowId": flow.id,
        "baselineRunId": baseline["id"],
        "candidateRunId": candidate["id"],
        "baselineStatus": "PASSED",
        "candidateStatus": "FAILED",
        "baselinePassed": True,
        "candidatePassed": False,
        "baselineScore": 0.92,
        "candidateScore": 0.6,
        "scoreDelta": -0.32,
        "outcome": "REGRESSED",
        "regressionReasons": [
            "Candidate failed while baseline passed.",
            "Candidate score is lower than baseline score.",
        ],
        "worseChecks": [],
        "newCriticalFailure": False,
    }
    assert of_runs(flow, candidate, baseline)["outcome"] == "IMPROVED"
    assert of_runs(flow, baseline, baseline)["outcome"] == "UNCHANGED"


def test_runs_that_cannot_be_compared_say_why(flow):
    baseline, older = flow.execute(flow.run()), flow.execute(flow.run())
    Result.objects.filter(run=older["id"]).update(ruleset_version="1")
    assert of_runs(flow, baseline, older)["outcome"] == "UNCHANGED", "it scores the same today"
    Result.objects.filter(run=older["id"]).update(score=50)
    others = {"no result": flow.run(), "ruleset": older, "different": flow.execute(flow.run("b"))}
    flow.edit("a", requiredFacts=["ok"])
    others["checks changed"] = flow.execute(flow.run())
    for cause, candidate in others.items():
        compared = of_runs(flow, baseline, candidate)
        assert compared["outcome"] == "NOT_COMPARABLE"
        assert cause in compared["regressionReasons"][0]


@pytest.mark.parametrize(
    ("before", "after", "outcome", "verdict"),
    [
        ({}, {}, "UNCHANGED", "HOLDS"),
        ({"a": BAD}, {}, "IMPROVED", "HOLDS"),
        ({"a": BAD}, {"b": BAD}, "REGRESSED", "REGRESSED"),
        ({}, {"a": DOWN}, "REGRESSED", "NO_VERDICT"),
        ({}, {"a": DOWN, "b": BAD}, "REGRESSED", "REGRESSED"),
        ({"a": DOWN}, {"a": DOWN}, "NOT_COMPARABLE", "NO_VERDICT"),
    ],
)
def test_the_outcome_and_verdict_of_two_batches(flow, model, before, after, outcome, verdict):
    model.answer = by_case(**before)
    baseline = flow.batch()
    model.answer = by_case(**after)
    assert part(of_batches(flow, baseline, flow.batch()), "outcome", "verdict") == (
        outcome,
        verdict,
    )


def test_two_batches_show_their_totals_and_each_case_and_follow_reviews(flow, model):
    baseline = flow.batch()
    model.answer = by_case(b=BAD)
    candidate = flow.batch()
    compared = of_batches(flow, baseline, candidate)

    totals = ("status", "totalRuns", "completedRuns", "passedRuns", "failedRuns", "erroredRuns")
    for side, batch in (("baseline", baseline), ("candidate", candidate)):
        assert compared[f"{side}BatchId"] == batch["id"]
        for name in (*totals, "averageScore"):
            assert compared[side + name[0].upper() + name[1:]] == batch[name]
    assert part(compared, "workflowId", "scoreDelta") == (flow.id, -50)
    for case, old, new in zip(
        compared["caseComparisons"], flow.runs(baseline), flow.runs(candidate), strict=True
    ):
        named = {name: old[name] for name in ("evaluationCaseId", "caseName")}
        for side, run in (("baseline", old), ("candidate", new)):
            named |= {f"{side}Runs": 1, f"{side}Passes": int(run["passed"])}
        assert case | {"workflowId": flow.id} == of_runs(flow, old, new) | named

    flow.review(flow.runs(candidate)[1], passed=True, score=100)
    assert of_batches(flow, baseline, candidate)["comparisonReasons"] == [
        "Candidate batch matched baseline score and run outcome counts."
    ]


def test_other_cases_are_named_and_untouched_ones_keep_their_outcomes(flow):
    flow.case("c")
    baseline = flow.batch()
    flow.edit("b", enabled=False)
    flow.edit("c", requiredFacts=["ok"])
    flow.case("d")
    compared = of_batches(flow, baseline, flow.batch())
    assert part(compared, "outcome", "verdict") == ("NOT_COMPARABLE", "NO_VERDICT")
    assert part(compared, "removedCases", "changedCases", "addedCases") == (["b"], ["c"], ["d"])
    outcomes = [case["outcome"] for case in compared["caseComparisons"]]
    assert outcomes == ["UNCHANGED", *["NOT_COMPARABLE"] * 3]


def test_an_unfinished_batch_gives_no_verdict(flow):
    compared = of_batches(flow, flow.batch(), flow.queue())
    assert part(compared, "outcome", "verdict") == ("NOT_COMPARABLE", "NO_VERDICT")
    assert "QUEUED" in compared["comparisonReasons"][0]


def test_repeats_are_compared_by_pass_rate(flow, model):
    baseline = flow.batch(repeats=3)
    answers = iter([GOOD, BAD])
    model.answer = lambda _: next(answers, GOOD)
    case = of_batches(flow, baseline, flow.batch(repeats=3))["caseComparisons"][0]
    assert "2 of 3" in case["regressionReasons"][0]
    assert flow.get(f"/evaluation-runs/{case['candidateRunId']}")["rawOutput"] == BAD


def test_both_ids_are_required(flow):
    error = flow.refused(400, "GET", "/evaluation-batches/compare?baselineBatchId=x")
    assert error["fields"].keys() == {"baselineBatchId", "candidateBatchId"}
