"""Prompts, tools and judges, as an author types them."""

import json

import pytest

from registry.admin.shared.pages import page_of, url
from registry.models import EvaluationBatch, PromptVersion
from tests.factories import BatchFactory, CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.registry.admin.support import Form, text_of

POLITE = {"type": "judge", "criterion": "It is polite."}
SCHEMA = {"type": "object", "properties": {"id": {"type": "string", "default": None}}}
FIND = {"name": "find", "parameters": SCHEMA}
OPENAI = {"type": "function", "function": FIND | {"strict": True}}
ANTHROPIC = {"name": "cancel", "input_schema": SCHEMA}


def new_prompt(client, **typed):
    return Form(client.get(url("registry_promptversion_add")), "prompt_text").send(**typed)


@pytest.mark.parametrize(
    ("typed", "mode", "output_format"),
    [
        ({"prompt_text": "Answer {{question}}"}, "TEMPLATE", "TEXT"),
        ({"prompt_text": "Answer.", "system_prompt": "Serve {{ shop }}."}, "TEMPLATE", "TEXT"),
        ({"prompt_text": 'Give JSON, as in {"a": {"b": 1}}.'}, "CONTROLLED", "JSON"),
        ({"prompt_text": "JSONで答えて: {{質問}}"}, "TEMPLATE", "JSON"),
        ({"prompt_text": "Answer.", "output_schema": json.dumps(SCHEMA)}, "CONTROLLED", "JSON"),
        ({"system_prompt": "Be kind."}, "NONE", "TEXT"),
    ],
)
def test_a_new_prompt_follows_what_was_typed(root, typed, mode, output_format):
    WorkflowFactory()
    new_prompt(root, **typed)
    prompt = PromptVersion.objects.get()
    assert (prompt.prompt_mode, prompt.output_format) == (mode, output_format)


def test_a_copy_becomes_a_template_and_still_demands_json(root):
    PromptVersionFactory(version="v1")
    page = new_prompt(root, prompt_text="Answer {{message}}")
    assert "placeholders are filled in from each case. An answer must be a JSON" in text_of(page)
    assert "is not a placeholder" in text_of(new_prompt(root, prompt_text="{{message | upper}}"))


def test_a_placeholder_that_is_not_filled_in_is_named_wherever_it_is_sent(root, model):
    case = CaseFactory()
    saved = new_prompt(root, prompt_text="Answer {{question}}", prompt_mode="CONTROLLED")
    form = Form(root.get(page_of(case, "edit")), "name")
    tried = form.send(**{"try": "", "trial-model_name": "m"})
    start = root.get(url("registry_evaluationbatch_add"))
    for page in (saved, tried, Form(start, "model_name").send(model_name="m")):
        assert "{{question}} is sent as it stands" in text_of(page)
    assert "v1 (sends {{question}} unfilled)" in text_of(start)


@pytest.mark.parametrize(
    "pasted",
    [
        json.dumps([OPENAI, ANTHROPIC], indent="\t"),
        f"{json.dumps(OPENAI, indent=2)},\n{json.dumps(ANTHROPIC, indent=2)}",
        json.dumps({"model": "m", "tools": [OPENAI, ANTHROPIC]}),
        f"```python\ntools = {[OPENAI, ANTHROPIC]!r}\n```",
        f"const tools = {json.dumps([OPENAI, ANTHROPIC], indent=2)};",
        f'"tools": {json.dumps([OPENAI, ANTHROPIC])},',
        f"  - {json.dumps(OPENAI)}\n  - name: cancel\n    input_schema: {json.dumps(SCHEMA)}",
        f"tools:\n- {json.dumps(OPENAI)}\n- {json.dumps(ANTHROPIC)}",
    ],
)
def test_the_tools_box_takes_what_people_paste(root, pasted):
    WorkflowFactory()
    new_prompt(root, prompt_text="Help.", tools=pasted)
    new_prompt(root)
    assert [each.tools for each in PromptVersion.objects.all()] == [[OPENAI, ANTHROPIC]] * 2


def test_the_tools_box_takes_a_tool_to_a_line_and_names_the_line_of_a_fault(root):
    WorkflowFactory()
    assert "Line 2:" in text_of(new_prompt(root, prompt_text="Help.", tools="{name: a}\n{name: ]}"))
    new_prompt(root, prompt_text="Help.", tools='{name: a}\n\n{"name": "b"}')
    assert PromptVersion.objects.get().tools == [{"name": "a"}, {"name": "b"}]


def test_a_judge_is_set_in_boxes(root):
    PromptVersionFactory(workflow=CaseFactory(checks=[POLITE]).workflow)
    form = Form(root.get(url("registry_evaluationbatch_add")), "model_name")
    form.values["model_name"] = "m"
    typed = {"judge-provider": "OPENAI", "judge-model_name": "j", "judge-temperature": "0.5"}
    refused = form.send(**typed | {"judge-temperature": "7"})
    assert "Temperature: Must be a number from 0 to 2" in text_of(refused)
    assert "Name a judge. " in text_of(form.send())
    Form(refused, "model_name").send(**{"judge-temperature": "0.5"})
    judge = {"provider": "OPENAI", "modelName": "j", "temperature": 0.5}
    assert EvaluationBatch.objects.get().judge == judge


@pytest.mark.parametrize("temperature", [0, 0.0])
def test_an_untouched_judge_keeps_its_version(root, temperature):
    judge = {"modelName": "j", "temperature": temperature, "runConfig": {"seed": 1}}
    first = BatchFactory(workflow=CaseFactory(checks=[POLITE]).workflow, judge=judge)
    Form(root.get(url("registry_evaluationbatch_add")), "model_name").send()
    second = EvaluationBatch.objects.exclude(pk=first.pk).get()
    assert json.dumps(second.judge) == json.dumps(judge)


def test_a_try_has_a_judge_of_its_own(root, model):
    model.answer = '{"verdict": "yes"}'
    form = Form(root.get(page_of(CaseFactory(checks=[POLITE]), "edit")), "name")
    typed = {"try": "", "trial-raw_output": '{"status": "OK"}', "trial-judge-model_name": "j"}
    page = form.send(**typed)
    assert "Score 100.00 Your pasted answer, judged by j" in text_of(page)
    assert Form(page, "name").values["trial-judge-model_name"] == "j"


def test_the_next_case_keeps_the_models_to_try(root):
    workflow = WorkflowFactory()
    models = {"trial-model_name": "m", "trial-judge-model_name": "j"}
    typed = {"name": "first", "input_payload-0-value": "Hello", "another": ""}
    page = Form(root.get(url("registry_evaluationcase_add")), "name").send(**typed, **models)
    assert workflow.cases.get().name == "first"
    assert Form(page, "name").values.items() >= (models | {"name": ""}).items()
