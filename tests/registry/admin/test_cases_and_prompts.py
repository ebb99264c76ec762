import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from evaluation.casefiles import FORMATS
from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationCase, PromptVersion
from tests.factories import CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.registry.admin.support import Form, text_of

AWKWARD = {
    "inputPayload": {"z": "two\nlines", "a": 1.0, "é": [True, None]},
    "expectedOutput": {"status": "OK", " padded ": 1},
    "requiredFacts": ["across\nlines", " spaced "],
    "scoringRules": {"matchMode": "WORD_START", "criticalExpectedFields": [" padded "]},
    "checks": [{"type": "contains", "value": "OK"}],
}


def case_form(client, case):
    return Form(client.get(page_of(case, "edit")), "name")


def content_of(case):
    return EvaluationCase.objects.get(pk=case.pk).current.content


def test_a_case_is_written_without_json_for_its_lists_and_rules(root):
    workflow = WorkflowFactory()
    Form(root.get(url("registry_evaluationcase_add")), "name").send(
        name="late",
        input_payload='{"b": 1, "a": 2}',
        expected_output='{"status": "LATE"}',
        critical_expected_fields="status",
        required_facts="sorry\r\n\r\n Monday \r\n",
        critical_forbidden_claims="refund",
        strict_json="on",
    )
    case = workflow.cases.get()
    assert (case.enabled, case.task_type) == (True, "general")
    assert json.dumps(case.current.content) == json.dumps(
        {
            "inputPayload": {"b": 1, "a": 2},
            "expectedOutput": {"status": "LATE"},
            "requiredFacts": ["sorry", "Monday"],
            "scoringRules": {
                "criticalExpectedFields": ["status"],
                "criticalForbiddenClaims": ["refund"],
                "strictJson": True,
            },
        }
    )


def test_what_is_not_edited_stays_exactly_as_it_was(root):
    case = CaseFactory(**AWKWARD)
    assert "Nothing was changed" in text_of(case_form(root, case).send())
    assert case.revisions.count() == 1

    form = case_form(root, case)
    form.send(required_facts=form.values["required_facts"] + "\r\nnew", strict_json="on")
    assert json.dumps(content_of(case)) == json.dumps(
        AWKWARD
        | {"requiredFacts": [*AWKWARD["requiredFacts"], "new"]}
        | {"scoringRules": AWKWARD["scoringRules"] | {"strictJson": True}}
    )


@pytest.mark.parametrize(
    ("field", "typed", "complaint"),
    [
        ("name", "MENDED", "exists in this workflow"),
        ("input_payload", "{}", "Must not be empty"),
        ("input_payload", "{oops", "not valid JSON"),
        ("expected_output", "[1]", "Must be a JSON object"),
    ],
)
def test_a_fault_stands_beside_its_field_with_what_was_typed(root, scene, field, typed, complaint):
    page = case_form(root, scene.cases[0]).send(**{field: typed})
    assert complaint in page.context["form"].errors[field][0]
    assert Form(page, field).values[field] == typed
    assert scene.cases[0].revisions.count() == 1


def test_saving_never_leads_to_another_site(root, scene):
    address = page_of(scene.cases[0], "edit", next="//elsewhere.invalid/")
    form = Form(root.get(address), "name")
    assert root.post(address, form.values).url == page_of(scene.cases[0])


def test_a_case_shows_its_revisions_and_its_results_over_time(root, scene):
    page = case_form(root, scene.cases[2]).send(required_facts="tuesday")
    assert "<del>monday</del><ins>tuesday</ins>" in page.content.decode()
    assert [point.value for point in page.context["plot"]["dots"]] == [100, 0]


def upload(client, workflow, name, content, **more):
    address = url("registry_evaluationcase_import", workflowId=workflow.pk)
    return client.post(address, {"file": SimpleUploadedFile(name, content), **more}, follow=True)


def test_an_import_is_previewed_before_anything_is_stored(root, scene):
    table = b"name,text\nsteady,changed\nfresh,hello\n"
    assert "input.text" in text_of(upload(root, scene.workflow, "a.csv", table))

    mapped = {"columns": "text=input.message"}
    preview = text_of(upload(root, scene.workflow, "a.csv", table, **mapped))
    assert "Preview: 1 new, 1 updated, 0 unchanged" in preview
    assert "1 of these has no checks" in preview
    assert scene.workflow.cases.count() == 3

    upload(root, scene.workflow, "a.csv", table, confirm="", **mapped)
    assert scene.workflow.cases.count() == 4


def test_an_import_names_an_encoding_that_is_not_unicode(root, scene):
    table = "name,input.message\nfresh,Où est ma commande ?\n".encode("cp1252")
    for step in ({}, {"confirm": ""}):
        page = text_of(upload(root, scene.workflow, "a.csv", table, **step))
        assert "a.csv is not UTF-8, and was read as Windows-1252" in page


@pytest.mark.parametrize("file_format", FORMATS)
def test_an_export_imports_back_unchanged(root, scene, file_format):
    exported = root.get(page_of(scene.workflow, "export", format=file_format))
    assert f"cases.{file_format}" in exported["Content-Disposition"]
    preview = upload(root, scene.workflow, f"cases.{file_format}", exported.content)
    assert "0 new, 0 updated, 3 unchanged" in text_of(preview)


def test_a_prompt_version_starts_from_the_last_one(root):
    last = PromptVersionFactory(
        version="v9", prompt_text="\nOne\nTwo ", system_prompt="Be kind.", output_format="TEXT"
    )
    form = Form(root.get(url("registry_promptversion_add")), "prompt_text")
    assert "exists in this workflow" in text_of(form.send(version="V9"))
    form.send()
    assert PromptVersion.objects.latest("pk").as_fields() == last.as_fields() | {"version": "v10"}
    form.send(version="v11", system_from="PROMPT")
    assert PromptVersion.objects.latest("pk").as_fields()["systemFrom"] == "PROMPT"


def test_a_prompts_text_cannot_be_edited(root, scene):
    root.post(page_of(scene.v1, "edit"), {"status": "DEPRECATED", "prompt_text": "Other."})
    scene.v1.refresh_from_db()
    assert (scene.v1.status, scene.v1.prompt_text) == ("DEPRECATED", "Answer fully.")


def test_a_large_input_is_shown_whole_and_can_be_searched(root):
    context = "filler " * 500 + "the Needle"
    case = CaseFactory(name="large", inputPayload={"context": context, "tag": "label"})
    CaseFactory(name="other", inputPayload={"context": "filler " * 500})
    for page in (page_of(case), page_of(case, "edit"), page_of(case.current)):
        assert context in text_of(root.get(page))

    def found(name, words):
        listing = root.get(url(f"registry_{name}_changelist", q=words)).context["cl"]
        return [row.name for row in listing.result_list]

    for name in ("evaluationcase", "caserevision"):
        assert found(name, "needle label") == ["large"]
        assert found(name, str(case.current.texts.get().pk)) == []


def test_a_fault_in_a_scoring_rule_is_shown_beside_that_rules_field(root):
    form = Form(root.get(page_of(CaseFactory(), "edit")), "name")
    refused = form.send(expected_output='{"status": "OK"}', critical_expected_fields="state: now")
    [fault] = refused.context["form"].errors["critical_expected_fields"]
    assert fault.startswith("'state: now' is not in expectedOutput.")
