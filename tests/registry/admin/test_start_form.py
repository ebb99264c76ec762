"""What the start form fills in, as a browser without JavaScript sends it."""

import inspect

import pytest

from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch, EvaluationRun, PromptVersion
from registry.services import baselines, batches
from registry.services.queue import worker
from tests.factories import BatchFactory, PromptVersionFactory
from tests.registry.admin.support import GOOD, Form, answered, text_of

PRICING = {"inputPerMillion": 1, "outputPerMillion": 2}


def start_page(client, workflow, old=None, **query):
    query |= {"workflowId": workflow.pk, "from": old and old.pk}
    return client.get(url("registry_evaluationbatch_add", **query))


def start_form(*where, **query):
    return Form(start_page(*where, **query), "model_name")


def newest():
    return EvaluationBatch.objects.latest("pk")


def deprecate(*prompts):
    PromptVersion.objects.filter(pk__in=[each.pk for each in prompts]).update(status="DEPRECATED")


@pytest.fixture
def small(scene):
    return BatchFactory(
        workflow=scene.workflow, model_name="small", model_version="2026-01", pricing=PRICING
    )


@pytest.fixture
def approvals(scene):
    batch = answered(scene.workflow, [GOOD] * 15, repeats=5)
    return [baselines.approve_baseline(batch=batch, name=n, author=None) for n in ("old", "new")]


@pytest.mark.parametrize(
    "change", [{"model_name": "large"}, {"provider": "OPENAI"}, {"endpoint": "gateway"}]
)
def test_another_model_takes_the_version_and_the_prices_only_when_told_twice(root, small, change):
    page = start_form(root, small.workflow).send(**change)
    assert newest() == small
    assert set(page.context["form"].errors) == {"model_version", "pricing"}
    assert "This was filled in for small" in text_of(page)

    Form(page, "model_name").send(model_version="")
    assert newest() != small
    assert (newest().model_version, newest().pricing) == (None, PRICING)


def test_what_was_typed_for_another_model_is_not_questioned(root, small):
    start_form(root, small.workflow).send(model_name="large", model_version="2", pricing="")
    assert (newest().model_name, newest().model_version, newest().pricing) == ("large", "2", None)


def test_an_error_elsewhere_does_not_let_the_version_through(root, small):
    page = start_form(root, small.workflow).send(repeats="many")
    page = Form(page, "model_name").send(repeats="1", model_name="large")
    assert "model_version" in page.context["form"].errors


def test_a_single_run_does_not_take_another_models_version(root, scene, small):
    page = root.get(url("registry_evaluationrun_start", caseId=scene.cases[0].pk))
    page = Form(page, "model_name").send(provider="MANUAL", model_name="large")
    assert not EvaluationRun.objects.filter(batch=None).exists()
    assert "This was filled in for small" in text_of(page)


@pytest.mark.parametrize("rescoring", [False, True])
def test_another_judge_does_not_take_the_prices_of_the_last(root, scene, rescoring):
    judge = {"modelName": "cheap", "pricing": PRICING}
    old = answered(scene.workflow, [GOOD] * 3, judge=judge)
    page = root.get(page_of(old, "rescore")) if rescoring else start_page(root, scene.workflow)
    page = Form(page, "judge-model_name").send(**{"judge-model_name": "dear"})
    assert "Pricing: This was filled in for cheap" in text_of(page)
    Form(page, "judge-model_name").send()
    assert newest().judge == judge | {"modelName": "dear"}


def test_a_deprecated_prompt_is_chosen_only_on_purpose(root, scene):
    latest = PromptVersionFactory(workflow=scene.workflow, version="rash")
    deprecate(latest)
    assert start_form(root, scene.workflow).values["prompt_version"] == str(scene.v2.pk)
    assert "rash (deprecated)" in text_of(start_page(root, scene.workflow))
    asked = start_page(root, scene.workflow, promptVersionId=latest.pk)
    assert Form(asked, "model_name").values["prompt_version"] == str(latest.pk)
    assert "The prompt rash is deprecated" in text_of(asked)

    deprecate(scene.v1, scene.v2)
    assert "prompt_version" in start_form(root, scene.workflow).send().context["form"].errors
    assert "The prompt full is deprecated" in text_of(start_page(root, scene.workflow, scene.old))


def test_start_from_this_keeps_every_setting(root, scene, approvals, model):
    model.answer = GOOD
    judge = {"modelName": "judge"}
    given = {
        "prompt_version": scene.v1,
        "provider": "OPENAI_COMPATIBLE",
        "model_name": "large",
        "model_version": "2026-01",
        "endpoint": "gateway",
        "temperature": 0,
        "run_config": {"z": 1, "seed": 2},
        "judge": judge,
        "user_model": {"modelName": "user"},
        "concurrency": "auto",
        "pricing": PRICING,
        "thresholds": [{"metric": "passRate", "min": 0.5}],
        "repeats": "auto",
        "baseline": "old",
        "alpha": 0.01,
        "max_calls": 40,
    }
    pairwise = {"pairwise": {"criterion": "It helps."}, "judge": judge, "baseline": "old"}
    columns = {field.name for field in EvaluationBatch._meta.fields if field.editable}
    columns |= set(inspect.signature(batches.create_batch).parameters)
    not_of_the_form = {"id", "workflow", "fields", "function", "command", "observe"}
    assert columns - not_of_the_form == {*given, *pairwise}, "Give the new setting a value above."

    olds = [BatchFactory(workflow=scene.workflow, **each) for each in (given, pairwise)]
    for old in olds:
        start_form(root, scene.workflow, old).send()
        assert (new := newest()) not in olds
        assert stored(new) == stored(old)
        assert list(new.run_config or ()) == list(old.run_config or ())


def stored(batch):
    row = EvaluationBatch.objects.values().get(pk=batch.pk)
    return {name: row[name] for name in row.keys() - {"id", "created_at", "updated_at"}}


def test_start_from_this_says_when_it_cannot_keep_the_baseline(root, scene, approvals):
    old = BatchFactory(workflow=scene.workflow, repeats="auto", baseline="old", max_calls=40)
    baselines.retire_baseline(baseline=approvals[0], author=None)
    page = start_page(root, scene.workflow, old)
    assert f"Batch {old.pk} was held to old, which is retired" in text_of(page)
    assert Form(page, "model_name").values["max_calls"] == "40"


def test_a_suites_function_is_not_offered_as_a_model(root, scene, small, model):
    worker.run_queued_batches()
    code = {"provider": "PYTHON", "function": "app.py:ask", "model_name": "app.py:ask"}
    EvaluationBatch.objects.filter(pk=small.pk).update(**code)
    assert "Start from this" not in text_of(root.get(page_of(small)))
    assert start_form(root, scene.workflow).values["model_name"] == scene.new.model_name
    assert "Only its suite can run" in text_of(start_page(root, scene.workflow, small))
