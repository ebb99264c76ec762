from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory, WorkflowFactory
from tests.model_server import Status
from tests.registry.admin.support import BAD, GOOD, Scene, answered, text_of


def side_by_side(client, *batches, **query):
    return client.get(url("side_by_side", batchId=[batch.pk for batch in batches], **query))


def test_models_are_ranked_with_their_metrics_cost_and_a_grid_of_cases(root, model):
    workflow, broken = WorkflowFactory(), {"large": 0, "medium": 1, "small": 9}
    for number in range(10):
        CaseFactory(workflow=workflow, name=f"case{number}", tags=["first"] * (number < 2))

    def answer(call):
        if (name := call.body["model"]) == "down":
            return Status(400) if "case0" in call.prompt else GOOD
        return BAD if any(f"case{n}" in call.prompt for n in range(broken[name])) else GOOD

    model.answer = answer
    pricing = {"inputPerMillion": 1000, "outputPerMillion": 0}
    batches = [
        BatchFactory(workflow=workflow, model_name=name, pricing=pricing)
        for name in (*broken, "down")
    ]
    worker.run_queued_batches()

    page = side_by_side(root, *batches)
    for row in (
        "Model large medium small down",
        "✓ Best ≈ Within chance ↓ Worse ? Not ranked It holds 1 errored run",
        "100% 72.2% to 100% 90% 59.6% to 98.2% 10% 1.8% to 40.4%",
        "Score 100.00 90.00 10.00 1 errored, retry",
        "Tag first 100% 50% 0% 100%",
        "Latency p50",
        "Cost 0.110 0.110 0.110 0.0990",
        "That differ 9 All 10",
        "case0 Passed 100 Failed 0 Failed 0 Error case1",
    ):
        assert row in text_of(page)
    assert page_of(batches[2].runs.get(revision__name="case1")) in page.content.decode()
    assert len(side_by_side(root, *batches, cases="all").context["page"]) == 10
    for address in (url("registry_evaluationbatch_changelist"), page_of(workflow)):
        assert " ms 0.110" in text_of(root.get(address))


def test_batches_of_other_cases_rules_or_workflows_are_not_compared(root, scene):
    older = answered(scene.workflow, [GOOD] * 3)
    EvaluationBatch.objects.filter(pk=older.pk).update(ruleset_version="1")
    CaseFactory(workflow=scene.workflow)
    for other in (older, answered(scene.workflow, [GOOD] * 4)):
        page = side_by_side(root, scene.old, scene.new, other)
        assert "cannot be compared" in text_of(page)
        assert "Pass rate" not in text_of(page)
        assert "Pass rate" in text_of(root.get(page.context["groups"][0][-1]))
    assert side_by_side(root, scene.old, Scene().old).status_code == 404
    assert root.get(url("side_by_side", batchId="x")).status_code == 404
    assert "Choose the batches" in text_of(side_by_side(root, workflowId=scene.workflow.pk))
