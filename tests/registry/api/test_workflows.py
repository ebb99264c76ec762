import re

import pytest

from tests.registry.api.support import ids, part

DUPLICATE = {"code": "DUPLICATE_RESOURCE"}


def test_a_workflow_is_created_read_and_changed(api):
    made = api.create("", {"name": " Orders ", "description": "Where is it?"})
    assert part(made, "name", "description", "status") == ("Orders", "Where is it?", "ACTIVE")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", made["createdAt"])
    assert api.get(f"/{made['id']}") == made

    changed = api.patch(f"/{made['id']}", {"status": "ARCHIVED", "description": None})
    assert part(changed, "name", "description", "status") == ("Orders", None, "ARCHIVED")
    assert changed["updatedAt"] > made["updatedAt"]


def test_workflows_are_listed_oldest_first(api):
    made = [api.create("", {"name": name}) for name in "cab"]
    assert api.get() == made


@pytest.mark.parametrize(
    ("first", "second"), [("Orders", "ORDERS "), ("Éclair", "e\u0301clair"), ("Straße", "STRASSE")]
)
def test_a_name_is_unique_ignoring_case(api, first, second):
    api.create("", {"name": first})
    other = api.create("", {"name": "Other"})
    assert "name" in api.refused(409, "POST", "", {"name": second}, **DUPLICATE)["fields"]
    api.refused(409, "PATCH", f"/{other['id']}", {"name": second}, **DUPLICATE)
    assert [workflow["name"] for workflow in api.get()] == [first, "Other"]


def test_prompt_versions_start_as_drafts_and_list_newest_first(flow):
    second = flow.create("/prompt-versions", {"version": "v2", "promptText": "  Keep\nspaces. "})
    assert part(second, "status", "changeNotes", "workflowId") == ("DRAFT", None, flow.id)
    assert flow.get(f"/prompt-versions/{second['id']}")["promptText"] == "  Keep\nspaces. "
    assert ids(flow.get("/prompt-versions")) == ids([second, flow.prompt])


def test_a_version_is_unique_within_its_workflow_only(api, flow):
    flow.refused(409, "POST", "/prompt-versions", {"version": "V1", "promptText": "x"}, **DUPLICATE)
    assert api.flow("Other").prompt["version"] == "v1"


def test_only_the_status_and_notes_of_a_prompt_version_change(flow):
    path = f"/prompt-versions/{flow.prompt['id']}"
    changed = flow.patch(path, flow.prompt | {"status": "DEPRECATED", "changeNotes": "Old."})
    assert part(changed, "status", "changeNotes") == ("DEPRECATED", "Old.")

    error = flow.refused(
        400, "PATCH", path, {"promptText": "x", "version": "v9", "status": "DRAFT"}
    )
    assert error["fields"].keys() == {"promptText", "version"}
    assert flow.get(path) == changed
    assert flow.batch()["status"] == "COMPLETED"
