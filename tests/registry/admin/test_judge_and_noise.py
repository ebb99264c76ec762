"""The gates and their statistics, templates, more checks, usage and the judge, in the admin."""

import json

from django.db import connection
from django.test.utils import CaptureQueriesContext

from registry.admin.shared.pages import page_of, url
from registry.services import reviews
from registry.services.queue import worker
from tests.factories import BatchFactory, CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.registry.admin.support import BAD, GOOD, Form, answered, text_of

POLITE = {"type": "judge", "criterion": "It is polite."}


def test_the_comparison_offers_both_gates_and_plots_the_interval(root):
    workflow = WorkflowFactory()
    CaseFactory.create_batch(8, workflow=workflow)
    old = answered(workflow, [GOOD] * 40, repeats=5)
    new = answered(workflow, [BAD] + [GOOD] * 39, repeats=5)

    significant = root.get(url("compare", baselineBatchId=old.pk, candidateBatchId=new.pk))
    strict = root.get(dict(significant.context["gates"])["strict"])

    assert "At least one case got worse" in text_of(strict)
    assert "Nothing got worse beyond chance" in text_of(significant)
    assert "1 case flaky" in text_of(significant)
    marks = significant.context["interval"]
    assert marks["mean"].label == "-2.50"
    assert marks["low"].x < marks["mean"].x < marks["high"].x == 50
    assert "gate=strict" in strict.context["pair"].query
    assert root.get(strict.context["pair"].url + "&alpha=2").status_code == 404


def test_a_template_and_checks_are_written_in_forms(root, scene):
    add = url("registry_promptversion_add", workflowId=scene.workflow.pk)
    form = Form(root.get(add), "prompt_mode")
    typed = {"version": "own", "prompt_mode": "TEMPLATE", "output_format": "TEXT"}
    assert form.send(**typed, prompt_text="{{a..b}}").context["form"].errors.keys() == {
        "prompt_text"
    }
    form.send(**typed, prompt_text="{{message}}", system_prompt="Be kind.")
    Form(root.get(add), "prompt_mode").send(version="next")
    assert scene.workflow.prompt_versions.get(version="next").as_fields() == {
        "version": "next",
        "promptText": "{{message}}",
        "promptMode": "TEMPLATE",
        "systemPrompt": "Be kind.",
        "outputFormat": "TEXT",
    }

    case = scene.cases[0]
    form = Form(Form(root.get(page_of(case, "edit")), "name").send(switch="checks"), "checks")
    assert "Line 1" in text_of(form.send(checks="{type: regex"))
    assert "maxLength" in form.send(checks="{type: maxLenght}").context["form"].errors["checks"][0]
    form.send(checks=f"{{type: maxLength, value: 240}}\r\n\r\n{json.dumps(POLITE)}")
    case.refresh_from_db()
    assert case.current.content["checks"] == [{"type": "maxLength", "value": 240}, POLITE]
    Form(root.get(page_of(case, "edit")), "name").send()
    assert case.revisions.count() == 2


def test_agreement_counts_what_the_judge_alone_decided(root, model):
    workflow = WorkflowFactory()
    for name in ("kind 1", "kind 2", "kind 3", "rude 1", "rude 2"):
        CaseFactory(workflow=workflow, name=name, checks=[POLITE])
    CaseFactory(workflow=workflow, name="kind but wrong", checks=[POLITE], requiredFacts=["absent"])
    model.answer = lambda call: (
        json.dumps({"verdict": "kind" in call.prompt, "reason": "<xss>because"})
        if call.body["model"] == "small-judge"
        else GOOD
    )
    pricing = {"inputPerMillion": 10_000, "outputPerMillion": 0}
    batch = BatchFactory(workflow=workflow, judge={"modelName": "small-judge"}, pricing=pricing)
    worker.run_queued_batches()
    address = page_of(workflow, "agreement")
    assert address in root.get(page_of(workflow)).content.decode()
    assert "No judged run has been reviewed" in text_of(root.get(address))
    assert "Cost 0.660" in text_of(root.get(page_of(batch)))
    assert "The judge: <xss>because" in text_of(root.get(page_of(batch.runs.earliest("pk"))))

    queries = []
    for run in batch.runs.order_by("pk"):
        passed = run.revision.name in ("kind 1", "kind 2")
        review = {"passed": passed, "score": 0, "reviewer_notes": "Too curt."}
        reviews.record_result(run=run, author=root.user, **review)
        with CaptureQueriesContext(connection) as made:
            page = root.get(address)
        queries.append(len(made))

    # They agree on 4 of 5, and chance would on 12 of 25: (20 - 12) / (25 - 12).
    assert 'small-judge "It is polite." 5 80% 1 0 0.62' in text_of(page)
    assert [each.case_name for each in page.context["found"].disagreements] == ["kind 3"]
    assert "Failed root Too curt." in text_of(page)
    assert "<xss" not in page.content.decode()
    assert len(set(queries[2:])) == 1


def test_a_check_that_the_judge_could_not_decide_is_not_shown_as_failed(root, model):
    workflow = WorkflowFactory()
    CaseFactory(workflow=workflow, checks=[POLITE], requiredFacts=["absent"])
    model.answer = lambda call: "Hm." if call.body["model"] == "small-judge" else GOOD
    batch = BatchFactory(workflow=workflow, judge={"modelName": "small-judge"})
    worker.run_queued_batches()
    text = text_of(root.get(page_of(batch.runs.get())))
    assert "Undecided Judge" in text
    assert "Failed Required fact absent" in text
    assert "1 Undecided: judge" in text_of(root.get(page_of(batch)))


def test_a_review_keeps_the_prose_around_a_fenced_block(root):
    workflow = WorkflowFactory()
    CaseFactory(workflow=workflow, expectedOutput=None, forbiddenClaims=["refund"])
    prompt = PromptVersionFactory(workflow=workflow, output_format="TEXT")
    prose = 'We promise a refund.\n```json\n{"a": 1}\n```'
    run = answered(workflow, [prose], prompt_version=prompt).runs.get()
    page = Form(root.get(page_of(run)), "reviewer_notes").send()
    assert run.results.get(source="REVIEWER").parsed_output is None
    assert 'title="Forbidden claim">refund</mark>' in page.content.decode()
