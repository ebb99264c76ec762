"""Correcting a case from a run, and what becomes of its results and reviews."""

import json

import pytest

from evaluation.planner import RESCORE
from registry.admin.shared.pages import page_of, url
from registry.services import baselines, cases, reruns, reviews, runs
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory, WorkflowFactory
from tests.model_server import Status
from tests.registry.admin.support import BAD, GOOD, Form, answered, text_of

LOOSE = {"expectedOutput": None, "requiredFacts": ["promise"], "forbiddenClaims": []}
POLITE = {"type": "judge", "criterion": "It is polite."}


def overturn(run, user, passed=True):
    notes = "Fine by me."
    reviews.record_result(run=run, author=user, passed=passed, score=90, reviewer_notes=notes)


def rescore(browser, run, **query):
    return browser.post(page_of(run, "rescore", **query), follow=True)


@pytest.fixture
def single(scene, model):
    model.answer = BAD
    run = runs.create_run(
        workflow=scene.workflow,
        evaluation_case=scene.cases[2],
        prompt_version=scene.v1,
        model_name="test-model",
    )
    runs.execute_run(run=run)
    return run


def test_a_batch_is_rescored_from_its_run_which_then_shows_both_results(root, scene):
    run = scene.regressed
    assert "Rescore" not in text_of(root.get(page_of(run)))
    cases.update_case(case=scene.cases[2], fields=LOOSE)
    assert f"Rescore batch {scene.new.pk}" in text_of(root.get(page_of(run)))

    page = rescore(root, run, queue="failures", batchId=scene.new.pk)
    new = page.context["run"]
    assert (new.answer_id, new.batch.parent) == (run.answer_id, scene.new)
    assert page.context["queue"].parameters["batchId"] == new.batch_id
    assert "History ✓ Passed 100.00 The checks" in text_of(page)
    assert "Failed 0.00 outdated The checks" in text_of(page)
    assert f"under today's case, in run {new.pk}" in text_of(root.get(page_of(run)))


@pytest.mark.parametrize("approved", [False, True])
def test_a_rescore_from_the_regressions_queue_goes_on_in_the_new_batch(root, scene, approved):
    batch = answered(scene.workflow, [BAD] * 3)
    query = {"queue": "regressions", "candidateBatchId": batch.pk}
    if approved:
        query["baselineId"] = baselines.approve_baseline(batch=scene.old, name="a", author=None).pk
    else:
        query["baselineBatchId"] = scene.old.pk
    cases.update_case(case=scene.cases[0], fields={"forbiddenClaims": []})

    for _ in range(2):  # the second time is a colleague's, who was still in the old batch
        page = rescore(root, batch.runs.earliest("pk"), **query)
        new = batch.children.get()
        assert page.context["run"].batch == new
        assert "Regressions: 2 left" in text_of(page)
        assert root.get(page.context["next"]).context["run"].batch == new


def test_a_pushed_runs_regressions_go_on_against_the_baseline_that_came_with_it(root, team):
    batch = team.push("ab")
    run = batch.runs.get(revision__name="a")
    cases.update_case(case=run.evaluation_case, fields={"forbiddenClaims": ["lawsuit"]})
    query = {"queue": "regressions", "snapshot": batch.snapshot_id, "candidateBatchId": batch.pk}
    page = rescore(root, run, **query)
    following = root.get(page.context["next"]).context["run"]
    assert (following.batch, following.revision.name) == (batch.children.get(), "b")
    comparison = root.get(page.context["queue"].origin)
    assert "Make the same changes to the suite there" in text_of(comparison)


def test_pressing_rescore_twice_makes_one_batch(root, scene):
    cases.update_case(case=scene.cases[2], fields=LOOSE)
    first, second = (rescore(root, scene.regressed).context["run"] for _ in range(2))
    assert first == second
    assert scene.new.children.count() == 1


def test_a_single_run_is_rescored_without_asking_the_model(root, scene, single, model):
    overturn(single, root.user, passed=False)
    cases.update_case(case=scene.cases[2], fields=LOOSE)
    assert "Rescore this run" in text_of(root.get(page_of(single)))

    text = text_of(rescore(root, single))
    assert "History ✓ Passed 100.00 The checks" in text
    assert "Failed 0.00 outdated The checks" in text
    assert "The review by root is outdated" in text
    assert len(model.calls) == 1
    assert "today's case already" in text_of(rescore(root, single))


def test_an_answer_to_another_input_needs_a_new_run(root, scene, single):
    cases.update_case(case=scene.cases[2], fields={"inputPayload": {"message": "Other."}})
    for run in (single, scene.regressed):
        text = text_of(root.get(page_of(run)))
        assert "needs a new run" in text
        assert "Rescore" not in text
    rescore(root, single)
    assert single.results.count() == 1


def test_only_an_editor_may_rescore(login, scene):
    cases.update_case(case=scene.cases[2], fields=LOOSE)
    reviewer = login("reviewer")
    assert "Rescore" not in text_of(reviewer.get(page_of(scene.regressed)))
    assert rescore(reviewer, scene.regressed).status_code == 403


def test_the_batchs_rescore_button_keeps_reviews_and_lists_those_that_are_outdated(root, scene):
    steady = scene.new.runs.earliest("pk")
    overturn(scene.regressed, root.user)
    overturn(steady, root.user, passed=False)
    cases.update_case(case=scene.cases[0], fields=LOOSE)
    text = text_of(root.post(page_of(scene.new, "rescore"), follow=True))
    assert "reviewed by root Fine by me." in text
    assert "1 review is outdated" in text

    child = scene.new.children.get()
    page = root.get(url("review", queue="outdated", batchId=child.pk), follow=True)
    assert "It failed this answer: Fine by me." in text_of(page)
    assert "outdated" not in text_of(Form(page, "reviewer_notes").send())


@pytest.mark.parametrize("button", ["retry", "compare_retry", "compare_rescore", "compare_refresh"])
def test_every_other_button_that_makes_a_new_batch_keeps_reviews(root, scene, model, button):
    model.answer = lambda call: Status(400) if "mended" in call.prompt else BAD
    batch = BatchFactory(workflow=scene.workflow)
    worker.run_queued_batches()
    overturn(batch.runs.get(revision__name="broken"), root.user)
    cases.update_case(case=scene.cases[0], fields=LOOSE)

    pair = scene.pair | {"candidateBatchId": batch.pk}
    root.post(page_of(batch, button) if button == "retry" else url(button, **pair))
    worker.run_queued_batches()

    child = batch.children.get()
    assert child.runs.get(revision__name="broken").status == "PASSED"
    assert "reviewed by root Fine by me." in text_of(root.get(page_of(child)))


def test_a_failure_that_only_an_outdated_review_saw_stays_on_the_overview(root, scene, single):
    for run in (scene.regressed, single):
        overturn(run, root.user, passed=False)
    cases.update_case(case=scene.cases[2], fields=LOOSE)
    for run in (scene.regressed, single):
        rescore(root, run)
    assert "To review 2 outdated reviews" in text_of(root.get(url("index")))

    page = root.get(url("review", queue="outdated", workflowId=scene.workflow.pk), follow=True)
    for _ in range(2):
        assert "It failed this answer: Fine by me." in text_of(page)
        page = Form(page, "reviewer_notes").send()
    assert "To review Nothing" in text_of(root.get(url("index")))


def test_agreement_counts_an_answer_once_for_each_judge(root, model):
    yes = json.dumps({"verdict": True, "reason": "It is."})
    model.answer = lambda call: yes if call.body["model"] == "judge" else GOOD
    workflow = WorkflowFactory()
    CaseFactory.create_batch(2, workflow=workflow, checks=[POLITE])
    batch = BatchFactory(workflow=workflow, judge={"modelName": "judge"})
    worker.run_queued_batches()
    batch.refresh_from_db()
    for run, passed in zip(batch.runs.all(), (True, False), strict=True):
        overturn(run, root.user, passed)

    def agreement(judge):
        reruns.rerun(RESCORE, batch, judge=judge)
        worker.run_queued_batches()
        page = root.get(page_of(workflow, "agreement"))
        return [(each.judge, each.labelled) for each, *_ in page.context["wordings"]]

    assert agreement(None) == [("judge", 2)]
    judges = agreement({"modelName": "judge", "temperature": 0.7})
    assert judges == [("judge (temperature 0.7)", 2), ("judge", 2)]
