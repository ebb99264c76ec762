import csv
import io

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from registry.admin.shared.pages import page_of, url
from registry.services import cases
from tests.factories import CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.registry.admin.support import Form, answered, text_of


def send(client, workflow, content, values=None, name="cases.csv"):
    address = url("registry_evaluationcase_import", workflowId=workflow.pk)
    file = SimpleUploadedFile(name, content.encode())
    return client.post(address, {**(values or {}), "file": file}, follow=True)


def load(client, workflow, content, **values):
    return text_of(send(client, workflow, content, {"confirm": "", **values}))


def exported(client, workflow):
    content = client.get(page_of(workflow, "export")).content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(content)))


def as_csv(rows):
    output = io.StringIO()
    writer = csv.DictWriter(output, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return output.getvalue()


def contents(workflow):
    return {case.name: case.current.content for case in workflow.cases.order_by("pk")}


def test_a_sheets_columns_are_shown_chosen_and_remembered(root, settings):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 0  # as a large file arrives
    workflow = PromptVersionFactory(prompt_mode="TEMPLATE", prompt_text="{{message}}").workflow
    sheet = 'Our tests\n\nQuestion;Never say;a=b\nWhere?;refund;"x, y"\n'
    page = send(root, workflow, sheet, {"confirm": ""})
    assert "Never say refund" in text_of(page)
    assert "Choose what these columns hold: Never say, a=b." in text_of(page)
    assert "--map" not in text_of(page)
    assert contents(workflow) == {}

    chosen = {"column-1-target": "criticalForbiddenClaims", "column-2-target": "tags:list(,)"}
    assert "1 new" in load(root, workflow, sheet, **Form(page, "sheet").values | chosen)
    assert "1 new" in load(root, workflow, "A=B,never say,question\nx,sorry,When?\n")
    assert next(iter(contents(workflow).values())) == {
        "inputPayload": {"message": "Where?"},
        "scoringRules": {"criticalForbiddenClaims": ["refund"]},
        "tags": ["x", "y"],
    }
    assert "Choose what" in load(root, WorkflowFactory(), sheet)


@pytest.mark.parametrize(
    ("name", "content", "mapping"),
    [
        ("a.csv", "Where?,Paris\n", "1=input.q\n2=requiredFacts"),
        ("a.csv", "x y,z\nWhere?,Paris\n", "--map 'x y=input.q' --map z=requiredFacts"),
        ("a.jsonl", '{"id": 1, "x": {"q": "Where?"}, "requiredFacts": ["Paris"]}', "x.q=input.q"),
    ],
)
def test_positions_nested_keys_and_the_commands_options_are_typed(root, name, content, mapping):
    workflow = WorkflowFactory()
    send(root, workflow, content, {"columns": mapping, "confirm": ""}, name)
    expected = {"inputPayload": {"q": "Where?"}, "requiredFacts": ["Paris"]}
    assert list(contents(workflow).values()) == [expected]


def test_a_right_prose_answer_passes_an_expected_answer_and_a_wrong_one_fails(root):
    prompt = PromptVersionFactory(output_format="TEXT")
    workflow = prompt.workflow
    sheet = 'Question,Expected answer\na,Paris\nb,"$1,200"\nc,B\nd,1969\ne,1500\n'
    load(root, workflow, sheet)
    right = ["It is paris, of course.", "So she earns 1200.", "The answer is (B).", "July 20, 1969"]
    wrong = ["It is Lyon.", "So she earns 12000.", "The answer is (C), not B.", "In 1968."]
    assert answered(workflow, [*right, "It is 1,500."], prompt_version=prompt).passed_runs == 5
    assert answered(workflow, [*wrong, "It is 15000."], prompt_version=prompt).passed_runs == 0

    case, own = workflow.cases.earliest("pk"), {"type": "maxLength", "value": 99}
    cases.update_case(case=case, fields={"checks": [*case.current.content["checks"], own]})
    assert "0 updated, 5 unchanged" in load(root, workflow, sheet)
    for answer in ("It lies on the Seine.", "No"):
        load(root, workflow, sheet.replace("Paris", answer))
        checks = contents(workflow)[case.name]["checks"]
        assert [check["type"] for check in checks] == ["maxLength", "judge"]


def test_a_label_inside_another_is_pointed_out_and_can_be_told_apart(root):
    prompt = PromptVersionFactory(output_format="TEXT")
    workflow, sheet = prompt.workflow, "question,answer\na,Valid\nb,not valid\n"
    page = send(root, workflow, sheet)
    assert "The answer not valid would pass where Valid is expected" in text_of(page)
    load(root, workflow, sheet)

    as_labels = Form(page, "sheet").values | {"column-1-target": "expectedLabel"}
    assert "would pass where" not in text_of(send(root, workflow, sheet, as_labels))
    load(root, workflow, sheet, **as_labels)
    assert [len(content["checks"]) for content in contents(workflow).values()] == [1, 1]
    right, wrong = ["valid", "The answer is Not valid."], ["not valid", "valid"]
    assert answered(workflow, right, prompt_version=prompt).passed_runs == 2
    assert answered(workflow, wrong, prompt_version=prompt).passed_runs == 0


def test_an_answer_changed_in_an_export_gets_a_check_that_suits_it(root):
    prompt = PromptVersionFactory(output_format="TEXT")
    load(root, workflow := prompt.workflow, "question,answer\na,eighteen\n")
    (row,) = exported(root, workflow)
    load(root, workflow, as_csv([row | {"reference.answer": "18"}]))
    assert answered(workflow, ["It is 18."], prompt_version=prompt).passed_runs == 1
    assert answered(workflow, ["It is 180."], prompt_version=prompt).passed_runs == 0


def test_a_sheets_choices_and_an_export_leave_each_other_alone(root):
    workflow, sheet = WorkflowFactory(), "question,Notes\na,for the model\n"
    chosen = {"column-1-header": "Notes", "column-1-target": "input"}
    load(root, workflow, sheet, **chosen)
    CaseFactory(workflow=workflow, notes="The right answer is Paris.")
    assert "0 updated, 2 unchanged" in load(root, workflow, as_csv(exported(root, workflow)))
    assert "0 new, 0 updated, 1 unchanged" in load(root, workflow, sheet)


@pytest.mark.parametrize("moved", ["", "refund"])
def test_a_case_that_loses_a_check_is_counted_and_shown_first(root, monkeypatch, moved):
    monkeypatch.setattr("registry.admin.cases.preview.MOST_SHOWN", 1)
    workflow = CaseFactory(name="first", forbiddenClaims=["sorry"]).workflow
    CaseFactory(workflow=workflow, scoringRules={"criticalForbiddenClaims": ["refund"]})
    first, last = rows = exported(root, workflow)
    first["forbiddenClaims"] = "apologies"
    last |= {"criticalForbiddenClaims": "", "forbiddenClaims": moved}
    preview = text_of(send(root, workflow, as_csv(rows)))
    assert "1 case left with fewer checks, or fewer critical ones" in preview
    assert "criticalForbiddenClaims refund nothing" in preview


def test_an_expected_answer_with_other_wordings_goes_to_the_judge(root):
    terms = ["carbon dioxide", "New York City", "+41 44 555", "الرباط"]
    wordy = [
        "Refund within 30 days",
        "Paris (France)",
        "2024-01-05",
        "三十天内退款",
        "Yes",
        "a/b/c",
    ]
    workflow = WorkflowFactory()
    sheet = as_csv([{"question": answer, "answer": answer} for answer in terms + wordy])
    assert "by the judge: The answer gives the same" in text_of(send(root, workflow, sheet))
    load(root, workflow, sheet)
    types = [content["checks"][0]["type"] for content in contents(workflow).values()]
    assert types == ["contains"] * len(terms) + ["judge"] * len(wordy)


@pytest.mark.parametrize(("output_format", "passes"), [("JSON", 0), ("TEXT", 1)])
def test_the_preview_warns_of_a_prompt_that_would_fail_prose(root, output_format, passes):
    prompt, sheet = PromptVersionFactory(output_format=output_format), "question,answer\na,Paris\n"
    warned = "an answer in prose fails" in text_of(send(root, prompt.workflow, sheet))
    load(root, prompt.workflow, sheet)
    assert answered(prompt.workflow, ["In Paris."], prompt_version=prompt).passed_runs == passes
    assert warned != passes


def test_a_row_with_a_cases_input_in_another_order_is_flagged(root):
    case = CaseFactory(name="typed", inputPayload={"customer": "Ann", "question": "Where is it?"})
    page = send(root, case.workflow, "input.question,input.customer\nWhere is it?,Ann\n")
    assert "same input as typed. Update typed instead" in text_of(page)


def test_an_edited_export_renames_swaps_and_doubles_nothing(root):
    workflow = WorkflowFactory()
    rules = {"criticalRequiredFacts": ["x"], "strictJson": True}
    made = [CaseFactory(workflow=workflow, name=name, scoringRules=rules) for name in "abcd"]
    a, b, c, d = rows = exported(root, workflow)
    a["name"], b["name"], c["name"], c["input.message"] = "b", "a", "renamed", "mended"
    rows.append(d | {"name": "c"})
    assert "1 new, 3 updated" in text_of(send(root, workflow, as_csv(rows)))
    assert "Another case has this name" in load(root, workflow, as_csv([a]))

    rows[-1]["evalregId"] = ""
    preview = text_of(send(root, workflow, as_csv(rows)))
    assert "1 new, 3 updated, 1 unchanged" in preview
    assert "It has the same input as d." in preview
    assert "name c renamed input.message c mended" in preview
    load(root, workflow, as_csv(rows))
    assert list(contents(workflow)) == ["b", "a", "renamed", "d", "c"]
    assert workflow.cases.get(name_key="renamed") == made[2]

    assert "5 new" in load(root, WorkflowFactory(), as_csv(rows)), "the ids name no case there"


def test_a_typo_mended_in_an_unnamed_row_can_update_its_case(root):
    workflow, sheet = WorkflowFactory(), "question\nWhere is my parcle?\nCan I pay by card?\n"
    load(root, workflow, sheet)
    mended = sheet.replace("parcle", "parcel")
    (row,) = send(root, workflow, mended).context["preview"]["rows"]
    match = f"{row.twin.export_id} {row.case.name}"
    assert "0 new, 1 updated, 1 unchanged" in load(root, workflow, mended, match=match)
    assert "0 new, 0 updated, 2 unchanged" in load(root, workflow, mended)
    assert workflow.cases.count() == 2


def test_what_a_file_has_no_column_for_is_left_alone_unless_asked(root):
    case = CaseFactory(
        name="a",
        inputPayload={"first": 1, "message": "old"},
        expectedOutput={"status": "OK", "gone": "x"},
        requiredFacts=["blanked"],
        scoringRules={"criticalForbiddenClaims": ["refund"], "criticalExpectedFields": ["gone"]},
        checks=[{"type": "maxLength", "value": 9, "critical": True}],
    )
    workflow, checks = case.workflow, case.current.content["checks"]
    sheet = "name,input.message,expected.gone,requiredFacts,scoringRules\na,new,,,\n"
    preview = text_of(send(root, workflow, sheet))
    assert "criticalForbiddenClaims (1 case, critical)" in preview
    assert "requiredFacts blanked nothing" in preview

    load(root, workflow, sheet)
    assert list(contents(workflow)["a"]["inputPayload"]) == ["first", "message"]
    assert contents(workflow)["a"] == {
        "inputPayload": {"first": 1, "message": "new"},
        "expectedOutput": {"status": "OK"},
        "scoringRules": {"criticalForbiddenClaims": ["refund"], "criticalExpectedFields": []},
        "checks": checks,
    }
    load(root, workflow, sheet, remove="on")
    assert contents(workflow)["a"] == {"inputPayload": {"message": "new"}}


def test_one_cell_that_a_spreadsheet_would_run_leaves_its_column_plain(root):
    workflow = WorkflowFactory()
    for answer in ("+41 44 555", "none", '"quoted"'):
        CaseFactory(workflow=workflow, expectedOutput={"phone": answer})
    rows, header = exported(root, workflow), "expected.phone:quoted"
    assert [row[header] for row in rows] == ['"+41 44 555"', "none", r'"\"quoted\""']

    rows[1][header] = '"Ask" at the desk'
    assert "1 updated, 2 unchanged" in load(root, workflow, as_csv(rows))
    phones = [content["expectedOutput"]["phone"] for content in contents(workflow).values()]
    assert phones == ["+41 44 555", '"Ask" at the desk', '"quoted"']
