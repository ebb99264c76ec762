"""An outage is shown as it happens, and afterwards reads as errors to retry."""

from datetime import timedelta

from django.utils import timezone

from evaluation.planner import RESCORE
from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch
from registry.services import baselines, reruns
from registry.services.queue import worker
from registry.services.recording.recorder import DatabaseRecorder
from tests.factories import BatchFactory
from tests.model_server import Status
from tests.processes import eventually
from tests.registry.admin.support import BAD, GOOD, overview, text_of


def outage(scene, model, error):
    model.answer = lambda call: GOOD if "mended" in call.prompt else error
    return BatchFactory(workflow=scene.workflow)


def pages_while_running(client, batch, monkeypatch, *, until=None, seen=None):
    """The batch's progress, each time that the worker has told of its failing calls."""
    seen, record = [] if seen is None else seen, DatabaseRecorder.record_failing

    def look(recorder, failing):
        record(recorder, failing)
        seen.append(text_of(client.get(page_of(batch, "progress"))))
        if until and until in seen[-1]:
            client.post(page_of(batch, "cancel"))

    monkeypatch.setattr(DatabaseRecorder, "record_failing", look)
    worker.run_queued_batches()
    return seen


def test_failing_calls_show_with_their_cause_and_no_estimate(root, scene, model, monkeypatch):
    batch = outage(scene, model, Status(503, "overloaded"))
    seen = pages_while_running(root, batch, monkeypatch)

    first = next(text for text in seen if "1 call failed and will be tried again" in text)
    assert "answered 503: overloaded" in first
    assert any("Answers have come since" in text for text in seen)
    both = next(text for text in seen if "Errored 0 Failing calls 2" in text)
    assert "left" not in both
    assert "Failing calls" not in text_of(root.get(page_of(batch)))


def test_a_rate_limit_shows_before_its_wait_is_over(root, scene, model, monkeypatch):
    batch = outage(scene, model, Status(429, "slow down", {"retry-after": "20"}))
    seen = pages_while_running(root, batch, monkeypatch, until="answered 429: slow down")
    assert any("answered 429: slow down" in text for text in seen)
    assert len(model.calls) == 1


def test_an_answer_that_was_already_under_way_is_no_recovery(root, scene, model, monkeypatch):
    def answer(call):
        if "steady" not in call.prompt:
            return Status(429, "slow down", {"retry-after": "90"})  # longer than a call may wait
        eventually(lambda: any("slow down" in text for text in seen))
        return GOOD

    model.answer, seen = answer, []
    batch = BatchFactory(workflow=scene.workflow, concurrency=2, run_config={"timeoutSeconds": 60})
    pages_while_running(root, batch, monkeypatch, until="1 of 3 runs done", seen=seen)

    text = next(text for text in seen if "1 of 3 runs done" in text)
    assert "slow down" in text
    assert not any(hope in text for hope in ("Answers have come since", "left"))


def test_a_model_that_hangs_is_named_in_place_of_an_estimate(root, scene):
    batch, now = BatchFactory(workflow=scene.workflow), timezone.now()
    EvaluationBatch.objects.filter(pk=batch.pk).update(
        status="RUNNING",
        passed_runs=1,
        started_at=now - timedelta(minutes=11),
        updated_at=now - timedelta(minutes=10),
    )
    comparison = url("compare", baselineBatchId=scene.old.pk, candidateBatchId=batch.pk)
    for address in (page_of(batch, "progress"), page_of(batch), url("index"), comparison):
        text = text_of(root.get(address))
        assert "No answer for 10 min" in text, address
        assert "left" not in text, address


def test_an_outage_is_no_lower_score_and_is_retried_once(root, scene, model):
    approval = baselines.approve_baseline(batch=scene.old, name="production", author=None)
    batch = outage(scene, model, Status(503))
    worker.run_queued_batches()
    batch.refresh_from_db()
    pair = {"baselineId": approval.pk, "candidateBatchId": batch.pk}

    for address in (url("compare", **pair), url("index"), page_of(batch)):
        text = text_of(root.get(address))
        assert "2 errored, retry" in text, address
        assert not any(wrong in text for wrong in ("33.33", "−", "Regressed")), address
    for address in (url("registry_evaluationbatch_changelist"), page_of(scene.workflow)):
        assert "1 of 3 2 errored" in text_of(root.get(address))

    reruns.rerun(RESCORE, batch)  # keeps the errors, so it is no retry
    model.answer, model.calls[:] = BAD, []
    retried = root.post(page_of(batch, "retry")).url
    assert root.post(page_of(batch, "retry")).url == retried
    worker.run_queued_batches()
    assert root.post(page_of(batch, "retry")).url == retried
    assert len(model.calls) == 2
    page = root.get(page_of(batch)).content.decode()
    assert retried in page
    assert page_of(batch, "retry") not in page

    reruns.rerun(RESCORE, batch)
    assert page_of(overview(root)[0].latest) == retried


def test_a_retry_from_the_comparison_returns_to_it_and_pays_once(root, login, scene, model):
    approval = baselines.approve_baseline(batch=scene.old, name="production", author=None)
    batch = outage(scene, model, Status(400))
    worker.run_queued_batches()
    retry = url("compare_retry", baselineId=approval.pk, candidateBatchId=batch.pk, alpha=0.2)
    model.answer, model.calls[:] = BAD, []
    assert login("reviewer").post(retry).status_code == 403

    comparison = root.post(retry).url
    worker.run_queued_batches()

    assert root.post(retry).url == comparison
    assert len(model.calls) == 2
    page = root.get(comparison)
    pair = page.context["pair"]
    assert (pair.approval, pair.candidate.parent, pair.alpha) == (approval, batch, 0.2)
    assert "2 cases regressed" in text_of(page)
    again = root.post(url("compare_retry", **pair.parameters), follow=True)
    assert "No run of either side errored" in text_of(again)
