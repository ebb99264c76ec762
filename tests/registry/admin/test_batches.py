import re
from datetime import timedelta

import pytest
from django.utils import timezone

from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch, EvaluationRun, Worker
from registry.services import baselines, reviews
from registry.services.queue import worker
from registry.services.verdicts import store_due_verdicts
from tests.factories import BatchFactory, CaseFactory, WorkflowFactory
from tests.model_server import INPUT_TOKENS, Status
from tests.registry.admin.support import BAD, GOOD, Form, answered, overview, text_of


def start_form(client, workflow, **query):
    page = client.get(url("registry_evaluationbatch_add", workflowId=workflow.pk, **query))
    return Form(page, "model_name")


@pytest.mark.parametrize("concurrency", [4, "auto"])
def test_a_batch_started_from_an_old_one_has_all_its_settings(root, scene, concurrency):
    old = BatchFactory(
        workflow=scene.workflow,
        prompt_version=scene.v1,
        provider="OPENAI_COMPATIBLE",
        endpoint="gateway",
        temperature=0,
        run_config={"z": 1, "seed": 2},
        repeats=3,
        concurrency=concurrency,
        judge={"modelName": "judge"},
        pricing={"inputPerMillion": 1, "outputPerMillion": 2},
    )
    start_form(root, scene.workflow, **{"from": old.pk}).send()
    new = EvaluationBatch.objects.latest("pk")
    assert new != old
    for field in EvaluationBatch._meta.fields:
        if field.editable and not field.primary_key:
            assert getattr(new, field.name) == getattr(old, field.name), field.name
    assert list(new.run_config) == ["z", "seed"]


@pytest.mark.parametrize(
    ("typed", "field", "complaint"),
    [
        ({"run_config": '{"maxTokens": 5}'}, "run_config", "Use numPredict"),
        ({"run_config": '{"a": 1, "a": 2}'}, "run_config", "is repeated"),
        ({"provider": "HTTP"}, "endpoint", "needs an endpoint"),
        ({"repeats": 51}, "repeats", "50"),
        ({"temperature": 3}, "temperature", "2"),
    ],
)
def test_the_services_refusal_stands_beside_its_field(root, scene, typed, field, complaint):
    page = start_form(root, scene.workflow).send(**typed)
    assert complaint in page.context["form"].errors[field][0]
    assert EvaluationBatch.objects.count() == 2


@pytest.mark.django_db(transaction=True)
def test_errors_are_grouped_and_retried_and_usage_is_summed(root, scene, model):
    model.answer = lambda call: Status(400, "too long") if "broken" in call.prompt else GOOD
    start_form(root, scene.workflow).send(provider="OLLAMA")
    worker.run_queued_batches()
    batch = EvaluationBatch.objects.latest("pk")
    text = text_of(root.get(page_of(batch)))
    assert "Completed with failures 3 of 3 runs done" in text
    assert "1 No answer" in text
    assert f"Input tokens {2 * INPUT_TOKENS}" in text
    assert "Latency p95" in text

    retried = text_of(root.post(page_of(batch, "retry"), follow=True))
    assert "Queued 2 of 3 runs done" in retried


def test_failures_are_grouped_by_check_and_each_group_and_status_filters_the_runs(root, scene):
    batch = answered(scene.workflow, [BAD, GOOD.replace("OK", "LATE"), "prose"])
    page = root.get(page_of(batch))
    groups = {(group.kind, group.target): group for group in page.context["groups"]}
    assert {key: len(group.run_ids) for key, group in groups.items()} == {
        ("Expected field", "status"): 2,
        ("Required fact", "monday"): 1,
        ("Forbidden claim", "refund"): 1,
        ("No check ran", "The output is not valid JSON"): 1,
    }

    def listed(batch, **query):
        return [run.revision.name for run in root.get(page_of(batch, **query)).context["page"]]

    assert listed(batch, check=groups["Forbidden claim", "refund"].key) == ["steady"]
    assert listed(scene.new, status="PASSED") == ["steady", "mended"]


def test_progress_estimates_the_time_left_and_cancel_is_offered_while_it_can_work(root, scene):
    batch = BatchFactory(workflow=scene.workflow)
    EvaluationBatch.objects.filter(pk=batch.pk).update(
        status="RUNNING", passed_runs=1, started_at=timezone.now() - timedelta(hours=1)
    )
    assert "1 of 3 runs done about 2 h" in text_of(root.get(page_of(batch, "progress")))
    assert page_of(batch, "cancel") in root.get(page_of(batch)).content.decode()
    cancelled = root.post(page_of(batch, "cancel"), follow=True)
    assert "Cancel requested" in text_of(cancelled)
    assert page_of(batch, "cancel") not in cancelled.content.decode()
    assert "Wait for it" in text_of(root.post(page_of(batch, "retry"), follow=True))


def test_one_case_runs_from_its_page(root, scene, model):
    model.answer = GOOD
    form = Form(root.get(url("registry_evaluationrun_start", caseId=scene.cases[0].pk)), "provider")
    assert "steady ✓ Passed" in text_of(form.send(provider="OLLAMA"))
    assert EvaluationRun.objects.latest("pk").batch is None


def test_the_overview_shows_each_workflows_verdict_and_plot(root, scene):
    baselines.approve_baseline(batch=scene.old, name="production", author=None)
    WorkflowFactory(name="Shelved", status="ARCHIVED")
    store_due_verdicts()
    page = root.get(url("index"))
    (summary,) = page.context["summaries"]
    assert summary.main.latest == scene.new
    assert [(point.version, point.value) for point in summary.plot["dots"]] == [
        ("full", 2 / 3),
        ("brief", 2 / 3),
    ]
    batch = answered(scene.workflow, [GOOD, GOOD, BAD])
    text = overview(root)[1]
    assert f"Regressed {batch} against production (0.00) 1 regression to review" in text


def test_a_stopped_worker_is_plain_to_see(root):
    worker.beat()
    assert "1 worker running" in text_of(root.get(url("index")))
    Worker.objects.update(seen_at=timezone.now() - timedelta(minutes=5))
    assert "No worker is running" in text_of(root.get(url("index")))


@pytest.mark.parametrize("down", ["model", "judge"])
def test_a_reviewed_error_is_retried_before_approval(root, model, down):
    replies = {"model": GOOD, "judge": '{"verdict": "yes"}'}
    model.answer = lambda call: (replies | {down: Status(400)})[call.body["model"]]
    case = CaseFactory(checks=[{"type": "judge", "criterion": "It is polite."}])
    batch = BatchFactory(workflow=case.workflow, model_name="model", judge={"modelName": "judge"})
    worker.run_queued_batches()
    errored = batch.runs.get(status="ERROR")
    reviews.record_result(run=errored, author=None, passed=True, score=100, raw_output=GOOD)

    page = root.get(page_of(batch)).content.decode()
    assert page_of(batch, "retry") in page
    assert page_of(batch, "approve") not in page

    model.answer = lambda call: replies[call.body["model"]]
    root.post(page_of(batch, "retry"))
    worker.run_queued_batches()
    child = batch.children.get()
    assert page_of(child, "approve") in root.get(page_of(child)).content.decode()


def test_a_failure_stays_with_its_cause_when_a_reviewer_agrees(root, scene):
    batch = answered(scene.workflow, ["", GOOD, GOOD])
    for run in batch.runs.order_by("pk")[:2]:
        Form(root.get(page_of(run)), "reviewer_notes").send(passed="fail")
    groups = root.get(page_of(batch)).context["groups"]
    assert [(each.kind, len(each.run_ids)) for each in groups] == [
        ("No check ran", 1),
        ("Failed by a reviewer", 1),
    ]


def test_every_list_of_batches_shows_latency_and_cost(root, scene, model):
    pricing = {"inputPerMillion": 10_000, "outputPerMillion": 0}
    BatchFactory(workflow=scene.workflow, prompt_version=scene.v1, pricing=pricing)
    worker.run_queued_batches()
    listed = url("registry_evaluationbatch_changelist")
    for address in (listed, page_of(scene.workflow), page_of(scene.v1)):
        assert re.search(r"\d ms 0\.330 ", text_of(root.get(address))), address
