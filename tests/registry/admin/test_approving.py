"""Which baseline an approval offers to replace."""

import pytest

from evaluation.planner import RESCORE
from registry.admin.approvals import approval_options
from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch, Snapshot
from registry.services import baselines
from registry.services.reruns import rerun
from tests.factories import BatchFactory
from tests.registry.admin.support import BAD, GOOD, Form, answered, text_of


@pytest.fixture
def staging(scene):
    """It is not the newest baseline, and has a gate of its own."""
    own = {"name": "staging", "gate": "significant", "alpha": 0.01}
    approval = baselines.approve_baseline(batch=scene.old, author=None, **own)
    other = answered(scene.workflow, [GOOD] * 3)
    baselines.approve_baseline(batch=other, name="production", author=None)
    return approval


def suggestion(page):
    values = Form(page, "alpha").values
    return values["name"], values["gate"], values["alpha"]


def test_a_comparison_suggests_the_baseline_on_its_other_side(root, scene, staging):
    rescored = rerun(RESCORE, scene.old)
    sides = [
        {"baselineId": staging.pk},
        *({"baselineBatchId": b.pk} for b in (scene.old, rescored)),
    ]
    for side in sides:
        page = root.get(url("compare", candidateBatchId=scene.new.pk, **side))
        values = Form(page, "alpha").values
        assert (values["name"], values["gate"]) == ("staging", "significant"), side


def test_a_replaced_approval_suggests_the_gate_that_its_name_has_now(root, scene, staging):
    baselines.approve_baseline(batch=scene.old, name="staging", gate="strict", author=None)
    page = root.get(url("compare", candidateBatchId=scene.new.pk, baselineId=staging.pk))
    assert suggestion(page)[:2] == ("staging", "strict")


def test_a_replaced_approval_leads_to_the_one_that_has_its_name_now(root, scene, staging):
    address = url("compare", candidateBatchId=scene.new.pk, baselineId=staging.pk)
    renewed = baselines.approve_baseline(batch=scene.old, name="staging", author=None)
    baselines.approve_baseline(batch=scene.old, name="newer", author=None)
    assert root.get(address).context["todays"].approval == renewed

    baselines.approve_baseline(batch=scene.new, name="staging", author=None)
    assert f"Batch {scene.new.pk} is now the baseline staging." in text_of(root.get(address))


def test_a_batch_suggests_the_baseline_that_it_renews_or_was_held_to(root, scene, staging):
    pairwise = {"pairwise": {"criterion": "It helps."}, "judge": {"modelName": "judge"}}
    held = BatchFactory(workflow=scene.workflow, **pairwise)
    EvaluationBatch.objects.filter(pk=held.pk).update(baseline=staging)
    for batch in (scene.old, rerun(RESCORE, scene.old), held):
        page = root.get(page_of(batch, "approve"))
        assert suggestion(page) == ("staging", "significant", "0.01"), batch
    assert f"staging is batch {scene.old.pk}, under the significant gate" in text_of(page)


def test_the_approver_hears_of_a_regression_and_of_a_gate_that_changes(root, scene, staging):
    page = root.get(page_of(answered(scene.workflow, [GOOD, BAD, GOOD]), "approve"))
    assert "This batch regressed against production" in text_of(page)
    assert "against staging" not in text_of(page)
    assert suggestion(page)[0] == "production"
    done = Form(page, "alpha").send(name="staging")
    assert "Its gate is now strict, where it was significant." in text_of(done)


def test_a_pushed_run_suggests_the_name_of_the_baseline_that_came_with_it(scene, staging):
    scene.new.snapshot = Snapshot(header={"name": "nightly"})
    assert approval_options(scene.new)["initial"]["name"] == "nightly"
