"""An export is edited in a spreadsheet while colleagues go on working, and is imported again."""

import io
import re

import openpyxl
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from registry.admin.shared.pages import url
from registry.services import cases
from tests.factories import CaseFactory, PromptVersionFactory, WorkflowFactory
from tests.registry.admin.support import answered, text_of
from tests.registry.admin.test_case_import import as_csv, contents, exported, load, send

SHEET = "name,question,answer\ncity,Capital?,Paris\nlegs,Legs of a spider?,8\nriver,River?,Seine\n"
ANSWER = "reference.answer"


@pytest.fixture
def prompt(root):
    prompt = PromptVersionFactory(output_format="TEXT")
    load(root, prompt.workflow, SHEET)
    return prompt


@pytest.fixture
def workflow(prompt):
    return prompt.workflow


def edit(workflow, case, **fields):
    cases.update_case(case=workflow.cases.get(name=case), fields=fields)


def types(workflow):
    return {
        name: [c["type"] for c in each.get("checks", ())]
        for name, each in contents(workflow).items()
    }


def unmarked(rows):
    """As 0.2 exported them."""
    return [row | {"evalregId": row["evalregId"].partition("-r")[0]} for row in rows]


def confirming(page):
    button = re.search(r'name="confirm"(?: value="(\w*)")?', page.content.decode())
    return {"confirm": button[1] or ""}


def choose(page, side):
    return dict.fromkeys(re.findall(r'name="(side-[^"]+)"', page.content.decode()), side)


@pytest.mark.parametrize("written", [list, unmarked])
def test_a_second_import_does_not_bring_back_a_weaker_check(root, workflow, written):
    city, legs, river = written(exported(root, workflow))
    copy = river | {"name": "copy", "input.question": "Is it long?", ANSWER: "No", "evalregId": ""}
    file = as_csv([city | {ANSWER: "No"}, legs, river, copy])
    load(root, workflow, file)
    once = contents(workflow)
    assert "0 new, 0 updated, 4 unchanged" in load(root, workflow, file)
    assert contents(workflow) == once
    assert types(workflow)["city"] == types(workflow)["copy"] == ["judge"]


def test_a_row_that_was_not_edited_leaves_later_edits_alone(root, workflow):
    city, legs, river = exported(root, workflow)
    edit(workflow, "city", name="capital", forbiddenClaims=["Lyon"])
    edit(workflow, "legs", enabled=False, taskType="sums")
    cases.create_case(
        workflow=workflow, fields={"name": "city", "taskType": "a", "inputPayload": {"q": 1}}
    )
    before, file = contents(workflow), as_csv([city, legs, river | {ANSWER: "Loire"}])
    preview = text_of(send(root, workflow, file))
    load(root, workflow, file, remove="on")
    assert contents(workflow) == before | {
        "river": before["river"] | {"reference": {"answer": "Loire"}}
    }
    assert workflow.cases.filter(enabled=False, task_type="sums").count() == 1
    assert "2 cases changed in the registry since the export" in preview
    assert "name city capital" in preview


@pytest.mark.parametrize(
    ("side", "answer", "enabled"),
    [("registry", "Paris", False), ("both", "Rome", False), ("file", "Rome", True)],
)
def test_a_person_chooses_where_both_changed_a_case(root, workflow, side, answer, enabled):
    city, legs, _ = exported(root, workflow)
    edit(workflow, "city", enabled=False, notes="Not ready.")
    before, file = contents(workflow), as_csv([city | {ANSWER: "Rome"}, legs | {ANSWER: "6"}])
    page = send(root, workflow, file, {"confirm": ""})
    assert contents(workflow) == before
    assert "1 case was changed both in this file and in the registry" in text_of(page)

    load(root, workflow, file, **choose(page, side))
    after = contents(workflow)
    assert [after[name]["reference"]["answer"] for name in ("city", "legs")] == [answer, "6"]
    assert workflow.cases.get(name="city").enabled == enabled
    assert after["city"]["notes"] == "Not ready.", "the file has no such column"


def test_an_author_goes_on_editing_the_file_that_was_imported(root, workflow):
    city, *_ = exported(root, workflow)
    load(root, workflow, as_csv([city := city | {ANSWER: "No"}]))
    assert "Imported: 0 new, 1 updated" in load(root, workflow, as_csv([city | {"name": "town"}]))
    assert types(workflow)["town"] == ["judge"]


@pytest.mark.parametrize("written", [list, unmarked])
def test_a_cell_is_edited_again_and_again_in_one_file(root, workflow, written):
    city, *_ = written(exported(root, workflow))
    new = city | {"name": "new", "input.question": "Which?", "evalregId": ""}
    for answer, check in (("No", "judge"), ("Rome", "contains"), ("4", "finalAnswer")):
        file = as_csv([city | {ANSWER: answer}, new | {ANSWER: answer}])
        preview = text_of(send(root, workflow, file))
        assert "Imported:" in load(root, workflow, file)
        for name in ("city", "new"):
            assert contents(workflow)[name]["reference"] == {"answer": answer}
            assert types(workflow)[name] == [check]
    assert "2 cases in which the file replaces what you imported earlier" in preview


def test_only_ones_own_last_import_is_replaced_unasked(root, login, workflow):
    city, *_ = exported(root, workflow)
    load(login("editor"), workflow, as_csv([city | {ANSWER: "Bern"}]))
    mine = as_csv([city | {ANSWER: "Rome"}])
    assert "1 to decide" in load(root, workflow, mine)
    load(root, workflow, mine, conflicts="file")
    edit(workflow, "city", reference={"answer": "Oslo"})
    assert "1 to decide" in load(root, workflow, as_csv([city | {ANSWER: "Lima"}]))


def test_a_colleagues_edit_that_was_merged_in_is_still_theirs(root, workflow):
    city, *_ = exported(root, workflow)
    edit(workflow, "city", enabled=False)
    load(root, workflow, as_csv([city | {ANSWER: "Rome"}]), conflicts="both")
    assert "1 to decide" in load(root, workflow, as_csv([city | {ANSWER: "Oslo", "enabled": "no"}]))


@pytest.mark.parametrize("more", [{}, {"taskType": "maps"}])
def test_an_edit_that_is_taken_back_is_asked_about(root, workflow, more):
    city, *_ = exported(root, workflow)
    load(root, workflow, as_csv([city | {ANSWER: "Rome"}]))
    assert "1 to decide" in load(root, workflow, as_csv([city | more]))
    load(root, workflow, as_csv([city | more]), conflicts="file")
    assert contents(workflow)["city"]["reference"] == {"answer": "Paris"}


def test_an_edit_after_the_preview_holds_the_import_back(root, workflow):
    sheet = SHEET.replace("Paris", "Rome")
    page = send(root, workflow, sheet)
    edit(workflow, "city", reference={"answer": "Bern"})
    again = send(root, workflow, sheet, confirming(page))
    assert contents(workflow)["city"]["reference"] == {"answer": "Bern"}
    assert "someone changed these cases after your preview" in text_of(again)
    edit(workflow, "legs", notes="The file does not change this one.")
    assert "Imported: 0 new, 1 updated" in load(root, workflow, sheet, **confirming(again))


def test_a_choice_lapses_when_its_case_is_edited_again(root, workflow):
    file = as_csv([exported(root, workflow)[0] | {ANSWER: "Rome"}])
    edit(workflow, "city", reference={"answer": "Bern"})
    chosen = choose(send(root, workflow, file), "file")
    edit(workflow, "city", reference={"answer": "Oslo"})
    load(root, workflow, file, **chosen)
    assert contents(workflow)["city"]["reference"] == {"answer": "Oslo"}


def test_an_export_with_no_marks_asks_about_each_case_that_was_ever_edited(root, workflow):
    city, legs, river = unmarked(exported(root, workflow))
    edit(workflow, "city", reference={"answer": "Bern"})
    edit(workflow, "legs", enabled=False)
    file = as_csv([city, legs, river | {ANSWER: "Loire"}])
    page = load(root, workflow, file)
    assert contents(workflow)["city"]["reference"] == {"answer": "Bern"}
    assert "1 updated, 0 unchanged, 2 to decide" in page
    assert "1 updated, 2 unchanged" in load(root, workflow, file, conflicts="registry")


def test_a_new_row_does_not_replace_a_case_that_was_added_since(root, workflow):
    city, *_ = exported(root, workflow)
    CaseFactory(workflow=workflow, name="new")
    before = contents(workflow)
    load(root, workflow, as_csv([city, city | {"name": "new", "evalregId": ""}]))
    assert contents(workflow) == before


def test_a_sheet_that_goes_back_to_an_earlier_revision_says_so(root, workflow):
    edit(workflow, "city", reference={"answer": "Bern"})
    assert "1 case taken back to an earlier revision" in text_of(send(root, workflow, SHEET))


def test_a_copied_row_is_a_new_case_wherever_it_is_put(root, workflow):
    city, *_ = exported(root, workflow)
    file = as_csv([city | {"name": "copy", "input.question": "2 + 2?", ANSWER: "4"}, city])
    assert "Imported: 1 new, 0 updated, 1 unchanged" in load(root, workflow, file)
    assert types(workflow)["copy"] == ["finalAnswer"]
    assert "Imported: 0 new, 0 updated, 2 unchanged" in load(root, workflow, file)
    neither = as_csv([city | {"name": "one"}, city | {"name": "two"}])
    assert "It has the same evalregId as 'one'" in load(root, workflow, neither)


def test_a_renamed_column_of_a_sheet_with_no_names_doubles_no_case(root):
    workflow, rows = WorkflowFactory(), "".join(f"Question {n % 4},en,{n}\n" for n in range(5))
    load(root, workflow, f"input.question,input.language,answer\n{rows}")
    ids, renamed = {*workflow.cases.all()}, f"input.query,input.language,answer\n{rows}"
    preview = text_of(send(root, workflow, renamed))
    assert "Imported: 0 new, 5 updated" in load(root, workflow, renamed)
    assert "The input question is renamed to query" in preview
    assert {*workflow.cases.all()} == ids
    assert {tuple(c["inputPayload"]) for c in contents(workflow).values()} == {
        ("query", "language")
    }
    assert "0 new, 0 updated, 5 unchanged" in load(root, workflow, renamed)


def test_a_renamed_column_of_an_export_doubles_no_input(root, workflow):
    file = as_csv(exported(root, workflow)).replace("input.question", "input.query")
    load(root, workflow, file := file.replace("River?", "Which river?"))
    inputs = [content["inputPayload"] for content in contents(workflow).values()]
    assert inputs == [{"query": text} for text in ("Capital?", "Legs of a spider?", "Which river?")]
    assert "0 updated, 3 unchanged" in load(root, workflow, file)


@pytest.mark.parametrize(
    ("typed", "right", "wrong"),
    [
        ("eight", "It has 8.", "It has 6, not eight."),
        ("20%", "It is 20%.", "It is 0.2%."),
        ("$12.50", "It costs 12.5.", "It costs $12.55."),
        ("Route 66", "Take Route 66.", "It is 66."),
        ("Paris", "In Paris.", "It has 8."),
    ],
)
@pytest.mark.parametrize("stored", ["8", 8])
def test_a_number_is_changed_to_whatever_is_typed(root, prompt, stored, typed, right, wrong):
    workflow = prompt.workflow
    for name in ("city", "river"):
        edit(workflow, name, reference=None, checks=None, requiredFacts=["none of these"])
    edit(workflow, "legs", reference={"answer": stored})
    _, legs, _ = exported(root, workflow)
    header = next(name for name in legs if name.startswith(ANSWER))
    assert "Imported: 0 new, 1 updated" in load(root, workflow, as_csv([legs | {header: typed}]))
    passes = [
        answered(workflow, [a] * 3, prompt_version=prompt).passed_runs for a in (right, wrong)
    ]
    assert passes == [1, 0]


@pytest.mark.parametrize(
    ("column", "typed", "value"),
    [
        ("expected.a:number", "eight", "eight"),
        ("expected.a:number", '"8 kg"', "8 kg"),
        ("expected.a:number", "20%", 0.2),
        ("expected.a:number", "$12.50 ", 12.5),
        ("expected.a:number", "($1,200.00)", -1200),
        ("expected.a:number", "1.200,50 €", 1200.5),
        ("expected.b:boolean", "unknown", "unknown"),
        ("expected.c:json", "TRUE", True),
        ("expected.c:json", "late", "late"),
    ],
)
def test_an_expected_field_is_read_as_it_was_meant(root, column, typed, value):
    workflow = CaseFactory(name="a", expectedOutput={"a": 8, "b": True, "c": None}).workflow
    (row,) = exported(root, workflow)
    load(root, workflow, as_csv([row | {column: typed}]))
    assert repr(contents(workflow)["a"]["expectedOutput"][column[9]]) == repr(value)


@pytest.mark.parametrize("typed", ["1,234", "1.200 €", "12.5O", "$5%", "NaN"])
def test_a_doubtful_number_is_refused(root, typed):
    workflow = CaseFactory(expectedOutput={"a": 8}).workflow
    (row,) = exported(root, workflow)
    page = load(root, workflow, as_csv([row | {"expected.a:number": typed}]))
    assert "is not a plain number" in page


def test_a_cleared_cell_takes_its_check_with_it_and_the_preview_says_so(root, workflow):
    rules = {"criticalExpectedFields": ["a", "b"]}
    edit(workflow, "legs", expectedOutput={"a": "x", "b": "y"}, scoringRules=rules)
    city, legs, _ = exported(root, workflow)
    file = as_csv([city | {ANSWER: ""}, legs | {"expected.a": ""}])
    preview = text_of(send(root, workflow, file))
    assert "Imported: 0 new, 2 updated" in load(root, workflow, file)
    assert "2 cases left with fewer checks" in preview
    assert 'checks answer must contain "Paris" as whole words nothing' in preview
    assert contents(workflow)["city"] == {"inputPayload": {"question": "Capital?"}}
    assert contents(workflow)["legs"]["scoringRules"] == {"criticalExpectedFields": ["b"]}


def test_commas_part_tags_and_are_pointed_out_in_a_forbidden_claim(root, workflow):
    typed = {"tags": "maps, europe;easy\nnew", "forbiddenClaims": "Lyon, Nice"}
    file = as_csv([exported(root, workflow)[0] | typed])
    preview = text_of(send(root, workflow, file))
    load(root, workflow, file)
    assert contents(workflow)["city"].get("tags") == ["maps", "europe", "easy", "new"]
    assert "which makes it one phrase: 'city'. For several, put each on its own line." in preview


def test_amounts_typed_into_a_workbook_are_read_as_they_show(root, workflow):
    city, legs, _ = exported(root, workflow)
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (city.keys(), (city | {ANSWER: 12.5}).values(), (legs | {ANSWER: 0.2}).values()):
        book.active.append(list(row))
    for row, number_format in ((2, '"$"#,##0.00'), (3, "0%")):
        book.active.cell(row, list(city).index(ANSWER) + 1).number_format = number_format
    book.save(saved)
    address = url("registry_evaluationcase_import", workflowId=workflow.pk)
    root.post(address, {"file": SimpleUploadedFile("a.xlsx", saved.getvalue()), "confirm": ""})
    answers = [content["reference"]["answer"] for content in contents(workflow).values()]
    assert answers == ["$12.50", "20%", "Seine"]


@pytest.mark.parametrize("spelling", ["exported", "file"])
def test_the_author_says_who_respelt_a_value(root, spelling):
    respelt = {
        "007": "7",
        "12.50": "12.5",
        "true": "TRUE",
        "2026-01-05": "1/5/2026",
        "1/2": "2-Jan",
        "March 3": "03/03/26",
        "(5)": "-5",
        "09:30": "9:30",
        "20%": "20.00%",
        "4111111111111111": "4.11111E+15",
    }
    edited = {
        "7": "007",
        "2026-01-06": "1/7/2026",
        "3/4/2026": "4/3/2026",
        "0.14": "0.1",
        "12.5": "$12.50",
    }
    workflow = WorkflowFactory()
    for text in respelt | edited:
        CaseFactory(workflow=workflow, inputPayload={"q": text}, requiredFacts=[text])
    rows = exported(root, workflow)
    for row in rows:
        row["input.q"] = row["requiredFacts"] = (respelt | edited)[row["input.q"]]
    before, refused = contents(workflow), load(root, workflow, as_csv(rows))
    assert contents(workflow) == before
    load(root, workflow, as_csv(rows), spelling=spelling)
    found = [(c["inputPayload"]["q"], *c["requiredFacts"]) for c in contents(workflow).values()]
    kept = respelt.values() if spelling == "file" else respelt
    assert found == [(text, text) for text in (*kept, *edited.values())]
    assert "10 cases with a value that a spreadsheet may have respelt" in refused
    assert ("Imported: 0 new, 0 updated" in load(root, workflow, as_csv(rows))) == (kept != respelt)


def test_a_new_row_gets_its_neighbours_check_or_is_said_to_have_none(root, workflow):
    rows = exported(root, workflow)
    for name, answer in (("sum", "4"), ("town", "Lima"), ("bare", "")):
        rows.append(
            dict.fromkeys(rows[0], "") | {"name": name, "input.question": name, ANSWER: answer}
        )
    preview = text_of(send(root, workflow, as_csv(rows)))
    load(root, workflow, as_csv(rows))
    assert list(types(workflow).values())[3:] == [["finalAnswer"], ["contains"], []]
    assert "2 cases given a check like those of the rows nearby: 'sum', 'town'." in preview
    assert "bare It has no check." in preview
    assert "0 updated, 6 unchanged" in load(root, workflow, as_csv(rows))


@pytest.mark.parametrize(
    "check",
    [
        {"type": "finalAnswer", "as": "text", "valueFrom": ANSWER, "critical": True},
        {"type": "equals", "valueFrom": ANSWER},
    ],
)
def test_a_new_label_is_checked_as_the_other_labels_are(root, check):
    workflow = CaseFactory(reference={"answer": "not valid"}, checks=[check]).workflow
    CaseFactory(workflow=workflow, name="blank")
    first, blank = exported(root, workflow)
    added = first | {"name": "new", ANSWER: "valid", "checks": "", "evalregId": ""}
    load(root, workflow, as_csv([first, blank | {ANSWER: "valid"}, added]))
    assert [content.get("checks") for content in contents(workflow).values()] == [[check]] * 3


def test_a_loosened_check_is_shown_in_words(root, workflow):
    city, *_ = exported(root, workflow)
    loose = city["checks"].replace('"WORD"', '"SUBSTRING", "weight": 2')
    preview = text_of(send(root, workflow, as_csv([city | {"checks": loose}])))
    assert '"Paris" as whole words answer must contain "Paris" (weight: 2)' in preview
    assert "1 case with a check or a rule replaced by another: 'city'." in preview
    assert '"valueFrom"' not in preview.partition("Preview:")[2]
