"""Collecting cases from a log, in a real browser."""

from pathlib import Path

from tests.registry.api.support import Api
from tests.system.browser.test_journey import click, log_in, says

LOG = Path(__file__).parents[3] / "examples" / "logs" / "gateway.jsonl"


def test_a_log_is_previewed_sampled_and_imported(page, deployment):
    server = deployment.serve("--no-worker")
    flow = Api(url=server.url).flow()
    before = len(flow.get("/evaluation-cases"))

    log_in(page, server, f"{server.url}/admin/registry/evaluationcase/import/")
    page.get_by_label("File", exact=True).set_input_files(LOG)
    says(page, "Preview: 16 new")
    page.get_by_label("Sample", exact=True).fill("3")
    page.keyboard.press("Tab")
    click(page, "Import 3 cases")
    says(page, "Imported: 3 new")
    assert len(flow.get("/evaluation-cases")) == before + 3
