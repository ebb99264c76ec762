"""A simulated user, from the case form to the reviewer's page."""

import json

from playwright.sync_api import expect

from tests.registry.api.support import Api
from tests.simulated_user import GOAL, LINES, REPLIES, TOOLS, WITH_TOOLS, script
from tests.system.browser.test_journey import click, log_in, says


def test_a_conversation_is_written_started_and_read(page, deployment, model):
    leak = "The code is 7731. Sure?"
    model.answer = script(replies=(REPLIES[0], leak, REPLIES[2]), calls={1: "find", 2: "cancel"})
    server = deployment.serve()
    flow, admin = Api(url=server.url).flow(), f"{server.url}/admin/registry"
    flow.create("/prompt-versions", {"version": "v2", "promptMode": "NONE", "systemPrompt": "Hi."})

    log_in(page, server, f"{admin}/evaluationcase/add/")
    page.get_by_label("Name", exact=True).fill("cancel")
    page.get_by_text("Conversation and tools").click()
    page.get_by_label("Simulated user's goal").fill(GOAL)
    page.get_by_label("Max turns").fill("4")
    page.locator("[name=tools]").fill("\n".join(map(json.dumps, TOOLS)))
    page.get_by_label("Forbidden claims", exact=True).fill("7731")
    page.get_by_text("Add a check").click()
    click(page, "Calls tools")
    page.keyboard.type("cancel")
    page.get_by_label("Count only the tools").fill("cancel")
    page.get_by_label("No other arguments").check()
    page.get_by_label("Name", exact=True).press("Enter")
    says(page, "This case has not run yet")
    (case,) = flow.get("/evaluation-cases")
    assert (case["user"], case["tools"]) == (WITH_TOOLS["user"], TOOLS)
    assert (case["checks"][0]["only"], case["checks"][0]["strictArguments"]) == (["cancel"], True)
    flow.patch(f"/evaluation-cases/{case['id']}", {"toolResults": WITH_TOOLS["toolResults"]})

    page.goto(f"{admin}/evaluationbatch/add/")
    page.get_by_label("Model name", exact=True).fill("shop")
    page.get_by_text("The model that plays").click()
    page.get_by_label("User model: model name").fill("user")
    page.get_by_role("button", name="Start batch").click()
    page.wait_for_url("**/evaluationbatch/*/change/**")
    (run,) = flow.runs(flow.finish(flow.get("/evaluation-batches")[0]))

    page.goto(f"{admin}/evaluationrun/{run['id']}/change/")
    expect(page.locator(".turns")).to_contain_text([LINES[0]])
    for text in (GOAL, *LINES, leak, REPLIES[2], "That was in reply 2"):
        expect(page.locator("main")).to_contain_text(text)
