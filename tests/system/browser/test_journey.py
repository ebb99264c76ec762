"""A real server, a real worker and a real browser."""

import json
import re
import threading

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)>"
CASES = f"""name,question,expected.status,forbiddenClaims
late parcel,Where is it?,OK,refund
lost parcel,It never came,OK,refund
{MARKUP},Is this bold?,OK,refund
"""


def log_in(page, server, address):
    page.goto(address)
    page.get_by_label("Username").fill("admin")
    page.get_by_label("Password").fill(re.search(r"admin / (\S+)", server.output())[1])
    page.get_by_role("button", name="Log in").click()


def click(page, name):
    link, button = (page.get_by_role(role, name=name, exact=True) for role in ("link", "button"))
    page.locator("main").locator(link.or_(button)).first.click()


def says(page, text):
    expect(page.locator("main")).to_contain_text(text)


def press(page, *keys):
    page.wait_for_load_state()
    for key in keys:
        page.keyboard.press(key)


def test_from_an_empty_install_to_an_approved_baseline(page, deployment, model):
    go_on = threading.Event()

    def answer(call):
        if "never came" in call.prompt:
            go_on.wait(90)
        worse = "Be generous" in call.prompt and "Where is it" not in call.prompt
        return json.dumps({"status": "OK", "reply": f"{MARKUP} {'A refund' if worse else 'Soon'}"})

    model.answer = answer
    server = deployment.serve()
    log_in(page, server, server.url)
    click(page, "Create a workflow")
    page.get_by_label("Name").fill("Support")
    click(page, "Create workflow")

    click(page, "Import cases")
    file = {"name": "cases.csv", "mimeType": "text/csv", "buffer": CASES.encode()}
    page.get_by_label("File", exact=True).set_input_files(file)
    says(page, MARKUP)
    click(page, "Import 3 cases")
    says(page, "Imported: 3 new")

    click(page, "Write a prompt")
    page.get_by_label("Prompt text").fill("Answer the customer.")
    click(page, "Save version")
    click(page, "Start a batch")
    page.get_by_label("Model name", exact=True).fill("test-model")
    click(page, "Start batch")
    says(page, "1 of 3 runs done")
    go_on.set()
    says(page, "Completed")

    click(page, "v1")
    click(page, "New version from this")
    page.get_by_label("Prompt text").press("Control+End")
    page.keyboard.type(" Be generous.")
    click(page, "Save version")
    click(page, "Start a batch")
    click(page, "Start batch")
    says(page, "2 Forbidden claim refund")

    click(page, "Compare")
    says(page, "2 cases regressed")
    expect(page.locator(".diff ins")).to_contain_text("Be generous")
    last = page.locator("details.case").last
    last.locator("summary").click()
    expect(last.locator(".output").last).to_contain_text(f"{MARKUP} Soon")
    expect(page.locator("details.case mark.forbidden[title]:visible")).to_have_text("refund")

    click(page, "Review 2 regressions")
    says(page, "Regressions: 2 left")
    press(page, "j")
    expect(page.locator("h1")).to_contain_text(MARKUP)
    press(page, "p", "n")
    page.keyboard.type("A refund is fine, pending approval.")
    press(page, "Control+Enter")
    says(page, "Regressions: 1 left")
    press(page, "p", "Control+Enter")
    says(page, "That was the last one")
    expect(page.locator("#verdict")).to_contain_text("Holds")
    page.locator("details.case summary").last.click()
    says(page, "by admin: A refund is fine, pending approval.")

    page.get_by_label("Note").fill("Generous on purpose.")
    click(page, "Approve")
    says(page, "Batch 2 is now the baseline production")
    says(page, "Generous on purpose.")

    click(page, "Start a batch")
    page.get_by_label("Provider", exact=True).select_option("MANUAL")
    click(page, "Start batch")
    click(page, "Review 3 pending")
    press(page, "o")
    expect(page.get_by_label("Paste the output")).to_be_focused()
    page.keyboard.insert_text('{"status": "LOST"}')
    press(page, "Control+Enter")
    expect(page.get_by_label("Score", exact=True)).to_have_value("50")
    press(page, "Control+Enter")
    says(page, "Pending manual runs: 2 left")


def test_the_printed_link_leads_through_login_to_the_examples_comparison(page, deployment):
    server = deployment.serve("--example", "--no-worker")
    log_in(page, server, re.search(r"Example: +(\S+)", server.output())[1])
    expect(page.locator("#verdict")).to_contain_text("Regressed")
    expect(page.locator("details.case[open] .output")).to_have_count(2)

    page.set_viewport_size({"width": 768, "height": 900})
    assert page.evaluate("document.documentElement.scrollWidth") <= 768
    page.get_by_role("link", name="Overview").click()
    says(page, "No worker is running")
    says(page, "regressions to review")
