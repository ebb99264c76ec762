"""Users, passwords and tokens. Most of these pages are Django's, with scripts of their own."""

from tests.registry.api.support import Api
from tests.system.browser.test_journey import click, log_in, says


def test_a_superuser_makes_a_token_deactivates_its_user_and_keeps_their_password(page, deployment):
    server = deployment.serve("--no-worker")
    tokens = f"{server.url}/admin/registry/apitoken/"
    log_in(page, server, tokens)
    click(page, "Add API token")
    page.get_by_label("User", exact=True).fill("nightly")
    page.get_by_label("viewer", exact=True).check()
    click(page, "Create token")
    secret = page.locator("#secret").inner_text()
    api = Api(url=server.url, headers={"Authorization": f"Bearer {secret}"})
    assert api.get() == []
    assert page.reload().request.method == "GET"

    page.goto(f"{server.url}/admin/auth/user/")
    click(page, "nightly")
    page.get_by_label("Active").uncheck()
    click(page, "Save")
    says(page, "was changed")
    api.refused(401, "GET")

    click(page, "admin")
    click(page, "Reset password")
    page.get_by_label("Disabled").check()
    click(page, "Disable password-based authentication")
    says(page, "only superuser who can log in")
