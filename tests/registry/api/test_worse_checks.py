import json

from tests.registry.api.support import by_case, part

VAGUE = json.dumps({"status": "OK", "reply": "One month."})
LEAK = json.dumps({"status": "OK", "reply": "30 days, card 4111"})


def test_a_broken_check_regresses_in_every_comparison_and_survives_a_review(flow, model):
    flow.edit("a", requiredFacts=["30 days"], forbiddenClaims=["card"])
    model.answer = by_case(a=VAGUE)
    old = flow.batch()
    flow.create("/baselines", {"name": "main", "batchId": old["id"]})
    model.answer = by_case(a=LEAK)
    new = flow.batch()
    before, after = flow.runs(old)[0], flow.runs(new)[0]
    flow.review(after, passed=False, score=after["score"])

    for path in (
        "/baselines/main/compare?",
        f"/evaluation-batches/compare?baselineBatchId={old['id']}&",
    ):
        compared = flow.get(f"{path}candidateBatchId={new['id']}")
        assert part(compared, "verdict", "outcome") == ("REGRESSED", "UNCHANGED")
        assert "(forbidden claim 'card'): 'a'" in " ".join(compared["verdictReasons"])
    ids = f"baselineRunId={before['id']}&candidateRunId={after['id']}"
    (worse,) = flow.get(f"/evaluation-runs/compare?{ids}")["worseChecks"]
    assert worse["label"] == "forbidden claim 'card'"


def test_a_batch_with_no_checks_is_a_baseline_only_by_its_reviews(api):
    flow = api.flow()
    flow.case("a", expectedOutput=None)
    flow.refused(409, "POST", "/baselines", {"name": "main", "batchId": flow.batch()["id"]})

    manual = flow.queue(provider="MANUAL")
    flow.review(flow.runs(manual)[0], passed=True, score=90, rawOutput="Fine.")
    assert flow.create("/baselines", {"name": "main", "batchId": manual["id"]})["name"] == "main"
