import re

from playwright.sync_api import expect

from tests.registry.api.support import Api
from tests.system.browser.test_journey import log_in


def test_repeats_concurrency_and_pricing_are_remembered_with_the_model(page, deployment):
    server = deployment.serve("--no-worker")
    origin = re.match(r"http://[^/]+", server.url)[0]
    flow = Api(url=origin).flow(cases="a")
    for name, count in (("small", 2), ("large", 5)):
        pricing = {"inputPerMillion": count, "outputPerMillion": 0}
        settings = {"modelName": name, "repeats": count, "concurrency": count + 1}
        body = {"promptVersionId": flow.prompt["id"], "pricing": pricing, **settings}
        flow.create("/evaluation-batches", body)
    log_in(page, server, f"{origin}/admin/registry/evaluationbatch/add/")

    def shows(repeats, concurrency, pricing):
        expect(page.get_by_label("Repeats")).to_have_value(repeats)
        expect(page.get_by_label("Concurrency")).to_have_value(concurrency)
        expect(page.get_by_label("Pricing", exact=True)).to_have_value(re.compile(pricing))

    shows("5", "6", 'inputPerMillion": 5')
    page.get_by_label("Model name", exact=True).fill("unknown")
    shows("5", "6", "^$")
    page.get_by_label("Repeats").fill("9")
    page.get_by_label("Model name", exact=True).fill("small")
    shows("9", "3", 'inputPerMillion": 2')

    page.get_by_label("Model name", exact=True).fill("")
    page.get_by_label("Pricing", exact=True).fill('{"inputPerMillion": 7, "outputPerMillion": 0}')
    page.get_by_role("button", name="Start batch").click()
    expect(page.get_by_label("Model name", exact=True)).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Model name", exact=True).fill("large")
    shows("9", "3", 'inputPerMillion": 7')
