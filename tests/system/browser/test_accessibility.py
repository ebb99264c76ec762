"""The main pages, in both themes, on a desk and on a phone."""

import json

from axe_playwright_python.base import AXE_SCRIPT

from tests.model_server import Status
from tests.registry.api.support import Api
from tests.system.browser.test_journey import log_in

MARKDOWN = "# Order\n\nIt comes on **Monday**.\n\n| item | count |\n|---|---|\n| Lamp | 2 |"
LISTS = ("evaluationbatch", "evaluationcase", "evaluationrun", "promptversion", "baseline")
# Each pair of these that overlap, and each cell that is too narrow to hold a word.
LAYOUT_FAULTS = """() => {
  const shown = (selector) => [...document.querySelectorAll(selector)]
    .filter((each) => each.checkVisibility())
    .map((each) => [each.innerText.slice(0, 30), each.getBoundingClientRect()]);
  const blocks = shown(`.topbar > *, h1, .heading .btn, .object-tools a, #changelist-filter,
    .changelist-form-container, .panel:not(.panel .panel)`);
  const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 1;
  return [
    ...blocks.flatMap(([one, a], index) => blocks.slice(index + 1)
      .filter(([, b]) => overlap(a, b)).map(([other]) => `${one} overlaps ${other}`)),
    ...shown("td").filter(([text, box]) => text.length > 20 && box.width < 50)
      .map(([text]) => `${text} is squeezed`),
    ...(document.documentElement.scrollWidth > innerWidth ? ["The page scrolls sideways"] : []),
  ];
}"""

# Filtered in the page, since handing over axe's whole report takes longer than making it.
AXE_FAULTS = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
  .filter(({ impact }) => ["serious", "critical"].includes(impact))
  .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 200)}`))"""


def main_pages(server, model):
    """Fills the registry with a regression, reviews, an error, a manual run and auto."""
    flow = Api(url=server.url).flow()
    for name in ("steady", "broken", "reviewed"):
        flow.case(name, expectedOutput=None, requiredFacts=["monday"], forbiddenClaims=["refund"])
    flow.case("judged", expectedOutput=None, checks=[{"type": "judge", "criterion": "It is kind."}])
    text = {"promptMode": "TEMPLATE", "promptText": "{{message}}", "outputFormat": "TEXT"}
    prompt = flow.create("/prompt-versions", {"version": "v2", **text})["id"]
    settings = {"promptVersionId": prompt, "judge": {"modelName": "judge"}}

    def batch(options=(), **answers):
        verdict = json.dumps({"verdict": True, "reason": "It is."})
        model.answer = lambda call: (
            verdict if call.body["model"] == "judge" else answers.get(call.prompt, MARKDOWN)
        )
        return flow.batch(**settings, **dict(options))

    old, errored = batch({"repeats": 5}), batch(steady=Status(400))
    baseline = flow.create("/baselines", {"name": "live", "batchId": old["id"], "gate": "strict"})
    auto = batch({"repeats": "auto", "baseline": "live"}, broken="A refund.")
    new = batch(broken="A **refund**.", reviewed="No refund.")
    _, broken, *reviewed = flow.runs(new)
    for run in reviewed:
        flow.review(run, passed=not run["passed"], score=50, reviewerNotes="Read it once more.")
    manual = flow.run("steady", provider="MANUAL", **settings)
    case, pair = flow.cases["broken"]["id"], f"baselineId={baseline['id']}"
    pair += f"&candidateBatchId={new['id']}"
    flow.case("added")
    several = "&".join(f"batchId={each['id']}" for each in (old, errored, auto, new))
    compared = (f"?{pair}", f"?candidateBatchId={auto['id']}", f"batches/?{several}")
    rows = (
        f"evaluationbatch/{old['id']}/approve/",
        *(f"{name}/" for name in LISTS),
        *(f"workflow/{flow.id}/{part}/" for part in ("change", "trend", "agreement", "label")),
        *(f"evaluationbatch/{each['id']}/change/" for each in (new, errored, auto)),
        *(f"evaluationcase/{case}/{part}/" for part in ("change", "edit")),
        *(f"evaluationrun/{run['id']}/change/" for run in (manual, reviewed[0])),
        f"evaluationrun/{broken['id']}/change/?queue=regressions&{pair}",
        f"promptversion/{prompt}/change/",
        *("evaluationbatch/add/", "evaluationcase/import/", "promptversion/add/"),
        *("evaluationcase/add/", "apitoken/", "apitoken/add/"),
    )
    return [
        "",
        "review/",
        "webhooks/",
        *(f"compare/{each}" for each in compared),
        *(f"registry/{row}" for row in rows),
    ]


def faults_of(page):
    """Colours depend on the theme and layout on the width, so two looks cover all four."""
    page.evaluate(AXE_SCRIPT)
    for theme, width in (("light", 1280), ("dark", 390)):
        page.emulate_media(color_scheme=theme)
        page.set_viewport_size({"width": width, "height": 900})
        page.wait_for_function("() => document.getAnimations().length === 0")
        found = page.evaluate(LAYOUT_FAULTS) + page.evaluate(AXE_FAULTS)
        yield from (f"{page.url} in {theme} at {width}: {fault}" for fault in found)


def test_a_fault_of_either_kind_is_found(page):
    page.set_content('<title>x</title><button></button><p style="width: 600px">Wide</p>')
    found = "\n".join(faults_of(page))
    assert "in light at 1280: button-name: <button></button>" in found
    assert "in dark at 390: The page scrolls sideways" in found


def test_the_main_pages_have_no_serious_fault_and_no_overlap(page, deployment, model):
    server = deployment.serve()
    addresses = main_pages(server, model)
    page.goto(server.url)
    faults = list(faults_of(page))
    log_in(page, server, server.url)
    for address in addresses:
        page.goto(f"{server.url}/admin/{address}", wait_until="networkidle")
        faults += faults_of(page)
    assert not faults, "\n".join(faults)
