from evaluation.casefiles import cases_from_records
from registry.admin.shared.pages import url
from registry.models import EvaluationCase
from registry.services import cases, imports
from tests.factories import CaseFactory, WorkflowFactory
from tests.registry.admin.support import text_of

LIST = "registry_evaluationcase_changelist"


def found(client, **query):
    return sorted(case.name for case in client.get(url(LIST, **query)).context["cl"].result_list)


def act(client, action, chosen, query=None, **more):
    sent = {"action": action, "index": 0, "_selected_action": [case.pk for case in chosen], **more}
    return text_of(client.post(url(LIST, **query or {}), sent, follow=True))


def test_a_search_finds_values_in_any_case_and_never_keys(root):
    said = 'ÜBER  die\nBrücke, 100% "sicher" (a+b)'
    edited = CaseFactory(name="short", inputPayload={"message": "at first"})
    cases.update_case(case=edited, fields={"inputPayload": {"message": {"deep": [said, 42]}}})
    records = [
        {"name": "long", "inputPayload": {"message": "filler " * 400 + said}},
        {"name": "apart", "messages": [{"role": "user", "content": "Brücke, über die"}]},
    ]
    imports.import_cases(workflow=edited.workflow, entries=cases_from_records(records, source="a"))

    assert "Brücke, über die" in text_of(root.get(url(LIST)))
    assert found(root, q="BRÜCKE u\u0308ber") == ["apart", "long", "short"]
    for search in ('"über die brücke"', "“die BRÜCKE”", "100%", "(a+b)", '"die brücke'):
        assert found(root, q=search) == ["long", "short"], search
    for search in ("message", "deep", "user", "inputPayload", "first", "1_0", "a.b", "\\"):
        assert found(root, q=search) == [], search
    assert found(root, q="42") == found(root, q=f"#{edited.pk}") == ["short"]


def test_the_list_shows_each_cases_input(root):
    CaseFactory(name="late", inputPayload={"message": "Where is my parcel?"})
    assert "Where is my parcel?" in text_of(root.get(url(LIST)))


def test_a_selection_is_tagged_filtered_and_disabled(root, login):
    workflow = WorkflowFactory()
    a, b, c = (CaseFactory(workflow=workflow, name=name) for name in "abc")
    cases.update_case(case=c, fields={"tags": ["VIP", "vips"]})
    assert "Nothing was changed. Type a tag" in act(root, "add_tag", [a], tag="x, y")
    assert "Added 'vip' to 1 case." in act(root, "add_tag", [a], tag=" vip ")
    assert "Added 'vip' to 1 case." in act(root, "add_tag", [a, b], tag="vip")
    assert (found(root, tag="vip"), found(root, tag="other")) == (["a", "b"], [])
    assert EvaluationCase.objects.get(pk=a.pk).current.groups == {"tags": ["vip"]}

    act(login("reviewer"), "disable", [c])
    assert "Disabled 2 cases." in act(
        root, "disable", [a], {"tag": "vip", "q": "ok"}, select_across=1
    )
    assert "Enabled 1 case." in act(root, "enable", [b, c])
    assert found(root, enabled__exact=0) == ["a"]
    assert "Removed 'vip' from 1 case." in act(root, "remove_tag", [b, c], tag="vip")
    assert found(root, tag="vip") == ["a"]


def listed(client, model, word):
    page = client.get(url(f"registry_{model}_changelist", q=word))
    return page.context["cl"].result_count


def test_no_search_matches_a_digest_or_a_key_by_chance(root):
    workflow = WorkflowFactory()
    records = [{"inputPayload": {"question": "Where? " + "z" * n}} for n in range(60)]
    imports.import_cases(workflow=workflow, entries=cases_from_records(records, source="s"))
    generated = workflow.cases.first().name
    CaseFactory(workflow=workflow, name="Order 20260407", inputPayload={"m": "Hi"})
    CaseFactory(workflow=workflow, name="seat-3fa4b2c1", inputPayload={"m": "Seat 7"})

    assert listed(root, "evaluationcase", "7") == 2
    assert listed(root, "caserevision", generated[-8:-3]) == 0
    assert listed(root, "caserevision", "question") == 0
    assert listed(root, "caserevision", "where") == 60
    for model in ("evaluationcase", "caserevision"):
        assert [listed(root, model, word) for word in (generated, generated[-8:])] == [1, 1]


def test_an_action_that_empties_the_last_page_keeps_the_filters(root):
    workflow = WorkflowFactory()
    records = [{"name": f"late {n}", "inputPayload": {"n": n}} for n in range(101)]
    imports.import_cases(workflow=workflow, entries=cases_from_records(records, source="s"))
    CaseFactory(workflow=workflow, name="other")
    address = url("registry_evaluationcase_changelist", q="late", enabled__exact=1, p=3)
    chosen = {"action": "disable", "index": 0, "_selected_action": workflow.cases.first().pk}
    shown = root.post(address, chosen, follow=True).context["cl"]
    assert (shown.query, shown.result_count, shown.page_num) == ("late", 100, 2)
