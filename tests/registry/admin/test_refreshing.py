"""Bringing a baseline up to changed cases, from its comparison."""

from registry.admin.shared.pages import url
from registry.models import Baseline, EvaluationBatch
from registry.services import baselines, cases
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.registry.admin.support import BAD, GOOD, Form, overview, text_of


def test_only_new_inputs_are_paid_for_and_the_regression_stays_in_view(login, model):
    editor, approver, workflow = login("editor"), login("approver"), WorkflowFactory()
    named = {n: CaseFactory(workflow=workflow, name=n) for n in ("typo", "broken", "gone", "old")}
    model.answer = lambda call: BAD if "Hurry" in call.prompt and "broken" in call.prompt else GOOD
    old = BatchFactory(workflow=workflow)
    worker.run_queued_batches()
    approval = baselines.approve_baseline(batch=old, name="prod", author=None, alpha=0.1)
    cases.update_case(case=named["typo"], fields={"inputPayload": {"message": "mended"}})
    cases.update_case(case=named["broken"], fields={"forbiddenClaims": ["refund"]})
    cases.update_case(case=named["gone"], fields={"enabled": False})
    cases.update_case(case=named["old"], fields={"name": "renamed"})
    CaseFactory(workflow=workflow, name="added")
    hurry = PromptVersionFactory(workflow=workflow, prompt_text="Hurry.")
    new = BatchFactory(workflow=workflow, prompt_version=hurry)
    worker.run_queued_batches()
    pair = {"baselineId": approval.pk, "candidateBatchId": new.pk}
    refresh, model.calls[:] = url("compare_refresh", **pair), []
    assert "No verdict" in overview(editor)[1]
    assert "Bring up to today's cases" in text_of(editor.get(url("compare", **pair)))
    assert approver.post(refresh).status_code == 403

    comparison = editor.post(refresh).url
    assert editor.post(refresh).url == comparison
    worker.run_queued_batches()

    assert [("Hurry" in call.prompt) for call in model.calls] == [False, False]
    assert EvaluationBatch.objects.count() == 3
    assert Baseline.objects.get() == approval
    text = text_of(editor.get(comparison))
    assert "1 case regressed: 'broken'" in text
    assert "is not approved yet" in text
    assert "Approve batch" not in text

    back = Form(approver.get(comparison), "note").send()
    renewed = Baseline.objects.latest("pk")
    assert (renewed.name, renewed.batch.parent, renewed.alpha) == ("prod", old, 0.1)
    assert (back.context["pair"].approval, back.context["pair"].candidate) == (renewed, new)
    assert "1 case regressed: 'broken'" in text_of(back)
    assert overview(editor)[0].unseen == [(renewed, back.context["pair"].url)]


def test_after_a_case_was_added_a_rescore_is_not_offered_as_enough(root, scene):
    approval = baselines.approve_baseline(batch=scene.old, name="prod", author=None)
    cases.update_case(case=scene.cases[0], fields={"requiredFacts": ["arrives"]})
    CaseFactory(workflow=scene.workflow, name="added")
    pair = {"baselineId": approval.pk, "candidateBatchId": scene.new.pk}

    page = root.get(url("compare", **pair)).content.decode()
    assert """class="btn primary">Bring up to today's cases""" in page
    assert 'class="btn">Rescore' in page
    rescored = root.post(url("compare_rescore", **pair)).url
    worker.run_queued_batches()
    assert "an update of prod without the newest cases" in text_of(root.get(rescored))


def test_both_sides_are_refreshed_or_neither(root, scene):
    template = PromptVersionFactory(
        workflow=scene.workflow, prompt_mode="TEMPLATE", prompt_text="{{message}}"
    )
    new = BatchFactory(workflow=scene.workflow, prompt_version=template, provider="MANUAL")
    root.post(url("registry_evaluationbatch_cancel", new.pk))
    CaseFactory(workflow=scene.workflow, inputPayload={"other": "field"})
    refresh = url("compare_refresh", baselineBatchId=scene.old.pk, candidateBatchId=new.pk)

    assert "no input for {{message}}" in text_of(root.post(refresh, follow=True))
    assert EvaluationBatch.objects.count() == 3

    pair = root.post(url("compare_refresh", **scene.pair), follow=True).context["pair"]
    assert [(side.parent, side.completed_runs, side.total_runs) for side in pair.sides] == [
        (scene.old, 3, 4),
        (scene.new, 3, 4),
    ]


def test_a_refresh_after_the_model_moved_is_refused_and_says_what_to_do(root, model):
    workflow, model.answer, model.models = WorkflowFactory(), GOOD, {"moving": "old"}
    changed, _ = CaseFactory.create_batch(2, workflow=workflow)
    old, new = BatchFactory.create_batch(2, workflow=workflow, model_name="moving")
    worker.run_queued_batches()
    approval = baselines.approve_baseline(batch=old, name="prod", author=None)
    cases.update_case(case=changed, fields={"inputPayload": {"message": "other"}})
    pair, model.models = {"baselineId": approval.pk, "candidateBatchId": new.pk}, {"moving": "new"}
    assert "Bring up to today's cases" in text_of(root.get(url("compare", **pair)))

    text = text_of(root.post(url("compare_refresh", **pair), follow=True))

    assert "has moved (old -> new)" in text
    assert "Start a new batch" in text
    assert EvaluationBatch.objects.count() == 2
