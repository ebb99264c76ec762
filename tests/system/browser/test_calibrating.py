"""From the random queue to a better criterion, with a real browser, worker and command."""

import json
import re

from playwright.sync_api import expect

from tests.registry.api.support import Api
from tests.registry.api.test_calibration import judged_flow, reword
from tests.registry.cli.project import Project
from tests.registry.cli.test_calibrate import GOOD, SAID, measure, part, suite_keys
from tests.system.browser.test_journey import click, log_in, press, says


def test_labels_from_the_queue_judge_a_new_wording_here_and_in_a_suite(page, deployment, model):
    project, server = Project(deployment, model), deployment.serve()
    flow = judged_flow(Api(url=server.url), model)
    flow.batch()
    log_in(page, server, f"{server.url}/admin/registry/workflow/{flow.id}/change/")
    click(page, "Judge and reviewers")
    click(page, "Label answers at random")
    for count in range(len(SAID)):
        says(page, f"{count} labelled so far")
        name = page.locator("h1").inner_text().strip()
        press(page, "p" if GOOD[name] else "f", "Control+Enter")
    says(page, "The judge agrees with 4 of 6 labels")
    expect(page.locator(".figures")).to_contain_text(re.compile(r"Corrected\s*50%"))

    reword(flow, "date")
    page.reload()
    click(page, "Ask the judge")
    says(page, "The judge agrees with 6 of 6 labels")
    says(page, 'previous judge"It says sorry."')

    project.edit(**suite_keys())
    project.run()
    file, own = (
        project.folder / "labels.jsonl",
        {"caseName": "a", "passed": False, "rawOutput": "x"},
    )
    file.write_text(json.dumps(own))
    pull = ("pull", "--labels", file.name, "--workflow", "Orders")
    for _ in range(2):
        pulled = project.evalreg(*pull, EVALREG_URL=server.url)
        assert "6 labels from reviewers, 6 of them drawn at random" in pulled.stdout
    lines = list(map(json.loads, file.read_text().splitlines()))
    assert (lines[0], len(lines)) == (own, 7)
    found = measure(project)
    assert part(found, ("labelled", "falsePasses", "correctedRate")) == (7, 1, 0.5)
    assert "count as drawn" not in " ".join(found["notes"])

    file.write_text('{"name": "a case", "inputPayload": {"q": 1}}')
    project.evalreg(*pull, EVALREG_URL=server.url, exits=2)
    assert "a case" in file.read_text()
