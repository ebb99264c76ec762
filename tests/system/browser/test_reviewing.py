"""A reviewer's work in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.registry.api.support import BAD, Api, asked
from tests.system.browser.test_journey import click, log_in, press, says

ARABIC = "سيصل طلبك يوم الاثنين!"
# Letters run leftwards in any layout. The mark at the end does only in the right one.
READS_LEFTWARDS = """(element, words) => {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (!texts.nextNode().data.includes(words));
  const left = (offset) => {
    const range = new Range(), start = texts.currentNode.data.indexOf(words) + offset;
    range.setStart(texts.currentNode, start);
    range.setEnd(texts.currentNode, start + 1);
    return range.getBoundingClientRect().left;
  };
  return left(words.length - 1) < left(words.length - 2);
}"""

LINES_TAKEN = """(element) => {
  const range = new Range();
  range.selectNodeContents(element);
  return range.getClientRects().length;
}"""

# Of each key hint against what lies behind it. axe-core passes no verdict on a single letter.
KEY_CONTRASTS = """(keys) => keys.map((key) => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const paint = (colour, opacity = 1) => {
    Object.assign(canvas, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((part) => part / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const styles = [];
  for (let at = key; at; at = at.parentElement) styles.unshift(getComputedStyle(at));
  const behind = styles.map((style) => paint(style.backgroundColor)).at(-1);
  const text = paint(styles.at(-1).color, styles.reduce((all, { opacity }) => all * opacity, 1));
  return [key.innerText, Math.max(text, behind) / Math.min(text, behind)];
})"""


@pytest.fixture
def server(deployment):
    return deployment.serve()


@pytest.fixture
def flow(server):
    return Api(url=server.url).flow()


def address(server, kind, row):
    return f"{server.url}/admin/registry/evaluation{kind}/{row['id']}/change/"


def text_prompt(flow, **more):
    fields = {"promptMode": "TEMPLATE", "promptText": "Reply to {{message}}", "version": "text"}
    return flow.create("/prompt-versions", fields | {"outputFormat": "TEXT"} | more)["id"]


def test_reviews_outlast_a_correction_and_k_returns_to_the_run_just_saved(
    page, server, flow, model
):
    for name in ("first", "second", "third"):
        flow.case(name)
    model.answer = BAD
    log_in(page, server, address(server, "batch", flow.batch()))
    click(page, "Review 3 failures")
    press(page, "p", "n")
    page.keyboard.type("Close enough.")
    press(page, "Control+Enter")
    says(page, "Failures: 2 left")
    press(page, "k")
    expect(page.locator("#history")).to_contain_text("Close enough.")
    press(page, "j")

    expect(page.locator("h1")).to_contain_text("second")
    flow.edit("second", expectedOutput={"status": "WRONG"})
    page.reload()
    click(page, "Rescore batch 1")
    expect(page.locator("#history .badge")).to_contain_text(["Passed", "Failed"])
    says(page, "Failures: 1 left")
    press(page, "j")
    expect(page.locator("h1")).to_contain_text("third")
    press(page, "Control+Enter")
    says(page, "That was the last one")
    expect(page.locator("#runs")).to_contain_text("reviewed by admin Close enough.")
    press(page, "k")
    expect(page.locator("h1")).to_contain_text("third")


def test_a_changed_paste_loses_the_result_that_the_first_was_given(page, server, flow, model):
    judged = {"checks": [{"type": "judge", "criterion": "It is kind."}], "expectedOutput": None}
    flow.case("a", scoringRules={"criticalForbiddenClaims": ["refund"]}, **judged)
    model.answer = json.dumps({"verdict": True, "reason": "It is warm."})
    prompt = text_prompt(flow, systemPrompt="Be kind.")
    run = flow.run(provider="MANUAL", promptVersionId=prompt, judge={"modelName": "judge"})
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    log_in(page, server, address(server, "run", run))
    for label, text in (("system prompt", "Be kind."), ("prompt", "Reply to a")):
        click(page, f"Copy the {label}")
        expect(page.get_by_label(f"Copy the {label}")).to_have_text("Copied")
        assert page.evaluate("navigator.clipboard.readText()") == text

    paste, passed = page.get_by_label("Paste the output"), page.get_by_role("radio", name="Pass")
    paste.fill("It comes\nsoon.")
    press(page, "Control+Enter")
    says(page, "The judge: It is warm.")
    paste.press("Control+End")
    paste.press("Enter")
    expect(passed).to_be_checked()
    page.keyboard.type("Have a refund.")
    expect(passed).not_to_be_checked()
    press(page, "Control+Enter")
    expect(page.get_by_role("radio", name="Fail")).to_be_checked()
    press(page, "Control+Enter")
    says(page, "as failed")
    saved = flow.get(f"/evaluation-runs/{run['id']}")
    assert saved["rawOutput"] == "It comes\nsoon.\nHave a refund."
    assert sorted(check["passed"] for check in saved["checkResults"]) == [False, True]


def test_markdown_loads_nothing_and_its_source_is_one_key_away(page, server, flow, model):
    flow.case("a", expectedOutput=None, requiredFacts=["Monday"])
    model.answer = f"**Monday**\n\n![map]({model.url}/map.png) <img src='{model.url}/a.png'>"
    run = flow.execute(flow.run(promptVersionId=text_prompt(flow)))
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    log_in(page, server, address(server, "run", run))
    expect(page.locator(".markdown strong")).to_be_visible()
    expect(page.locator(".output")).to_be_hidden()
    press(page, "m")
    expect(page.locator(".output")).to_be_visible()
    expect(page.locator(".output")).to_have_text(model.answer)
    assert all(url.startswith(server.url) for url in requests)


def test_code_is_shown_as_written_arrays_are_laid_out_and_numbers_stay_whole(
    page, server, flow, model
):
    code = "class A:\n    def __init__(self, *a, **b):\n        self.c = a*b*c"
    table = f"| {'| '.join('abcd')}|\n{'|-' * 4}|\n| {'word ' * 60}{'| 1 234 567.89 ' * 3}|"
    answers = {"code": code, "table": table, "array": '[{"price": 1.10}, {"price": 1e3}]'}
    for name in answers:
        flow.case(name, expectedOutput=None, requiredFacts=["Monday"])
    model.answer = lambda call: answers[call.prompt.split()[-1]]
    log_in(page, server, address(server, "batch", flow.batch(promptVersionId=text_prompt(flow))))
    click(page, "Review 3 failures")
    shown = page.locator(".answered :is(.output, .markdown, .when-source:is(pre)):visible")
    for _ in answers:
        name = page.locator("h1 bdi").inner_text()
        if name == "code":
            assert shown.inner_text() == code
            press(page, "m")
            expect(page.locator(".markdown")).to_be_visible()
        elif name == "table":
            assert page.locator(".markdown td").last.evaluate(LINES_TAKEN) == 1
        else:
            assert "price: 1.10\n" in shown.inner_text()
            press(page, "m")
            assert shown.inner_text() == answers[name]
        with page.expect_navigation():
            press(page, "j")


def test_the_score_follows_the_result_after_an_error_a_conflict_and_going_back(
    page, server, flow, model
):
    flow.case("a")
    model.answer = BAD
    (run,) = flow.runs(flow.batch())
    log_in(page, server, address(server, "run", run))
    score, reasons = page.get_by_label("Score"), page.get_by_label("Reasons")
    page.get_by_label("Confidence").fill("101")
    press(page, "Control+Enter")
    says(page, "Nothing was saved")
    press(page, "p")
    expect(score).to_have_value("100", timeout=2000)
    expect(reasons).to_have_value("")

    page.get_by_label("Confidence").fill("")
    flow.review(run, passed=False, score=10)
    press(page, "Control+Enter")
    says(page, "while you had it open")
    press(page, "f")
    expect(score).to_have_value("0")
    reasons.fill("Curt.")
    press(page, "Escape", "p", "e")
    expect(page).to_have_url(re.compile("/edit/"))
    page.goto(address(server, "run", run))
    press(page, "e")
    expect(page).to_have_url(re.compile("/edit/"))
    page.go_back()
    expect(reasons).to_have_value("Curt.")
    expect(score).to_have_value("100")
    press(page, "Control+Enter")
    expect(page.locator("#history li").first).to_contain_text("Passed 100.00")


def test_keys_judge_a_paste_and_none_discards_it(page, server, flow):
    for name in "ab":
        flow.case(name)
    flow.queue(provider="MANUAL")
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    log_in(page, server, f"{server.url}/admin/review/?queue=pending&batchId=1")
    paste = page.get_by_label("Paste the output")
    expect(paste).to_be_visible()
    page.evaluate("(text) => navigator.clipboard.writeText(text)", BAD)
    press(page, "Control+v", "p")
    expect(paste).to_have_value(BAD, timeout=2000)
    expect(page.get_by_role("radio", name="Pass")).to_be_checked()

    press(page, "n", "x", "Escape", "e")
    click(page, "Save case")
    says(page, "What you typed here earlier is back")
    press(page, "j")
    expect(paste).to_have_value("")
    press(page, "k")
    expect(paste).to_have_value(BAD)
    press(page, "f", "Control+Enter")
    says(page, "as failed")
    press(page, "k")
    expect(page.locator("#history li").first).to_contain_text(re.compile(r"Failed 0.00[\s\S]*x"))
    expect(paste).to_have_value("")


def test_each_piece_of_text_has_its_own_direction(page, server, flow, model):
    flow.case(ARABIC, expectedOutput=None, requiredFacts=[f"لا {ARABIC}"], notes=ARABIC)
    model.answer = lambda call: json.dumps({"reply": ARABIC}) if asked(call) else f"- {ARABIC}"
    as_json, as_text = flow.batch(), flow.batch(promptVersionId=text_prompt(flow))
    log_in(page, server, server.url)
    for batch in (as_json, as_text):
        (run,) = flow.runs(batch)
        flow.review(run, passed=False, score=0, reviewerNotes=ARABIC, failureReasons=[ARABIC])
        for kind, row in (("run", run), ("batch", batch), ("case", flow.cases[ARABIC])):
            page.goto(address(server, kind, row))
            pieces = page.get_by_text(ARABIC).and_(page.locator("main :not(textarea):visible"))
            assert pieces.count() > 1
            for piece in pieces.all():
                assert piece.evaluate(READS_LEFTWARDS, ARABIC), piece.inner_html()


def test_no_sign_of_a_mixed_list_is_cut_off_and_no_control_reorders_text(page, server, flow, model):
    flow.case("a", expectedOutput=None, requiredFacts=["Monday"])
    model.answer = f"- {ARABIC}\n- Pay \u202e001$"
    run = flow.execute(flow.run(promptVersionId=text_prompt(flow)))
    log_in(page, server, address(server, "run", run))
    item = page.locator(".markdown li").last
    assert item.locator(".sign").bounding_box()["x"] > page.locator(".markdown").bounding_box()["x"]
    assert not item.evaluate(READS_LEFTWARDS, "001$")


def test_lists_give_text_its_own_direction(page, server, flow):
    flow.case(ARABIC)
    old, new = flow.batch(), flow.batch()
    flow.review(flow.runs(new)[0], passed=False, score=0, reviewerNotes=ARABIC)
    log_in(page, server, server.url)
    lists = (f"registry/{name}/" for name in ("evaluationcase", "evaluationrun", "result"))
    for name in (*lists, f"compare/?baselineBatchId={old['id']}&candidateBatchId={new['id']}"):
        page.goto(f"{server.url}/admin/{name}")
        pieces = page.get_by_text(ARABIC).and_(page.locator("main :visible"))
        assert pieces.count() > 0, name
        for piece in pieces.all():
            assert piece.evaluate(READS_LEFTWARDS, ARABIC), (name, piece.inner_html())


def test_key_hints_can_be_read_in_both_themes(page, server, flow, model):
    for name in "ab":
        flow.case(name)
    model.answer = BAD
    log_in(page, server, address(server, "batch", flow.batch()))
    click(page, "Review 2 failures")
    says(page, "Failures: 2 left")
    for theme in ("light", "dark"):
        page.emulate_media(color_scheme=theme)
        page.wait_for_function("() => document.getAnimations().length === 0")
        found = page.locator("kbd:visible").evaluate_all(KEY_CONTRASTS)
        assert {"P", "F", "J"} <= {key for key, _ in found}
        assert [(key, ratio) for key, ratio in found if ratio < 4.5] == [], theme
