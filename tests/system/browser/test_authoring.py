"""An author's work in a real browser, which has ways of its own with text."""

import json
import re

from playwright.sync_api import expect

from tests.registry.admin.test_case_form import AWKWARD
from tests.registry.api.support import Api
from tests.system.browser.test_journey import click, log_in, says

SHEET = "Question,Expected answer,Never\nCapital of France?,Paris,Lyon\nCapital of Peru?,Lima,\n"


def test_an_author_writes_tries_imports_and_disables_cases(page, deployment, model):
    model.answer = "It is Rome."
    server = deployment.serve("--no-worker")
    flow = Api(url=server.url).flow()
    template = {"promptMode": "TEMPLATE", "promptText": "{{asked}}", "outputFormat": "TEXT"}
    flow.create("/prompt-versions", {"version": "v2", **template})
    cases = f"{server.url}/admin/registry/evaluationcase/"

    log_in(page, server, f"{cases}add/")
    page.get_by_label("Input: asked").fill("Capital of Italy?")
    click(page, "Add a reference")
    page.keyboard.type("city")
    page.keyboard.press("Tab")
    page.keyboard.type("Rome")
    for check, value in (("Is no longer than", "2"), ("Contains a text", "city")):
        page.get_by_text("Add a check").click()
        click(page, check)
        page.keyboard.type(value)
    page.get_by_label("More checks: kind of value").last.select_option("reference")
    page.get_by_label("Model name", exact=True).fill("test-model")
    page.keyboard.press("Enter")
    says(page, "Score 50.00")
    page.get_by_label("More checks: remove this row").first.click()
    expect(page.get_by_text("Try it again")).to_be_visible()
    page.get_by_label("Name", exact=True).fill("Italy")
    page.keyboard.press("Enter")
    says(page, "This case has not run yet")
    (italy,) = flow.get("/evaluation-cases")
    assert italy["checks"] == [{"type": "contains", "valueFrom": "reference.city"}]

    awkward = flow.create("/evaluation-cases", AWKWARD)
    page.goto(f"{cases}{awkward['id']}/edit/")
    click(page, "Save case")
    expect(page.locator(".messagelist")).to_contain_text("Nothing was changed.")
    assert json.dumps(flow.get(f"/evaluation-cases/{awkward['id']}")) == json.dumps(awkward)

    page.goto(f"{cases}import/")
    file = {"name": "sheet.csv", "mimeType": "text/csv", "buffer": SHEET.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)
    page.get_by_label("Never holds").select_option("forbiddenClaims")
    says(page, 'answer must contain "Lima"')
    click(page, "Import 2 cases")
    says(page, "Imported: 2 new")

    export = page.request.get(f"{server.url}/admin/registry/workflow/{italy['workflowId']}/export/")
    renamed = export.body().replace(b'"Italy"', b'"Rome"')
    page.goto(f"{cases}import/")
    page.get_by_label("File", exact=True).set_input_files(file | {"buffer": renamed})
    says(page, re.compile(r"Updated\s+Rome\s+name\s+Italy\s+Rome"))
    expect(page.get_by_label("evalregId holds")).to_be_hidden()

    page.set_viewport_size({"width": 390, "height": 900})
    page.goto(f"{cases}?q=%22CAPITAL+of%22")
    expect(page.get_by_label("Action:")).to_be_in_viewport(ratio=1)
    assert page.get_by_label("Action:").bounding_box()["width"] > 150
    page.locator("#action-toggle").check()
    page.get_by_label("Action:").select_option("disable")
    click(page, "Go")
    says(page, "Disabled 3 cases")
