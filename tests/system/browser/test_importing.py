"""Settling the conflicts of an edited export in a real browser, which holds the chosen file."""

from playwright.sync_api import expect

from tests.registry.api.support import Api
from tests.system.browser.test_accessibility import faults_of
from tests.system.browser.test_journey import click, log_in, says


def test_an_author_settles_conflicts_while_a_colleague_goes_on_editing(page, deployment):
    server = deployment.serve("--no-worker")
    flow = Api(url=server.url).flow()
    for name in "abc":
        flow.case(name, requiredFacts=["monday"])
    export = flow.send("GET", "/evaluation-cases/export?format=csv").content
    for name in "ab":
        flow.edit(name, enabled=False)

    log_in(page, server, f"{server.url}/admin/registry/evaluationcase/import/")
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": export.replace(b"monday", b"friday")}
    page.get_by_label("File", exact=True).set_input_files(file)
    click(page, "Import 3 cases")
    says(page, "Nothing was imported. Choose what becomes of each conflict.")
    assert list(faults_of(page)) == []

    for side, tally in (("file", "3 updated"), ("registry", "1 updated")):
        page.get_by_label("Choose for all of them").select_option(side)
        says(page, f"Preview: 0 new, {tally}")
    page.get_by_role("radio").first.press("ArrowDown")
    says(page, "Preview: 0 new, 2 updated")
    expect(page.get_by_role("radio", name="Add the file's edits").first).to_be_focused()

    flow.edit("c", notes="Edited after the preview.")
    click(page, "Import 3 cases")
    says(page, "someone changed these cases after your preview")
    click(page, "Import 3 cases")
    says(page, "Imported: 0 new, 1 updated, 2 unchanged")
    facts = {c["name"]: (*c["requiredFacts"], c["enabled"]) for c in flow.get("/evaluation-cases")}
    assert facts == {"a": ("friday", False), "b": ("monday", False), "c": ("monday", True)}
