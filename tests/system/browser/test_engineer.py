"""An engineer's day: an outage, changed cases, a choice of models and a retired baseline."""

import threading

from playwright.sync_api import expect

from tests.model_server import Status
from tests.registry.api.support import BAD, GOOD, Api, asked, by_case
from tests.system.browser.test_journey import click, log_in, says


def test_an_outage_and_changed_cases_hide_no_regression(page, deployment, model):
    server = deployment.serve()
    flow = Api(url=server.url).flow(cases="ab")
    flow.create("/baselines", {"name": "production", "batchId": flow.batch()["id"]})
    log_in(page, server, f"{server.url}/admin/")
    says(page, "Batch 1 is the baseline")

    seen = threading.Event()
    model.answer = lambda call: Status(503, "busy") if asked(call) == "a" else seen.wait(90) and BAD
    flow.queue(modelName="small")
    page.reload()
    click(page, "Batch 2")
    says(page, "1 call failed and will be tried again")
    seen.set()
    says(page, "1 errored, retry")
    model.answer = by_case(b=BAD)
    click(page, "Compare")
    click(page, "1 errored, retry")
    says(page, "Batch 3 against production")
    says(page, "Approve batch 3")

    flow.case("c")
    flow.edit("a", inputPayload={"message": "mended"})
    model.answer, model.calls[:] = GOOD, []
    page.reload()
    click(page, "Bring up to today's cases")
    click(page, "Approve batch 4 as production")
    says(page, "Batch 5 against production")
    says(page, "1 case regressed: 'b'")
    assert sorted(map(asked, model.calls)) == ["c", "c", "mended", "mended"]

    click(page, "Orders")
    says(page, "1 regression to review")
    click(page, "Side by side")
    for batch in (4, 5):
        page.get_by_label(f"Batch {batch} ").check()
    click(page, "Show side by side")
    expect(page.locator("#cases tbody tr > *")).to_have_text(["b", "Passed 100", "Failed 0"])

    click(page, "Orders")
    click(page, "Retire…")
    click(page, "Retire")
    says(page, "Every baseline is retired")
