"""Starting batches, putting them side by side and approving one."""

import re
from functools import partial

from playwright.sync_api import expect

from tests.registry.api.support import Api
from tests.system.browser.test_journey import click, log_in, says


def test_a_dearer_model_is_started_costed_and_approved(page, deployment):
    server = deployment.serve()
    origin = re.match(r"http://[^/]+", server.url)[0]
    flow = Api(url=origin).flow(cases="ab")
    pricing = {"inputPerMillion": 1000, "outputPerMillion": 0}
    small = {"modelName": "small", "modelVersion": "2026-01", "pricing": pricing}
    first = flow.batch(**small, repeats=5)
    for name in ("staging", "production"):
        flow.create("/baselines", {"name": name, "batchId": first["id"]})
    held = flow.batch(**small, repeats="auto", baseline="staging", maxCalls=40)
    flow.create(
        "/prompt-versions", {"version": "rash", "promptText": "Go.", "status": "DEPRECATED"}
    )
    log_in(page, server, f"{origin}/admin/registry/evaluationbatch/add/")
    box = partial(page.get_by_label, exact=True)

    expect(box("Prompt version")).to_have_value(str(flow.prompt["id"]))
    box("Model name").fill("large")
    expect(box("Model version")).to_have_value("")
    box("Model name").fill("small")
    expect(box("Model version")).to_have_value("2026-01")

    page.goto(f"{origin}/admin/registry/evaluationbatch/{held['id']}/change/")
    click(page, "Start from this")
    expect(box("Baseline")).to_have_value("staging")
    expect(box("Max calls")).to_have_value("40")
    box("Model name").fill("large")
    box("Model version").fill("2026-01")
    box("Pricing").fill('{"inputPerMillion": 3000, "outputPerMillion": 0}')
    click(page, "Start batch")
    says(page, "Completed")
    large = re.search(r"/(\d+)/change", page.url)[1]

    click(page, "Top up")
    says(page, "10 of 10 runs done")
    click(page, "Approve as baseline")
    expect(box("Baseline name")).to_have_value("staging")

    page.goto(f"{origin}/admin/compare/batches/?batchId={first['id']}&batchId={large}")
    expect(page.locator("#cases tbody tr").first).to_contain_text(re.compile(r"0.0330\s+\+200%"))
