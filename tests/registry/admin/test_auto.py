"""`repeats: auto` from the start form to the approval."""

from registry.admin.shared.links import page_of, url
from registry.models import EvaluationBatch
from registry.services import baselines
from registry.services.queue import worker
from tests.registry.admin.support import BAD, GOOD, Form, answered, text_of


def test_a_batch_is_started_compared_and_topped_up(root, scene, model):
    approved = answered(scene.workflow, [GOOD] * 15, repeats=5)
    baselines.approve_baseline(batch=approved, name="prod", author=None)
    model.answer = lambda call: BAD if "broken" in call.prompt else GOOD
    start = url("registry_evaluationbatch_add", workflowId=scene.workflow.pk)
    Form(root.get(start), "repeats").send(provider="OLLAMA", model_name="m", repeats="Auto")
    worker.run_queued_batches()
    batch = EvaluationBatch.objects.latest("pk")

    page = text_of(root.get(page_of(batch)))
    assert "the verdict against prod is in doubt" in page
    assert "Approve as baseline" not in page
    compared = text_of(root.get(url("compare", candidateBatchId=batch.pk), follow=True))
    assert "never failed in the baseline and now failed 5 times in a row" in compared
    assert "7 calls, 8 fewer than 5 runs a case." in compared
    assert Form(root.get(start), "repeats").values["repeats"] == "auto"

    for _ in range(2):
        root.post(page_of(batch, "top_up"))
    worker.run_queued_batches()
    assert "Approve as baseline" in text_of(root.get(page_of(batch.children.get())))
    assert len(model.calls) == 15
