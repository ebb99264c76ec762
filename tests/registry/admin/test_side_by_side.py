from evaluation.experiments.spending import Billing
from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch
from registry.services import reviews
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory, WorkflowFactory
from tests.model_server import Status
from tests.pairwise_judge import JUDGE, PAIRWISE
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
        "case0 Passed 100 Cost 0.0110 Failed 0 Cost 0.0110 0% Failed 0 Cost 0.0110 0% Error",
        "has the prices of batch",
    ):
        assert row in text_of(page)
    assert page_of(batches[2].runs.get(revision__name="case1")) in page.content.decode()
    assert len(side_by_side(root, *batches, cases="all").context["page"]) == 10
    for address in (url("registry_evaluationbatch_changelist"), page_of(workflow)):
        assert " ms 0.110" in text_of(root.get(address))


def test_pairwise_batches_with_no_checks_are_only_answered_and_are_not_ranked(root, model):
    workflow = CaseFactory(name="bare", expectedOutput=None).workflow
    model.answer = GOOD
    batches = BatchFactory.create_batch(2, workflow=workflow, judge=JUDGE, pairwise=PAIRWISE)
    worker.run_queued_batches()
    text = text_of(side_by_side(root, *batches))
    assert text.count("Not ranked It has no check in any case.") == 2
    assert "bare Answered Answered" in text

    reviews.record_result(run=batches[1].runs.get(), author=None, passed=True, score=80)
    assert "bare Answered Passed 80" in text_of(side_by_side(root, *batches))


def test_each_case_has_its_cost_and_the_change_whatever_the_repeats(root, scene, model):
    model.answer = lambda call: (
        Status(400) if call.body["model"] == "down" and "mended" in call.prompt else GOOD
    )

    def batch(name, price, **more):
        pricing = price and {"inputPerMillion": price, "outputPerMillion": 0}
        return BatchFactory(workflow=scene.workflow, model_name=name, pricing=pricing, **more)

    batches = [batch("small", 1000), batch("large", 3000, repeats=3), batch("local", None)]
    batches.append(batch("down", 500))
    worker.run_queued_batches()

    text = text_of(side_by_side(root, *batches, cases="all"))
    cells = "Passed 100 Cost 0.0110 3/3 passed 100 Cost 0.0330 +200% Passed 100 Cost unknown"
    assert f"steady {cells} Passed 100 Cost 0.00550 \N{MINUS SIGN}50%" in text
    assert f"mended {cells} Error Cost unknown" in text
    assert "Cost 0.0330 0.297 — 0.0110" in text
    assert f"from batch {batches[0].pk} 0.0110 0.0330 +200% unknown 0.00550 The cost of" in text
    assert "No price is known for" in text
    assert "Cost" not in text_of(side_by_side(root, scene.old, scene.new))


def test_a_corrected_price_is_no_change_in_cost(root, scene, model):
    batches = [
        BatchFactory(workflow=scene.workflow, pricing={"inputPerMillion": p, "outputPerMillion": 0})
        for p in (1000, 2000)
    ]
    worker.run_queued_batches()
    text = text_of(side_by_side(root, *batches))
    assert "Cost 0.0660 0.0660" in text
    assert text.count("0.0220 0%") == 4


def test_a_batch_with_no_pricing_takes_the_newest_that_its_model_has(root, scene, model):
    prices = [{"inputPerMillion": p, "outputPerMillion": 0} for p in (1000, 2000)]
    batches = [BatchFactory(workflow=scene.workflow, pricing=each) for each in (*prices, None)]
    worker.run_queued_batches()
    text = text_of(side_by_side(root, *batches))
    assert "Cost 0.0660 0.0660 0.0660" in text
    assert "unknown" not in text
    assert text_of(side_by_side(root, batches[0], batches[2])).count("Cost 0.0110 0%") == 3


def test_another_page_reads_the_spending_of_its_own_cases_alone(root, model, monkeypatch):
    workflow = WorkflowFactory()
    CaseFactory.create_batch(52, workflow=workflow)
    batch = BatchFactory(workflow=workflow, pricing={"inputPerMillion": 1, "outputPerMillion": 0})
    worker.run_queued_batches()
    side_by_side(root, batch)
    read, spends = [], Billing.spends
    monkeypatch.setattr(Billing, "spends", lambda *given: read.append(1) or spends(*given))
    assert text_of(side_by_side(root, batch, page=2)).count("0.0000110") == 3
    assert len(read) == 2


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
