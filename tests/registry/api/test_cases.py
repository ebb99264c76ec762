import pytest

from tests.registry.api.support import ids, part


def test_a_case_has_defaults_and_lists_newest_first(flow):
    made = flow.case("c", expectedOutput=None, requiredFacts=None, enabled=None)
    names = ("expectedOutput", "requiredFacts", "forbiddenClaims", "scoringRules", "enabled")
    assert part(made, *names) == (None, [], [], None, True)
    assert flow.get(f"/evaluation-cases/{made['id']}") == made
    assert ids(flow.get("/evaluation-cases")) == ids(flow.cases[name] for name in "cba")


def test_a_name_is_unique_within_the_workflow(api, flow):
    duplicate = {"code": "DUPLICATE_RESOURCE"}
    flow.refused(409, "POST", "/evaluation-cases", flow.cases["a"] | {"name": "A"}, **duplicate)
    path = f"/evaluation-cases/{flow.cases['b']['id']}"
    flow.refused(409, "PATCH", path, {"name": "A"}, **duplicate)
    assert flow.get(path) == flow.cases["b"]
    assert api.flow("Other").case("a")["name"] == "a"


def test_every_fault_of_a_case_is_named_at_once(flow):
    body = {"name": " ", "taskType": " ", "inputPayload": {}, "requiredFacts": [""]}
    error = flow.refused(400, "POST", "/evaluation-cases", body)
    assert error["fields"].keys() == body.keys()


def test_a_misspelt_rule_is_refused(flow):
    body = flow.cases["a"] | {"name": "c", "scoringRules": {"strictJsn": True}}
    assert "strictJson" in flow.refused(400, "POST", "/evaluation-cases", body)["message"]


def test_an_edit_changes_only_what_it_names(flow):
    flow.edit("a", requiredFacts=["x"], enabled=False)
    edited = flow.edit("a", expectedOutput=None, enabled=None)
    names = ("inputPayload", "expectedOutput", "requiredFacts", "enabled", "taskType")
    assert part(edited, *names) == ({"message": "a"}, None, ["x"], False, "status")


def test_an_edit_makes_a_revision_and_its_undo_returns_to_the_old_one(flow):
    first = flow.cases["a"]["revisionId"]
    assert flow.edit("a", expectedOutput={"status": "NO"})["revisionId"] != first
    assert flow.edit("a", expectedOutput={"status": "OK"})["revisionId"] == first


@pytest.mark.parametrize("change", [{"enabled": False}, {"taskType": "other"}, {}])
def test_a_case_sent_back_keeps_its_revision(flow, change):
    case = flow.cases["a"]
    assert flow.edit("a", **case | change)["revisionId"] == case["revisionId"]


def test_a_run_keeps_the_revision_that_it_was_created_with(flow):
    run = flow.run()
    flow.edit("a", name="renamed", expectedOutput={"status": "NO"})
    assert part(flow.execute(run), "status", "caseName") == ("PASSED", "a")
    assert part(flow.execute(flow.run()), "status", "caseName") == ("FAILED", "renamed")
