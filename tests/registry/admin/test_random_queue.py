"""The judge's page, and the queue that draws answers at random and hides the judge's verdict."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from evaluation.planner import RESCORE
from registry.admin.shared.pages import page_of
from registry.models import JudgeRequest, Result
from registry.services import cases, reruns, reviews
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.registry.admin.support import Form, text_of
from tests.registry.cli.test_calibrate import GOOD, SAID, says, speak


def judged_batch(names, **settings):
    workflow = WorkflowFactory()
    for name in names:
        fields = {"inputPayload": {"q": name}, "expectedOutput": None, "checks": says("sorry")}
        CaseFactory(workflow=workflow, name=name, **fields)
    text = {"prompt_text": "{{q}}", "prompt_mode": "TEMPLATE", "output_format": "TEXT"}
    prompt = PromptVersionFactory(workflow=workflow, **text)
    settings |= {"prompt_version": prompt, "model_name": "m", "judge": {"modelName": "judge"}}
    batch = BatchFactory(workflow=workflow, **settings)
    worker.run_queued_batches()
    batch.refresh_from_db()
    return batch


@pytest.fixture
def batch(model):
    model.answer = speak
    return judged_batch(SAID)


def label_all(client, batch):
    page, seen = client.get(page_of(batch.workflow, "label")), []
    while (name := page.context["title"]) in GOOD:
        seen.append(name)
        page = Form(page, "run").send(passed="pass" if GOOD[name] else "fail")
    return page, seen


def test_only_labels_from_the_queue_correct_the_rate(root, batch):
    for run in batch.runs.all():
        reviews.record_result(run=run, author=None, passed=True, score=100)
    page = root.get(page_of(batch.workflow, "agreement"))
    assert "Judged 50% Corrected unknown 95% interval 0% to 100%" in text_of(page)
    assert "The judge agrees with 3 of 6 labels" in text_of(page)

    page, seen = label_all(root, batch)
    assert sorted(seen) == sorted(SAID)
    assert "Judged 50% Corrected 50%" in text_of(page)
    assert "The judge agrees with 4 of 6 labels" in text_of(page)

    reviews.record_result(run=batch.runs.get(revision__name="c"), author=None, passed=True, score=9)
    page = root.get(page_of(batch.workflow, "agreement"))
    assert "Judged 50% Corrected 50%" in text_of(page)
    assert "The judge agrees with 5 of 6 labels" in text_of(page)


def test_the_queues_page_is_the_same_whatever_the_judge_said(root, model):
    def page_when(verdict):
        model.answer = lambda call: "An answer." if call.body["model"] == "m" else verdict
        batch = judged_batch(["a"])
        html = root.get(page_of(batch.workflow, "label")).content.decode()
        return batch.runs.get().status, re.sub(r'value="\w{64}"|\d+', "", html)

    said = ('{"verdict": "yes", "reason": "Kind."}', '{"verdict": "no", "reason": "Rude."}', "Eh?")
    pages = dict(map(page_when, said))
    assert pages.keys() == {"PASSED", "FAILED", "ERROR"}
    assert len(set(pages.values())) == 1
    assert "An answer." in pages["PASSED"]


def test_a_label_needs_a_verdict_and_can_be_amended(root, batch):
    first = root.get(page_of(batch.workflow, "label"))
    assert "Choose Pass or Fail" in text_of(Form(first, "run").send())
    second = Form(first, "run").send(passed="pass")
    again = root.get(second.context["previous"])
    assert again.context["title"] == first.context["title"] != second.context["title"]
    assert Form(again, "run").send(passed="fail").context["title"] == second.context["title"]
    rates = root.get(page_of(batch.workflow, "agreement")).context["found"].rates
    assert [(each.labelled, each.passed) for each in rates.tallies if each.labelled] == [(1, 0)]


def test_renaming_a_case_does_not_trap_the_queue(root, batch):
    name = root.get(page_of(batch.workflow, "label")).context["title"]
    cases.update_case(case=batch.workflow.cases.get(name=name), fields={"name": "renamed"})
    assert len(label_all(root, batch)[1]) == len(SAID)


def test_a_worker_tries_a_new_wording_on_the_labels_and_the_reviews_stand(root, batch, model):
    label_all(root, batch)
    for case in batch.workflow.cases.all():
        cases.update_case(case=case, fields={"checks": says("date")})
    address, before = page_of(batch.workflow, "agreement"), len(model.calls)
    assert "has yet to decide 6 labelled answers" in text_of(root.get(address))

    for _ in range(2):
        assert "Waiting for a worker" in text_of(root.post(address, follow=True))
    assert (len(model.calls), JudgeRequest.objects.count()) == (before, 1)
    worker.run_queued_batches()
    text = text_of(root.get(address))
    assert 'today judge "It says date." 6 100% 0 0 1.00' in text
    assert 'previous judge "It says sorry." 6 66.7% 1 1 0.33' in text

    rescored = reruns.rerun(RESCORE, batch)
    worker.run_queued_batches()
    assert [call.body["model"] for call in model.calls[before:]] == ["judge"] * 6
    shown = rescored.runs.values_list("result__source", "outdated_review")
    assert set(shown) == {("REVIEWER", None)}
    assert "Judged 50% Corrected 50%" in text_of(root.get(address))


def test_a_files_labels_are_counted_and_not_stored(root, batch):
    def send(text):
        file = SimpleUploadedFile("<xss>.csv", f"caseName,passed\n{text}".encode())
        return root.post(page_of(batch.workflow, "agreement"), {"file": file})

    page = send("a,TRUE\nc,FALSE\nd,FALSE")
    assert "The judge agrees with 2 of 3 labels" in text_of(page)
    assert "Corrected 25%" in text_of(page)
    assert "count as drawn at random" in text_of(page)
    refused = send("<xss>,TRUE")
    assert "row 2, column 'caseName': There is no case" in text_of(refused)
    assert b"<xss" not in page.content + refused.content
    assert not Result.objects.filter(source="REVIEWER").exists()


@pytest.mark.parametrize("group", ["viewer", "reviewer", "editor"])
def test_labelling_takes_a_reviewer_and_asking_the_judge_an_editor(login, batch, group):
    client, run = login(group), batch.runs.earliest("pk")
    page, queue = (page_of(batch.workflow, name) for name in ("agreement", "label"))
    text = text_of(client.get(page))
    labelled = client.post(queue, {"run": run.pk, "passed": "pass"}).status_code == 302
    assert labelled == ("Label answers at random" in text) == (group == "reviewer")
    asked = client.post(page).status_code == 302
    assert asked == ("Labels file" in text) == (group == "editor")


def test_a_run_or_a_batch_from_elsewhere_is_not_found(root, batch, scene):
    queue = page_of(batch.workflow, "label")
    for address in (
        page_of(scene.workflow, "label"),
        f"{queue}?runId={scene.regressed.pk}",
        f"{queue}?batchId={scene.new.pk}",
        page_of(scene.workflow, "agreement", batchId=batch.pk),
    ):
        assert root.get(address).status_code == 404
    assert root.post(queue, {"run": scene.regressed.pk, "passed": "pass"}).status_code == 404
    assert "No judged run has been" in text_of(root.get(page_of(scene.workflow, "agreement")))
