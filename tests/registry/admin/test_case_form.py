import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from registry.admin.cases.rows import as_typed, from_box, to_box
from registry.admin.shared.pages import page_of, url
from registry.models import Answer, CaseRevision, EvaluationCase, EvaluationRun
from registry.services import cases, workflows
from tests.factories import CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.model_server import Status
from tests.registry.admin.support import Form, text_of

CALL = {"id": "1", "type": "function", "function": {"name": "find", "arguments": "{}"}}
# Whatever a box or a browser would be tempted to change.
AWKWARD = {
    "name": "two\nlines",
    "taskType": "a\rb",
    "inputPayload": {
        "z": "\nunix\n",
        "dos": "one\r\ntwo\r\n",
        "mixed": "a\rb\r\nc\n",
        "007": "007",
        "float": 1.0,
        "big": 10**30,
        "flag": False,
        "none": None,
        "empty": "",
        "space": " ",
        "items": ["a", "b"],
        "nested": {"b": [1, {"a": "</textarea>\u2028\x85"}], "a": []},
        "عربي": " مرحبا ",
    },
    "expectedOutput": {"b": " NO ", "a": 2, "c": {}},
    "requiredFacts": ["across\r\nlines", "across lines", " spaced "],
    "scoringRules": {"strictJson": False, "criticalExpectedFields": ["a", "b", "a"]},
    "reference": {"answer": "18", " padded\n": 1},
    "checks": [
        {"critical": True, "value": " x", "negate": False, "type": "contains", "weight": 2.0},
        {"type": "finalAnswer", "valueFrom": "reference.answer", "as": "number", "tolerance": 0},
        {"type": "judge", "criterion": "Kind\r\nenough.", "show": "reference.answer", "path": None},
        {"type": "set", "path": "a[*].b", "value": ["1", 2], "match": "exact"},
        {"type": "toolCalls", "value": [{"name": "find"}], "match": "anyOrder"},
    ],
    "messages": [
        {"role": "user", "content": "Hi\r\n"},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "content": ""},
        {"content": [{"type": "text", "text": "So?"}], "role": "user"},
    ],
    "toolResults": {"find": {"late": True}},
    "tags": [" b", "a"],
    "notes": " one\r\ntwo\n",
}


def opened(client, case):
    return Form(client.get(page_of(case, "edit")), "name")


def stored(case):
    return EvaluationCase.objects.get(pk=case.pk).current.content


def row(field, number, **boxes):
    return {f"{field}-{number}-{box}": text for box, text in boxes.items()}


def test_a_case_is_written_in_boxes_that_follow_the_prompt(root):
    prompt = PromptVersionFactory(
        prompt_mode="TEMPLATE", prompt_text="{{q}} {{items[0]}}", system_prompt="{{shop.name}}"
    )
    form = Form(root.get(url("registry_evaluationcase_add")), "name")
    keys = [value for name, value in form.values.items() if name.endswith("-key")]
    assert keys == ["q", "items.0", "shop.name"]

    page = form.send(
        name="late",
        **row("input_payload", 0, value="Where\r\nis it?"),
        **row("input_payload", 1, value="12,5", kind="number"),
        **row("expected_output", "new1", key="status ", value="LATE ", kind="text", critical="on"),
        **row("reference", "new2", key="ids", value="a\r\nb", kind="list"),
        **row("messages", "new3", role="user", value="Hello", kind="text"),
        **row("checks", "new4", type="set", kind="reference", value="ids", path="ids", match=""),
        **row("checks", "new5", type="maxLength", kind="number", value="9", negate="on"),
    )
    assert "has no input for {{shop.name}}" in text_of(page)
    assert stored(prompt.workflow.cases.get()) == {
        "inputPayload": {"q": "Where\nis it?", "items.0": 12.5},
        "expectedOutput": {"status": "LATE"},
        "scoringRules": {"criticalExpectedFields": ["status"]},
        "checks": [
            {"type": "set", "valueFrom": "reference.ids", "path": "ids"},
            {"type": "maxLength", "value": 9, "negate": True},
        ],
        "reference": {"ids": ["a", "b"]},
        "messages": [{"role": "user", "content": "Hello"}],
    }


def test_no_switch_to_json_and_back_and_no_edit_changes_the_rest(root):
    case = CaseFactory(**AWKWARD)
    before, form = stored(case), opened(root, case)
    assert "reference" in form.values, "no box can hold its key"
    for name in ("input_payload", "expected_output", "checks", "messages", "tool_results"):
        as_json = Form(form.send(switch=name), name)
        assert "Nothing was changed" in text_of(as_json.send()), name
        form = Form(as_json.send(switch=name), f"{name}-0-value")
    assert "Nothing was changed" in text_of(form.send())

    form.send(**row("input_payload", 1, value="one\r\nthree"), **row("checks", 0, value="y"))
    before["inputPayload"]["dos"], before["checks"][0]["value"] = "one\r\nthree", "y"
    assert json.dumps(stored(case)) == json.dumps(before)


def test_more_keys_than_a_request_has_room_for_are_shown_as_json(root):
    case = CaseFactory(inputPayload={f"key {number}": number for number in range(400)})
    assert "Nothing was changed" in text_of(opened(root, case).send())
    assert "stays JSON" in text_of(opened(root, case).send(switch="input_payload"))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.recursive(
        st.text('a1 \n\r"[,') | st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner),
        max_leaves=3,
    )
)
def test_any_value_comes_back_from_its_box(value):
    box = to_box(value, trim=True)
    assert json.dumps(from_box(box["kind"], as_typed(box["value"]), trim=True)) == json.dumps(value)


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [
        (row("expected_output", 0, value=" "), "'status': It has no value"),
        (row("expected_output", 0, kind="number"), "'OK' is not a plain number"),
        (row("expected_output", 1, key="status", value="x", kind="text"), "given twice"),
        (row("reference", 0, key="", value="Paris", kind="text"), "'Paris' needs a name"),
        (
            row("checks", 0, type="regex", value=".*", kind="text"),
            "Check 1: value: The pattern matches",
        ),
        (row("checks", 0, type="contains", value="x", kind="reference"), "has no reference.x"),
    ],
)
def test_a_fault_in_a_row_is_named_and_what_was_typed_is_kept(root, typed, complaint):
    case = CaseFactory()
    page = opened(root, case).send(**typed)
    assert complaint in text_of(page)
    assert typed.items() <= Form(page, "name").values.items()
    assert case.revisions.count() == 1


def test_an_unsaved_case_is_tried_on_a_model_or_a_pasted_answer(root, model):
    PromptVersionFactory(prompt_mode="TEMPLATE", prompt_text="Q: {{q}}", output_format="TEXT")
    model.answer = lambda call: "In Paris." if call.prompt == "Q: Where?" else "no"
    form = Form(root.get(url("registry_evaluationcase_add")), "name")
    form.values |= row("input_payload", 0, value="Where?") | {"required_facts": "Paris", "try": ""}
    assert "blank" in form.send().context["trial_form"].errors["model_name"][0]

    assert "Passed Score 100.00 Your pasted" in text_of(form.send(**{"trial-raw_output": "Paris"}))
    assert model.calls == []
    form.values["trial-model_name"] = "m"
    page = form.send(**row("checks", 0, type="judge", kind="text", value="It is polite."))
    assert "Failed Score 50.00 m, judged by m" in text_of(page)
    assert "In Paris." in text_of(page)
    model.answer = Status(503)
    assert "No answer." in text_of(form.send())
    assert [rows.objects.count() for rows in (CaseRevision, EvaluationRun, Answer)] == [0, 0, 0]

    Form(page, "name").send(name="kept")
    assert len(EvaluationCase.objects.get().current.definition.checks) == 2


def test_tags_may_be_typed_on_one_line(root):
    case = CaseFactory()
    opened(root, case).send(tags="safety, refunds,\nlate")
    assert stored(case)["tags"] == ["safety", "refunds", "late"]


def test_the_later_editor_of_a_case_is_told_and_can_save_on_top(root):
    case = CaseFactory(scoringRules={"strictJson": True})
    first, second = opened(root, case), opened(root, case)
    del first.values["enabled"]
    first.send(required_facts="theirs", critical_required_facts="vital", task_type="retired")

    page = second.send(required_facts="mine", match_mode="WORD")
    assert "changed by someone else while you had it open" in text_of(page)
    assert "requiredFacts nothing theirs" in text_of(page)
    assert stored(case)["requiredFacts"] == ["theirs"]

    Form(page, "name").send()
    case.refresh_from_db()
    assert (case.enabled, case.task_type) == (False, "retired")
    assert stored(case)["requiredFacts"] == ["theirs", "mine"]
    rules = {"strictJson": True, "criticalRequiredFacts": ["vital"], "matchMode": "WORD"}
    assert stored(case)["scoringRules"] == rules


def test_saving_on_top_keeps_the_other_editors_keys_and_checks(root):
    short, kind = {"type": "maxLength", "value": 9}, {"type": "contains", "value": "sorry"}
    case = CaseFactory(inputPayload=dict.fromkeys("abcd", "old"), checks=[short], tags=["x", "y"])
    form = opened(root, case)
    theirs = {"a": "theirs", "b": "theirs", "c": "old", "e": "theirs"}
    cases.update_case(
        case=case, fields={"inputPayload": theirs, "checks": [short, kind], "tags": ["y"]}
    )
    mine = row("input_payload", 1, value="mine") | row("input_payload", 2, value="")
    Form(form.send(**mine, **row("checks", 0, value="99"), tags="x\ny\nz"), "name").send()

    assert stored(case)["inputPayload"] == {"a": "theirs", "b": "mine", "e": "theirs"}
    assert stored(case)["checks"] == [kind, short | {"value": 99}]
    assert stored(case)["tags"] == ["y", "z"]


def test_the_later_editor_of_a_workflow_is_told_and_can_save_on_top(root):
    workflow = WorkflowFactory(description=" one\r\ntwo ")
    form = Form(root.get(page_of(workflow, "edit")), "name")
    workflows.update_workflow(workflow=workflow, name="Theirs", status="ARCHIVED")

    page = form.send(name="Mine")
    assert "changed by someone else while you had it open" in text_of(page)
    workflow.refresh_from_db()
    assert workflow.name == "Theirs"

    Form(page, "name").send()
    workflow.refresh_from_db()
    assert (workflow.name, workflow.status) == ("Mine", "ARCHIVED")
    assert workflow.description == " one\r\ntwo "
