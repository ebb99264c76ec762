"""Attaching files in a real browser, and seeing them beside the answers."""

from playwright.sync_api import expect

from tests.attachments import BLUE, PDF, RED, files_in
from tests.registry.api.support import GOOD, Api
from tests.system.browser.test_journey import click, log_in, says


def chosen(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def shows(page, name):
    image = page.get_by_alt_text(name).first
    image.scroll_into_view_if_needed()
    expect(image).not_to_have_js_property("naturalWidth", 0)


def test_an_author_attaches_files_and_a_reviewer_sees_them(page, deployment, model):
    model.answer = GOOD
    server = deployment.serve()
    flow = Api(url=server.url).flow()
    cases = f"{server.url}/admin/registry/evaluationcase/"

    log_in(page, server, f"{cases}add/")
    page.get_by_label("Name", exact=True).fill("Scan")
    page.get_by_label("Required facts", exact=True).fill("OK")
    page.get_by_label("Add images or PDFs").set_input_files(
        [chosen("front.png", RED), chosen("terms.pdf", PDF)]
    )
    click(page, "Save case")
    says(page, "This case has not run yet")
    shows(page, "terms.pdf")

    [case] = flow.get("/evaluation-cases")
    page.goto(f"{cases}{case['id']}/edit/")
    page.get_by_role("checkbox", name="terms.pdf").uncheck()
    page.get_by_label("Model name", exact=True).fill("test-model")
    page.keyboard.press("Enter")
    says(page, "Score 100.00")
    assert files_in(model.calls[0]) == [RED]
    click(page, "Save case")
    says(page, "Saved.")

    page.goto(f"{cases}import/")
    table = chosen("cases.csv", b"name,attachments,requiredFacts\nBack,scans/back.png,OK\n")
    page.locator("[name=file]").set_input_files(table)
    says(page, "'scans/back.png' was not uploaded")
    page.get_by_label("Images and PDFs").set_input_files(chosen("back.png", BLUE))
    page.locator("[name=confirm]").click()
    says(page, "Imported: 1 new")

    first, second = flow.batch(), flow.batch()
    page.goto(f"{server.url}/admin/registry/evaluationrun/{flow.runs(first)[0]['id']}/change/")
    shows(page, "front.png")
    page.goto(f"{server.url}/admin/compare/batches/?batchId={first['id']}&batchId={second['id']}")
    shows(page, "scans/back.png")
