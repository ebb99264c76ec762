"""Results that a reviewer records."""

import pytest

from tests.model_server import Status
from tests.registry.api.support import BAD, GOOD, by_case, part

TOTALS = ("status", "passedRuns", "failedRuns", "erroredRuns", "averageScore", "failureReasons")


def test_a_result_is_recorded_on_a_manual_run(flow):
    notes = {"confidence": 80, "failureReasons": ["Rude."], "reviewerNotes": "See tone."}
    run = flow.review(flow.run(provider="MANUAL"), passed=False, score=40, rawOutput=GOOD, **notes)
    assert part(run, "status", "score", "resultSource") == ("FAILED", 40, "REVIEWER")
    assert run["parsedOutput"] == {"status": "OK"}
    assert part(run, *notes) == tuple(notes.values())
    assert run["completedAt"]


def test_an_output_is_required_only_when_the_run_has_none(flow):
    run = flow.run()
    path = f"/evaluation-runs/{run['id']}/result"
    assert flow.refused(400, "PATCH", path, {})["fields"].keys() == {"passed", "score"}
    assert "rawOutput" in flow.refused(400, "PATCH", path, {"passed": True, "score": 1})["fields"]
    flow.execute(run)
    assert flow.review(run, passed=False, score=1)["rawOutput"] == GOOD


def test_a_given_parsed_output_wins_and_prose_has_none(flow):
    verdict = {"passed": True, "score": 1, "rawOutput": "Just words."}
    assert flow.review(flow.run(), **verdict)["parsedOutput"] is None
    assert flow.review(flow.run(), **verdict, parsedOutput={"b": 1})["parsedOutput"] == {"b": 1}


@pytest.mark.parametrize(("given", "stored"), [(2.675, 2.68), (0.005, 0.01), (99.994, 99.99)])
def test_scores_round_half_up(flow, given, stored):
    run = flow.review(flow.run(), passed=True, score=given, confidence=given, rawOutput=GOOD)
    assert part(run, "score", "confidence") == (stored, stored)


def test_a_run_sent_back_is_a_review_and_the_checks_verdict_stays_in_its_history(flow):
    run = flow.execute(flow.run())
    reviewed = flow.review(run, **run | {"passed": False})
    assert part(reviewed, "status", "checkResults") == ("FAILED", run["checkResults"])
    assert flow.review(run, passed=True, score=5, rawOutput=BAD)["checkResults"] == []
    history = flow.get(f"/evaluation-runs/{run['id']}/history")
    assert [part(result, "resultSource", "passed", "rawOutput") for result in history] == [
        ("REVIEWER", False, GOOD),
        ("CHECKS", True, GOOD),
    ]


def test_the_totals_of_the_batch_follow(flow, model):
    model.answer = by_case(a=BAD, b=Status(400))
    batch = flow.batch()
    a, b = flow.runs(batch)
    flow.review(a, passed=True, score=70)
    reasons = ["1 of 2 runs errored."]
    assert part(flow.read(batch), *TOTALS) == ("COMPLETED_WITH_FAILURES", 1, 0, 1, 35, reasons)
    flow.review(b, passed=True, score=90.01, rawOutput=GOOD)
    assert part(flow.read(batch), *TOTALS) == ("COMPLETED", 2, 0, 0, 80.01, [])
    flow.review(a, passed=False, score=0)
    after, reasons = flow.read(batch), ["1 of 2 runs failed."]
    assert part(after, *TOTALS) == ("COMPLETED_WITH_FAILURES", 1, 1, 0, 45.01, reasons)
    assert after["completedAt"] == batch["completedAt"]
