"""Rescoring from the comparison page and from a batch's page."""

import json

import pytest

from evaluation.planner import RESCORE
from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch, Result
from registry.services import baselines, cases, reruns
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory, WorkflowFactory
from tests.registry.admin.support import GOOD, Form, overview, text_of

POLITE = {"type": "judge", "criterion": "It is polite."}


@pytest.fixture
def judge(model):
    yes = json.dumps({"verdict": True, "reason": "It is."})
    model.answer = lambda call: yes if "judge" in call.body["model"] else GOOD


def test_sides_with_different_judges_are_rescored_under_the_candidates(root, judge):
    workflow = WorkflowFactory()
    CaseFactory(workflow=workflow, checks=[POLITE])
    old, new = (BatchFactory(workflow=workflow, judge={"modelName": f"judge-{n}"}) for n in "ab")
    worker.run_queued_batches()
    pair = {"baselineBatchId": old.pk, "candidateBatchId": new.pk}
    text = text_of(root.get(url("compare", **pair)))
    assert "different judges" in text
    assert f"Rescore batch {old.pk} Change" in text

    waiting = root.post(url("compare_rescore", **pair), follow=True)
    child = old.children.get()
    assert child.judge == new.judge
    assert f"is being rescored as batch {child.pk}" in text_of(waiting)
    assert f'data-poll="{page_of(child, "progress")}"' in waiting.content.decode()
    assert "No verdict" in text_of(waiting)

    worker.run_queued_batches()
    done = root.get(waiting.redirect_chain[-1][0])
    assert "Holds" in text_of(done)
    assert b"data-poll" not in done.content


def test_a_corrected_case_is_offered_for_rescoring_though_the_sides_are_alike(root, scene):
    assert "Rescore" not in text_of(root.get(scene.comparison))
    loose = {"expectedOutput": None, "requiredFacts": ["status"], "forbiddenClaims": []}
    cases.update_case(case=scene.cases[2], fields=loose)
    text = text_of(root.get(scene.comparison))
    assert "1 case regressed" in text
    assert f"Rescore batch {scene.old.pk} and batch {scene.new.pk}" in text
    assert "1 case regressed" not in text_of(
        root.post(url("compare_rescore", **scene.pair), follow=True)
    )


def test_an_older_ruleset_is_not_called_a_change_of_the_checks(root, scene):
    EvaluationBatch.objects.update(ruleset_version="2")
    Result.objects.update(ruleset_version="2")
    assert "The scoring rules have changed since" in text_of(root.get(scene.comparison))
    cases.update_case(case=scene.cases[0], fields={"requiredFacts": ["arrives"]})
    assert "The checks have changed since" in text_of(root.get(scene.comparison))


def test_a_batch_that_now_needs_a_judge_asks_for_one(root, scene, judge):
    cases.update_case(case=scene.cases[0], fields={"checks": [POLITE]})
    asked = root.post(page_of(scene.new, "rescore"), follow=True)
    assert "Name a judge" in text_of(asked)
    Form(asked, "judge-model_name").send(**{"judge-model_name": "judge-a"})
    assert EvaluationBatch.objects.get(parent=scene.new).judge == {"modelName": "judge-a"}


def test_the_gate_outlives_the_picker_and_a_rescore(root, scene):
    gate = {"gate": "significant", "alpha": 0.1}
    address = url("compare", **scene.pair, **gate)
    picker = Form(root.get(address), "against")
    assert root.get(picker.address, picker.values).url == address
    assert root.get(url("compare", candidateBatchId=scene.new.pk, **gate)).url == address
    cases.update_case(case=scene.cases[0], fields={"requiredFacts": ["arrives"]})
    rescored = root.post(url("compare_rescore", **scene.pair, **gate)).url
    assert rescored != address
    assert rescored.endswith("&gate=significant&alpha=0.1")


@pytest.mark.parametrize("approved", [False, True])
@pytest.mark.parametrize("side", ["old", "new"])
def test_rescoring_either_side_does_not_hide_a_regression(root, scene, side, approved):
    if approved:
        baselines.approve_baseline(batch=scene.old, name="production", author=None)
    rescored = reruns.rerun(RESCORE, reruns.rerun(RESCORE, getattr(scene, side)))
    candidate = rescored if side == "new" else scene.new

    main, text = overview(root)
    assert main.batch == candidate
    assert "Holds" not in text
    summary = root.get(url("index")).context["summaries"][0]
    assert len(summary.plot["dots"]) == 2
    queue = root.get(url("review", queue="failures", workflowId=scene.workflow.pk), follow=True)
    assert queue.context["run"] == candidate.runs.get(status="FAILED")
    compared = root.get(url("compare", candidateBatchId=candidate.pk), follow=True)
    assert "Regressed" in text_of(compared)
