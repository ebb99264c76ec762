"""Swagger UI in a real browser."""

from playwright.sync_api import expect

from tests.registry.api.support import Api


def test_swagger_ui_loads_offline_and_its_example_can_be_sent(page, deployment):
    server, elsewhere = deployment.serve("--no-worker"), []
    page.route(
        lambda url: not url.startswith(server.url),
        lambda route: (elsewhere.append(route.request.url), route.abort()),
    )
    page.goto(f"{server.url}/swagger-ui/index.html")
    operation = page.locator("#operations-workflows-workflows_create")
    operation.get_by_text("Create a workflow").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.get_by_role("button", name="Execute").click()
    reply = operation.locator(".live-responses-table")
    expect(reply).to_contain_text("201", timeout=90_000)
    assert [workflow["name"] for workflow in Api(url=server.url).get()] == ["Order tracking"]
    assert elsewhere == []
