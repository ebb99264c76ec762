"""A login that ends while a form is being filled in."""

import re

from playwright.sync_api import expect

from tests.registry.api.support import Api
from tests.system.browser.test_journey import click, log_in, says

CASES = {"name": "cases.csv", "mimeType": "text/csv", "buffer": b"name,input.a\nimported,1\n"}


def log_in_and_send(page, server):
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(re.search(r"admin / (\S+)", server.output())[1])
    click(page, "Log in and send")


def test_a_review_outlasts_the_login(tabs, deployment):
    server = deployment.serve("--no-worker", "--example")
    page = tabs.new_page()
    log_in(page, server, f"{server.url}/admin/registry/evaluationrun/1/change/")
    page.locator("[name=reviewer_notes]").fill("مرحبا\nThe date is missing.")
    tabs.clear_cookies()
    page.keyboard.press("Control+Enter")
    log_in_and_send(page, server)
    says(page, "Saved run 1")

    run = Api(url=server.url).get("/1/evaluation-runs/1")
    assert run["reviewerNotes"] == "مرحبا\nThe date is missing."


def test_typed_text_and_a_chosen_file_outlast_the_login(tabs, deployment):
    server = deployment.serve("--no-worker")
    page = tabs.new_page()

    log_in(page, server, f"{server.url}/admin/registry/workflow/add/")
    page.get_by_label("Name").fill("Orders")
    page.get_by_label("Description").fill('Größe\n\n  "two"')
    tabs.clear_cookies(name="evalreg_session")
    page.get_by_label("Name").press("Enter")
    log_in_and_send(page, server)
    expect(page.locator("h1")).to_contain_text("Orders")

    # The preview is sent by a script, so this page stays and the login takes another tab.
    page.goto(f"{server.url}/admin/registry/evaluationcase/import/")
    tabs.clear_cookies(name="evalreg_session")
    page.locator("[name=file]").set_input_files(CASES)
    link = page.get_by_role("link", name="Log in again in a new tab")
    log_in(other := tabs.new_page(), server, server.url + link.get_attribute("href"))
    says(other, "Orders")
    click(page, "Preview")
    says(page, "imported")

    tabs.clear_cookies(name="evalreg_session")
    click(page, "Import 1 case")
    log_in(other, server, server.url + link.get_attribute("href"))
    says(other, "Orders")
    click(page, "Preview")
    click(page, "Import 1 case")
    says(page, "Imported: 1 new")

    api = Api(url=server.url)
    (workflow,) = api.get()
    assert workflow["description"] == 'Größe\n\n  "two"'
    assert [case["name"] for case in api.get(f"/{workflow['id']}/evaluation-cases")] == ["imported"]
