"""A misspelt tool makes a check that cannot fail, so names are held against the known tools."""

import json

import pytest

from evaluation.common.errors import InvalidInput
from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationCase
from registry.services import outputs, workflows
from tests.factories import BatchFactory, CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.registry.admin.support import Form, text_of
from tests.registry.admin.test_authoring import new_prompt
from tests.registry.admin.test_case_form import row
from tests.registry.admin.test_case_import import as_csv, load, send

TOOLS = [{"name": "refund_order"}, {"type": "function", "function": {"name": "find_order"}}]
FORBID = {"type": "toolCalls", "kind": "tools", "negate": "on"}


def new_case(client, name="c"):
    form = Form(client.get(url("registry_evaluationcase_add")), "name")
    form.values |= {"name": name, "input_payload-0-value": "Hello"}
    return form


@pytest.mark.parametrize("button", [{}, {"try": "", "trial-raw_output": "Hi"}])
@pytest.mark.parametrize(
    "typed",
    [
        row("checks", 0, **FORBID, value="refnd"),
        row("checks", 0, type="toolCalls", kind="json", value='[{"name": "refnd"}]'),
        row("checks", 0, type="toolCalls", kind="tools", value="", only="refnd"),
        row("tool_results", 0, key="refnd", kind="text", value="Done"),
    ],
)
def test_an_unknown_tool_is_refused_with_the_nearest_name(root, typed, button):
    PromptVersionFactory(tools=TOOLS)
    page = new_case(root).send(**typed, **button)
    assert "'refnd' is not a known tool. Did you mean 'refund_order'?" in text_of(page)
    assert not EvaluationCase.objects.exists()


def test_a_tool_that_nobody_offers_is_confirmed_once_and_then_offered(root):
    PromptVersionFactory(tools=TOOLS)
    forbid = row("checks", 0, **FORBID, value="delete_account")
    refused = new_case(root).send(**forbid)
    assert "delete_account is spelt right" in text_of(refused)
    Form(refused, "name").send(other_tools="delete_account")
    new_case(root, "second").send(**forbid)
    assert EvaluationCase.objects.count() == 2

    page = root.get(page_of(EvaluationCase.objects.first(), "edit"))
    assert "Add a known tool delete_account find_order refund_order" in text_of(page)
    edited = Form(page, "name").send(**{"checks-0-value": "delete_acount"})
    assert "Did you mean 'delete_account'?" in text_of(edited)
    assert EvaluationCase.objects.first().revisions.count() == 1

    form = Form(root.get(page_of(EvaluationCase.objects.first().workflow, "edit")), "other_tools")
    assert form.values["other_tools"] == "delete_account"
    form.send(other_tools="")
    assert "is not a known tool" in text_of(new_case(root, "third").send(**forbid))


def test_with_no_known_tool_a_name_is_taken_with_a_warning(root):
    WorkflowFactory()
    forbid = row("checks", 0, **FORBID, value="refund")
    assert "check the spelling of refund" in text_of(new_case(root).send(**forbid))
    own = new_case(root, "second").send(**forbid, tools="name: refund_order")
    assert "Did you mean 'refund_order'?" in text_of(own)
    prompt = new_prompt(root, prompt_text="Help.", tools="name: refund_order")
    assert "'c' names 'refund', which is not a known tool. Did you" in text_of(prompt)


def test_the_tools_that_an_application_called_are_known(root):
    case = CaseFactory()
    workflow, called = case.workflow, [{"name": "refund_order", "arguments": {}}]
    answer = {"evaluationCaseId": case.pk, "rawOutput": "Done", "toolCalls": called}
    outputs.submit_outputs(
        batch=BatchFactory(workflow=workflow, provider="MANUAL"), outputs=[answer]
    )
    refused = new_case(root).send(**row("checks", 0, **FORBID, value="refund_ordr"))
    assert "Did you mean 'refund_order'?" in text_of(refused)

    check = {"type": "toolCalls", "value": [{"name": "refund_orders"}], "negate": True}
    CaseFactory(workflow=workflow, checks=[check])
    application = {"workflow": workflow, "provider": "HTTP", "endpoint": "app"}
    with pytest.raises(InvalidInput, match=r"Did you mean 'refund_order'.*otherTools"):
        BatchFactory(**application)
    workflow = workflows.update_workflow(workflow=workflow, other_tools=["refund_orders"])
    assert BatchFactory(**application | {"workflow": workflow}).total_runs == 2


def forbidding(name):
    return [{"type": "toolCalls", "value": [name], "negate": True}]


def test_a_models_batch_refuses_any_forbidden_name_that_nobody_has_confirmed(db):
    prompt = PromptVersionFactory(tools=TOOLS)
    PromptVersionFactory(workflow=prompt.workflow, tools=[{"name": "cancel"}])
    for name in ("refund", "cancel"):
        CaseFactory(workflow=prompt.workflow, checks=forbidding(name))
    with pytest.raises(InvalidInput, match=r"'refund'.*Did you mean 'refund_order'.*otherTools"):
        BatchFactory(workflow=prompt.workflow, prompt_version=prompt)
    workflow = workflows.update_workflow(workflow=prompt.workflow, other_tools=["refund"])
    assert BatchFactory(workflow=workflow, prompt_version=prompt).total_runs == 2


def test_a_stored_name_is_confirmed_with_no_other_edit(root):
    workflow = PromptVersionFactory(tools=TOOLS).workflow
    case = CaseFactory(workflow=workflow, checks=forbidding("wipe"))
    Form(root.get(page_of(case, "edit")), "name").send(other_tools="wipe")
    workflow.refresh_from_db()
    assert workflow.other_tools == ["wipe"]


def test_an_import_and_an_applications_batch_name_an_unknown_tool(root):
    workflow, said = WorkflowFactory(), "The case 'c' names 'refnd', which is not a known tool."
    PromptVersionFactory(workflow=workflow, tools=TOOLS)
    file = as_csv([{"name": "c", "input.q": "Hi", "checks": json.dumps(forbidding("refnd"))}])
    assert f"{said} Did you mean 'refund_order'?" in text_of(send(root, workflow, file))
    load(root, workflow, file)
    start = Form(root.get(url("registry_evaluationbatch_add")), "model_name")
    assert said in text_of(start.send(provider="MANUAL", model_name="app"))


def test_a_confirmed_name_that_is_nearly_another_tool_can_be_tried_and_run(root, model):
    prompt = PromptVersionFactory(tools=TOOLS)
    form = new_case(root)
    form.values |= row("checks", 0, **FORBID, value="bind_order") | {"other_tools": "bind_order"}
    assert "Passed Score 100.00" in text_of(form.send(**{"try": "", "trial-model_name": "m"}))
    form.send()
    prompt.workflow.refresh_from_db()
    assert BatchFactory(workflow=prompt.workflow, prompt_version=prompt).total_runs == 1
