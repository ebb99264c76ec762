"""An author's first day, from an empty registry to a batch."""

import threading

from playwright.sync_api import expect

from tests.model_server import Tools
from tests.system.browser.test_journey import click, log_in, says

TOOLS = "- name: find_order\n  description: Looks an order up.\n- name: refund_order\n"


def add_check(page, kind):
    page.get_by_text("Add a check").click()
    click(page, kind)


def test_a_prompt_with_tools_a_judged_case_and_a_batch(page, deployment, model):
    def answer(call):
        if call.body["model"] == "judge":
            return '{"verdict": "yes"}'
        return Tools([("refund_order", {})]) if call.prompt == "Help: Where is it?" else "Unfilled"

    model.answer = answer
    server = deployment.serve()
    log_in(page, server, f"{server.url}/admin/registry/workflow/add/")
    page.get_by_label("Name").fill("Support")
    click(page, "Create workflow")
    page.goto(f"{server.url}/admin/registry/promptversion/add/")
    page.get_by_label("Prompt text").fill("Help: {{question}}")
    page.get_by_label("Tools").fill(TOOLS)
    click(page, "Save version")
    says(page, "placeholders are filled in")

    page.goto(f"{server.url}/admin/registry/evaluationcase/add/")
    page.get_by_label("Name", exact=True).fill("late")
    page.get_by_label("Input: question").fill("Where is it?")
    add_check(page, "Calls tools")
    page.keyboard.type("refnd")
    page.get_by_label("Must not").check()
    add_check(page, "Meets a criterion, by the judge")
    page.keyboard.type("It is polite.")
    page.get_by_label("Model name", exact=True).fill("shop")
    page.get_by_text("The model that decides").click()
    page.get_by_label("Judge: model name").fill("judge")
    click(page, "Try")
    says(page, "'refnd' is not a known tool. Did you mean 'refund_order'?")
    page.get_by_label("Calls tools").fill("")
    page.get_by_text("Add a known tool").click()
    click(page, "refund_order")
    click(page, "Try")
    expect(page.locator("[data-trial]")).to_contain_text("Failed")
    click(page, "Save case")
    says(page, "This case has not run yet")

    page.goto(f"{server.url}/admin/registry/evaluationbatch/add/")
    page.get_by_label("Model name", exact=True).fill("shop")
    page.get_by_label("Judge: model name").fill("judge")
    click(page, "Start batch")
    says(page, "must not call refund_order")


def test_a_slow_try_is_stopped_or_outrun_and_the_form_stays(page, deployment, model):
    asked, go_on = threading.Event(), threading.Event()
    model.answer = lambda _: asked.set() or (go_on.wait(90) and "Soon.")
    server = deployment.serve("--no-worker")
    log_in(page, server, f"{server.url}/admin/registry/workflow/add/")
    page.get_by_label("Name").fill("Support")
    click(page, "Create workflow")
    page.goto(f"{server.url}/admin/registry/promptversion/add/")
    page.get_by_label("Prompt text").fill("Help.")
    click(page, "Save version")

    page.goto(f"{server.url}/admin/registry/evaluationcase/add/")
    page.get_by_label("Input: message").fill("Where is it?")
    page.get_by_label("Model name", exact=True).fill("slow")
    page.get_by_role("button", name="Try").click(no_wait_after=True)
    assert asked.wait(60)
    click(page, "Stop")
    says(page, "Stopped.")
    click(page, "Try")
    page.get_by_label("Name", exact=True).fill("typed meanwhile")
    go_on.set()
    expect(page.locator("[data-trial]")).to_contain_text("Soon.")
    expect(page.get_by_text("Try it again")).to_be_visible()
    click(page, "Save case")
    says(page, "This case has not run yet")
    says(page, "typed meanwhile")
    says(page, "Where is it?")

    go_on.clear()
    click(page, "Run this case")
    page.get_by_label("Model name", exact=True).fill("slow")
    page.evaluate("document.querySelector('main .primary').click(); setTimeout(stop, 300)")
    expect(page.locator("main form")).not_to_have_attribute("aria-busy", "true")
    go_on.set()
    click(page, "Run")
    says(page, "Soon.")
