"""A judge is measured over the API, and only a worker ever calls it."""

import threading

import pytest

from registry.models import JudgeRequest
from registry.services.queue import worker
from registry.services.queue.judge_requests import answer_requests
from tests.model_server import Status
from tests.registry.api.support import Api, part
from tests.registry.cli.test_calibrate import FIGURES, GOOD, SAID, says, speak

LABELS = [{"caseName": name, "passed": good} for name, good in GOOD.items()]


def judged_flow(api, model):
    model.answer, flow = speak, api.flow()
    for name in SAID:
        flow.case(name, inputPayload={"q": name}, expectedOutput=None, checks=says("sorry"))
    text = {
        "version": "v2",
        "promptText": "{{q}}",
        "promptMode": "TEMPLATE",
        "outputFormat": "TEXT",
    }
    prompt = flow.create("/prompt-versions", text)["id"]
    flow.settings = {"promptVersionId": prompt, "modelName": "m", "judge": {"modelName": "judge"}}
    return flow


@pytest.fixture
def flow(db, settings, model):
    settings.EVALREG_ON_LOOPBACK = True
    return judged_flow(Api(), model)


def reword(flow, word):
    for name in flow.cases:
        flow.edit(name, checks=says(word))


def judged(flow, model, body=None, query=""):
    """The figures once the worker is done, and how many calls it made."""
    before = len(model.calls)
    assert flow.post(f"/calibration{query}", body)["judging"]
    assert len(model.calls) == before
    worker.run_queued_batches()
    assert {call.body["model"] for call in model.calls[before:]} <= {"judge"}
    found = flow.post("/calibration", body)
    assert not found["judging"]
    return found, len(model.calls) - before


def test_labels_in_the_body_give_the_commands_figures(flow, model):
    batch = flow.batch()
    first = flow.post("/calibration", LABELS)
    assert part(first, *FIGURES, "correctedRate", "judging") == (6, 4 / 6, 1, 1, 0.5, False)
    assert part(first, "batchId", "previous") == (batch["id"], None)
    table = flow.post("/calibration", b"caseName,passed\nc,FALSE", media_type="text/csv")
    assert part(table, *FIGURES) == (1, 0, 1, 0)
    assert flow.get("/calibration")["labelled"] == 0

    reword(flow, "date")
    labels = [*LABELS, {"caseName": "a", "passed": False, "rawOutput": "a date from elsewhere"}]
    found, calls = judged(flow, model, labels)
    assert (part(found, *FIGURES), calls) == ((7, 6 / 7, 1, 0), 7)
    assert part(found["previous"], *FIGURES) == part(first, *FIGURES)
    assert JudgeRequest.objects.get().answers is None


def test_reviews_are_labels_in_every_batch_and_under_every_wording(flow, model):
    old = flow.batch()
    for run, good in zip(flow.runs(old), GOOD.values(), strict=True):
        flow.review(run, passed=not good, score=0)
        flow.review(run, passed=good, score=0)
    labels = flow.get("/labels")
    assert [part(each, "caseName", "passed") for each in labels] == list(GOOD.items())
    assert part(labels[0], "rawOutput", "givenIn") == (SAID["a"], "REVIEW")

    reword(flow, "date")
    assert flow.get("/calibration")["leftOut"] == {"notJudgedYet": 6}
    flow.batch()
    found = flow.get("/calibration")
    assert part(found, *FIGURES, "correctedRate") == (6, 1, 0, 0, None)
    assert found["previous"]["criteria"] == ["It says sorry."]

    flow.edit("a", inputPayload={"q": "another question"})
    assert part(flow.get("/calibration"), "labelled", "leftOut") == (5, {"changed": 1})


def test_a_single_run_is_measured_with_no_rate(flow, model):
    flow.review(flow.execute(flow.run("c")), passed=False, score=0)
    assert part(flow.get("/calibration"), *FIGURES, "judgedRate") == (1, 0, 1, 0, None)
    reword(flow, "date")
    assert part(judged(flow, model)[0], *FIGURES) == (1, 1, 0, 0)


def test_an_undecided_answer_is_asked_again_only_on_request(flow, model):
    flow.batch()
    reword(flow, "date")
    model.answer = lambda call: Status(400) if "\nno\n" in call.prompt else speak(call)
    found, _ = judged(flow, model, LABELS)
    assert part(found, "labelled", "leftOut") == (5, {"undecided": 1})
    model.answer = speak
    found, calls = judged(flow, model, LABELS, "?retry=true")
    assert (found["labelled"], calls) == (6, 1)


def test_a_worker_that_stops_leaves_the_request_and_what_it_paid_for(flow, model):
    flow.batch()
    reword(flow, "date")
    before, stop = len(model.calls), threading.Event()
    model.answer = lambda call: stop.set() or speak(call)
    flow.post("/calibration", LABELS)
    answer_requests(stop)
    assert flow.get("/calibration")["judging"]
    worker.run_queued_batches()
    assert (flow.post("/calibration", LABELS)["labelled"], len(model.calls) - before) == (6, 6)


def test_bad_labels_and_batches_are_refused(flow):
    assert "no run to take" in flow.refused(400, "POST", "/calibration", LABELS)["message"]
    flow.refused(409, "GET", f"/calibration?batchId={flow.queue()['id']}")
    flow.refused(404, "GET", "/calibration?batchId=999999")
    flow.refused(415, "POST", "/calibration", b"x", media_type="image/png")
    worker.run_queued_batches()
    for body in ([{"caseName": "nobody", "passed": True}], [{"caseName": "a"}], [], {"a": 1}):
        flow.refused(400, "POST", "/calibration", body)
    assert not JudgeRequest.objects.exists()
