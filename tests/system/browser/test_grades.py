"""Partial credit in a real browser."""

import json

from playwright.sync_api import expect

from tests.registry.api.support import Api
from tests.system.browser.test_journey import MARKUP, click, log_in, says

ITEMS = [{"sku": "pen", "price": 2}, {"sku": "ink", "price": 9.5}, {"sku": "cap", "price": 1}]
RIGHT_EDGE = "element => element.getBoundingClientRect().right"


def test_an_author_adds_the_checks_and_a_reviewer_sees_the_differences(page, deployment, model):
    server = deployment.serve()
    flow = Api(url=server.url).flow()
    case = flow.case("invoice", expectedOutput=None)

    log_in(page, server, f"{server.url}/admin/registry/evaluationcase/{case['id']}/edit/")
    for check, value in (("Has a list of records", json.dumps(ITEMS)), ("Is a date", "03/04/2026")):
        page.get_by_text("Add a check").click()
        click(page, check)
        page.keyboard.insert_text(value)
    page.get_by_label("In the field").first.fill("items")
    page.get_by_label("Pair by the field").fill("sku")
    page.get_by_label("Fields' own checks").fill('{"price": {"tolerance": 0.01}}')
    page.get_by_label("Grade that passes").fill("0.4")
    page.get_by_label("Metric").first.fill("items")
    page.get_by_label("In the field").last.fill("due")
    page.get_by_label("Order of").select_option("DMY")
    click(page, "Save case")
    says(page, "be the date 2026-04-03")

    model.answer = json.dumps({"due": "3 April 2026", "items": ITEMS[:2]})
    old = flow.finish(flow.queue())
    wrong = [ITEMS[0], ITEMS[0], {"sku": "ink", "price": MARKUP}, {"sku": "cap"}]
    model.answer = json.dumps({"due": "3 April 2026", "items": wrong})
    new = flow.finish(flow.queue(thresholds=[{"metric": "items", "figure": "f1", "min": 0.7}]))

    ids = f"baselineBatchId={old['id']}&candidateBatchId={new['id']}"
    page.goto(f"{server.url}/admin/compare/?{ids}")
    says(page, "The grade is lower for items (records): 0.8 -> 0.615.")
    differences = page.locator("table.differences").last
    expect(differences).to_contain_text(MARKUP)
    expect(differences).to_contain_text("repeated record")
    page.goto(f"{server.url}/admin/registry/evaluationrun/{flow.runs(new)[0]['id']}/change/")
    says(page, "grade 0.615")
    page.set_viewport_size({"width": 1100, "height": 900})
    table, check = page.locator("table.differences"), page.locator(".checks > li:has(table)")
    assert table.evaluate(RIGHT_EDGE) <= check.evaluate(RIGHT_EDGE)
    assert table.get_by_text("nothing").first.evaluate("word => word.getClientRects().length") == 1
