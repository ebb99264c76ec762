"""Outputs that a reviewer pastes."""

import json

import pytest

from evaluation.planner import RESCORE
from registry.admin.shared.pages import page_of
from registry.models import Answer, EvaluationBatch
from registry.queries.batch_results import gated_results
from registry.services import baselines, cases, reruns
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.model_server import Status
from tests.registry.admin.support import BAD, GOOD, Form, text_of

TRY = {"try": ""}


def form(page):
    return Form(page, "reviewer_notes")


@pytest.fixture
def pending(scene):
    cases.update_case(
        case=scene.cases[0], fields={"scoringRules": {"criticalForbiddenClaims": ["refund"]}}
    )
    return BatchFactory(workflow=scene.workflow, provider="MANUAL").runs.earliest("pk")


@pytest.fixture
def judged(model):
    """A pending run whose judge wants to read of Monday."""
    model.answer = lambda call: json.dumps({"verdict": "Monday" in call.prompt, "reason": "Read."})
    workflow = WorkflowFactory()
    CaseFactory(workflow=workflow, checks=[{"type": "judge", "criterion": "It names a day."}])
    return BatchFactory(workflow=workflow, provider="MANUAL", judge={"modelName": "j"}).runs.get()


def test_a_result_is_not_saved_for_a_paste_that_changed_after_it_was_scored(root, pending):
    tried = form(root.get(page_of(pending))).send(raw_output=GOOD, **TRY)
    assert form(tried).values["passed"] == "pass"

    stopped = form(tried).send(raw_output=BAD, reviewer_notes="Kept.")
    assert "Nothing was saved" in text_of(stopped)
    assert "Failed Forbidden claim refund critical" in text_of(stopped)
    assert not pending.results.exists()

    form(stopped).send()
    saved = pending.results.get(source="REVIEWER")
    assert (saved.status, saved.answer.raw_output, saved.reviewer_notes) == ("FAILED", BAD, "Kept.")


def test_a_result_for_the_models_output_is_not_saved_for_a_paste_nor_the_reverse(root, scene):
    run = scene.regressed
    assert "Nothing was saved" in text_of(form(root.get(page_of(run))).send(raw_output=GOOD))
    tried = form(root.get(page_of(run))).send(raw_output=GOOD, **TRY)
    assert "Nothing was saved" in text_of(form(tried).send(raw_output=""))
    assert run.results.count() == 1


def test_the_checks_of_a_paste_are_kept_though_it_was_never_tried(root, pending):
    page = form(root.get(page_of(pending))).send(raw_output=BAD, passed="pass", score=90)
    assert "fails a critical check" in text_of(page)
    assert "Failed Forbidden claim refund critical" in text_of(root.get(page_of(pending)))
    pending.refresh_from_db()
    assert (pending.status, pending.checks_result.status) == ("PASSED", "FAILED")
    assert (pending.batch.passed_runs, pending.batch.failed_runs) == (1, 0)


def test_a_paste_does_not_hide_the_models_answer_from_the_gate(root, scene):
    tried = form(root.get(page_of(scene.regressed))).send(raw_output=GOOD, **TRY)
    assert "Passed Required fact monday" in text_of(form(tried).send())
    assert gated_results(scene.new).totals.passed_runs == 2


def test_a_second_paste_corrects_the_first_until_the_batch_is_approved(root, judged):
    def passed_by_the_gate_after(output):
        form(form(root.get(page_of(judged))).send(raw_output=output, **TRY)).send()
        return gated_results(EvaluationBatch.objects.get()).totals.passed_runs

    assert passed_by_the_gate_after(BAD) == 0
    assert passed_by_the_gate_after(GOOD) == 1
    baselines.approve_baseline(batch=EvaluationBatch.objects.get(), name="live", author=None)
    assert passed_by_the_gate_after(BAD) == 1


def test_the_judge_is_asked_about_a_paste_once(root, judged, model):
    tried = form(root.get(page_of(judged))).send(raw_output=GOOD, **TRY)
    assert "The judge: Read." in text_of(tried)
    assert "The judge: Read." in text_of(form(tried).send())
    assert reruns.rerun(RESCORE, EvaluationBatch.objects.get()).status == "COMPLETED"
    assert len(model.calls) == 1


def test_a_paste_counts_in_the_judges_agreement_before_its_batch_is_complete(root, judged):
    CaseFactory(workflow=judged.workflow)
    batch = BatchFactory(workflow=judged.workflow, provider="MANUAL", judge={"modelName": "k"})
    form(root.get(page_of(batch.runs.earliest("pk")))).send(raw_output=GOOD, passed="fail", score=0)
    text = text_of(root.get(page_of(judged.workflow, "agreement")))
    assert "The judge agrees with 0 of 1 label" in text


def test_a_paste_and_the_answer_that_it_replaces_both_count_in_the_agreement(root, judged, model):
    verdict = model.answer
    model.answer = lambda call: verdict(call) if call.body["model"] == "j" else GOOD
    batch = BatchFactory(workflow=judged.workflow, judge={"modelName": "j"})
    worker.run_queued_batches()
    address = page_of(batch.runs.get())
    form(root.get(address)).send()
    other = GOOD.replace("Monday", "time")
    form(form(root.get(address)).send(raw_output=other, **TRY)).send()
    assert "agrees with 2 of 2" in text_of(root.get(page_of(judged.workflow, "agreement")))


def test_the_judge_is_asked_again_about_a_changed_paste(root, judged):
    tried = form(root.get(page_of(judged))).send(raw_output=GOOD, **TRY)
    changed = form(tried).send(raw_output=GOOD.replace("Monday", "time"), **TRY)
    assert form(changed).values["passed"] == "fail"


def test_a_paste_can_be_reviewed_while_the_judge_is_down(root, judged, model):
    model.answer = Status(400)
    tried = form(root.get(page_of(judged))).send(raw_output=GOOD, **TRY)
    assert "Undecided Judge" in text_of(tried)
    assert "passed" not in form(tried).values
    form(tried).send(passed="pass", score=80)
    assert EvaluationBatch.objects.get().status == "COMPLETED"


def test_a_blank_answer_can_be_recorded(root, pending):
    opened = form(root.get(page_of(pending)))
    assert "untick" in text_of(opened.send(blank="on", raw_output=GOOD, passed="fail", score=0))
    assert "The output is blank" in text_of(opened.send(blank="on", passed="fail", score=0))
    pending.refresh_from_db()
    assert (pending.status, pending.answer.raw_output) == ("FAILED", "")


@pytest.mark.parametrize("stray", ["\r\n", "  ", f"{BAD}\r\n"])
def test_a_stray_newline_replaces_nothing(root, scene, stray):
    answers = Answer.objects.count()
    form(root.get(page_of(scene.regressed))).send(raw_output=stray)
    assert scene.regressed.results.get(source="REVIEWER").answer.raw_output == BAD
    assert Answer.objects.count() == answers


def test_a_pending_run_shows_what_to_send(root, scene):
    prompt = PromptVersionFactory(
        workflow=scene.workflow,
        prompt_mode="TEMPLATE",
        prompt_text="Reply to {{message}}.",
        system_prompt="Be kind about {{message}}.",
    )
    run = BatchFactory(workflow=scene.workflow, provider="MANUAL", prompt_version=prompt).runs
    text = text_of(root.get(page_of(run.earliest("pk"))))
    assert "System prompt Copy Be kind about steady. Prompt Copy Reply to steady." in text
