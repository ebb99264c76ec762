"""Swagger UI in a real browser."""

from playwright.sync_api import expect

from tests.registry.api.support import Api
from tests.system.browser.test_journey import log_in


def test_swagger_ui_loads_offline_and_its_example_can_be_sent(page, deployment):
    server, elsewhere = deployment.serve("--no-worker"), []
    page.route(
        lambda url: not url.startswith(server.url),
        lambda route: (elsewhere.append(route.request.url), route.abort()),
    )
    log_in(page, server, server.url)
    page.get_by_text("Browse", exact=True).click()
    page.get_by_role("link", name="API reference").click()
    page.get_by_role("button", name="Authorize", exact=True).click()
    expect(page.locator(".auth-container").first).to_contain_text("Bearer")
    page.get_by_role("button", name="Close").click()
    operation = page.locator("#operations-workflows-workflows_create")
    operation.get_by_text("Create a workflow").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.get_by_role("button", name="Execute").click()
    reply = operation.locator(".live-responses-table")
    expect(reply).to_contain_text("201", timeout=90_000)
    assert [workflow["name"] for workflow in Api(url=server.url).get()] == ["Order tracking"]
    assert elsewhere == []
