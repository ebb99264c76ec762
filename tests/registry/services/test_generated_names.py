import pytest

from evaluation.casefiles import cases_from_records
from evaluation.casefiles.reconciling import Edits, merge
from registry.services import cases, imports
from tests.factories import WorkflowFactory

pytestmark = pytest.mark.django_db
QUESTIONS = ("Où est ma commande ?", "注文はどこですか？", "मेरा ऑर्डर", "Where is it?")


def sheet():
    return cases_from_records([{"inputPayload": {"q": q}} for q in QUESTIONS], source="s")


def stems(names):
    return [name[:-9] for name in names]


def test_an_import_keeps_every_letter_and_is_known_again_by_a_suite():
    workflow = WorkflowFactory()
    names = imports.import_cases(workflow=workflow, entries=sheet()).created
    assert stems(names) == ["où-est-ma-commande", "注文はどこですか", "मेरा-ऑर्डर", "where-is-it"]
    assert imports.import_cases(workflow=workflow, entries=sheet()).unchanged == names
    imports.store_suite_cases(workflow=workflow, entries=sheet())
    assert [case.name for case in workflow.cases.order_by("pk")] == names


def test_a_pull_knows_the_cases_that_an_import_named_and_keeps_the_files_names():
    workflow = WorkflowFactory()
    names = imports.import_cases(workflow=workflow, entries=sheet()).created
    case = workflow.cases.get(name=names[1])
    earlier = {case.name: [case.current.definition]}
    cases.update_case(case=case, fields={"notes": "Edited."})
    theirs, edits = imports.export_cases(workflow=workflow), Edits(names, names, earlier, ())
    merged = merge(sheet(), theirs, edits, everything=False)
    assert [entry.case.name for entry in merged.entries] == sheet().names
    assert [entry.case.notes for entry in merged.entries] == [None, "Edited.", None, None]


def test_the_names_that_baselines_and_registries_know_stay():
    workflow, names = WorkflowFactory(), sheet().names
    assert stems(names) == ["o-est-ma-commande", "case", "case", "where-is-it"]
    imports.store_suite_cases(workflow=workflow, entries=sheet())
    assert imports.import_cases(workflow=workflow, entries=sheet()).unchanged == names
