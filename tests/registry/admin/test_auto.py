"""`repeats: auto` from the start form to the approval."""

import pytest

from evaluation.planner import RETRY
from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch
from registry.services import baselines, cases, reruns
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory
from tests.model_server import Status
from tests.registry.admin.support import BAD, GOOD, Form, overview, text_of


@pytest.fixture
def start(root, scene, model):
    """Runs a batch from the start form against a baseline, with one case broken."""
    model.answer = GOOD
    approved = BatchFactory(workflow=scene.workflow, repeats=5)
    worker.run_queued_batches()
    approved.refresh_from_db()
    baselines.approve_baseline(batch=approved, name="prod", author=None)
    model.answer = lambda call: BAD if "broken" in call.prompt else GOOD

    def started():
        model.calls.clear()
        form = Form(start_page(root, scene), "repeats")
        form.send(provider="OLLAMA", model_name="m", repeats="Auto")
        worker.run_queued_batches()
        return EvaluationBatch.objects.latest("pk")

    return started


def start_page(browser, scene):
    return browser.get(url("registry_evaluationbatch_add", workflowId=scene.workflow.pk))


def comparison(browser, batch, **query):
    return browser.get(url("compare", candidateBatchId=batch.pk, **query), follow=True)


def press(page, name):
    """Sends the comparison's form for this action, and lets the worker finish."""
    address = f"{url(name)}?{page.context['pair'].query}"
    assert f'action="{address.replace("&", "&amp;")}"' in page.content.decode()
    led_to = page.client.post(address).url
    worker.run_queued_batches()
    return page.client.get(led_to)


def test_a_batch_is_started_compared_and_topped_up(root, scene, model, start):
    batch = start()
    page = text_of(root.get(page_of(batch)))
    assert "the verdict against prod is in doubt" in page
    assert "Approve as baseline" not in page
    compared = comparison(root, batch)
    assert "never failed in the baseline and now failed 5 times in a row" in text_of(compared)
    assert "7 calls, 8 fewer than 5 runs a case." in text_of(compared)
    assert Form(start_page(root, scene), "repeats").values["repeats"] == "auto"

    text = text_of(press(compared, "compare_top_up"))
    topped = batch.children.get()
    assert f"{topped} against prod" in text
    assert f"Approve batch {topped.pk} as a baseline" in text
    assert root.post(page_of(batch, "top_up")).url == page_of(topped)
    assert len(model.calls) == 15


def test_the_pass_rate_counts_each_case_once(root, start):
    batch = start()
    page = text_of(root.get(page_of(batch)))
    assert "Runs All Failed 1 Passed 2 Asked again 4" in page
    assert "Pass rate by case 66.7%" in page
    assert "1 Required fact monday" in page
    listed = (root.get(page_of(batch, status=tab)) for tab in ("FAILED", "ASKED_AGAIN"))
    assert [[run.repeat for run in each.context["page"]] for each in listed] == [[0], [1, 2, 3, 4]]
    address = f"/api/workflows/{batch.workflow_id}/evaluation-batches/{batch.pk}"
    assert root.get(address).json()["passRate"] == 2 / 3


def test_another_gate_says_why_it_gives_no_verdict(root, start):
    page = comparison(root, start(), gate="strict")
    assert page.context["found"].verdict == "NO_VERDICT"
    assert "stopping rule holds only for the significant gate" in text_of(page)


@pytest.mark.parametrize("retried_first", [False, True])
def test_a_top_up_after_an_outage_pays_for_no_answer_twice(root, model, start, retried_first):
    model.answer = lambda call: Status(400) if "broken" in call.prompt else GOOD
    batch = start()
    model.answer, model.calls[:] = GOOD, []
    answered = batch.runs.filter(status="PASSED").count()
    if retried_first:
        reruns.rerun(RETRY, batch)
        worker.run_queued_batches()
    first, second = (root.post(page_of(batch, "top_up")).url for _ in range(2))
    worker.run_queued_batches()
    assert first == second == page_of(EvaluationBatch.objects.latest("pk"))
    assert answered + len(model.calls) == 15


def test_no_page_offers_the_rescore_that_it_would_refuse(root, scene, start):
    batch = start()
    cases.update_case(case=scene.cases[2], fields={"forbiddenClaims": []})
    run = batch.runs.filter(status="FAILED").first()
    for page, way_on in (
        (root.get(page_of(batch)), "top it up first"),
        (root.get(page_of(run)), f"Top up batch {batch.pk} first"),
        (comparison(root, batch), f"It also tops up batch {batch.pk} to five runs"),
    ):
        assert way_on in text_of(page)
        assert "Rescore" not in text_of(page)


def test_the_start_form_leads_a_baseline_up_to_an_added_case(root, scene, model, start):
    assert start_page(root, scene).context["behind"] is None
    CaseFactory(workflow=scene.workflow, name="added")
    page = start_page(root, scene)
    assert "The cases have changed since prod was approved" in text_of(page)
    model.calls.clear()
    page = press(root.get(page.context["behind"].url), "compare_refresh")
    assert len(model.calls) == 5
    Form(page, "note").send()
    assert start().stopping_rule


def test_a_top_up_does_not_hide_what_asking_again_found(root, scene, model):
    CaseFactory.create_batch(20, workflow=scene.workflow)
    asked, broken = {}, []

    def answer(call):
        """Each added case fails every second time, and half of them start with a failure."""
        asked[call.prompt] = asked.get(call.prompt, len(asked)) + 1
        steady = any(case.name in call.prompt for case in scene.cases)
        fails = any(name in call.prompt for name in broken)
        return BAD if fails or not (steady or asked[call.prompt] % 2) else GOOD

    model.answer = answer
    approved = BatchFactory(workflow=scene.workflow, repeats=5)
    worker.run_queued_batches()
    approved.refresh_from_db()
    baselines.approve_baseline(batch=approved, name="prod", author=None)
    broken.append("broken")
    Form(start_page(root, scene), "repeats").send(repeats="auto")
    worker.run_queued_batches()
    batch = EvaluationBatch.objects.latest("pk")

    page = press(comparison(root, batch), "compare_top_up")
    assert [case.name for case in page.context["page"] if case.mark == "REGRESSED"] == ["broken"]
    assert "found worse in the run whose answers are reused" in text_of(page)
    assert "Regressed" in overview(root)[1]


def test_a_refreshed_baseline_does_not_hide_what_asking_again_found(root, scene, start):
    batch = start()
    CaseFactory(workflow=scene.workflow, name="added")
    behind = root.get(start_page(root, scene).context["behind"].url)
    Form(press(behind, "compare_refresh"), "note").send()
    text = overview(root)[1]
    assert f"Regressed {batch} against prod" in text
    assert "that baseline has been replaced" in text
    assert "Top the batch up to compare it with another" in text_of(comparison(root, batch))
