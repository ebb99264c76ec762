"""Tokens and keys on a real server."""

import re

from tests.registry.api.support import Api


def test_a_token_opens_a_server_on_another_address_until_it_is_revoked(deployment):
    server = deployment.serve("--no-worker", "--host", "0.0.0.0")
    assert "needs a token" in server.output()
    Api(url=server.url).refused(401, "GET")

    printed = deployment.run("token", "create", "ci", "--group", "editor").stdout
    assert re.fullmatch(r"evr_\w+\n", printed)
    token = printed.strip()
    api = Api(url=server.url, headers={"Authorization": f"Bearer {token}"})
    api.flow().refused(403, "POST", "/baselines")

    prefix, _, state, user = deployment.run("token", "list").stdout.split()
    assert (prefix, state, user) == (token[:12], "active", "ci")
    assert deployment.run("token", "revoke", prefix).returncode == 0
    api.refused(401, "GET")
    assert deployment.run("token", "revoke", token).returncode == 2
    assert token not in server.output()


def test_a_key_from_the_shell_is_not_sent_to_an_address_from_the_file(deployment, model):
    (deployment.folder / ".env").write_text(f"OPENAI_BASE_URL={model.url}\n")
    flow = Api(url=deployment.serve(OPENAI_BASE_URL="").url).flow(cases="a")
    in_server = flow.execute(flow.run(provider="OPENAI"))
    (in_worker,) = flow.runs(flow.batch(provider="OPENAI"))
    assert all(".env" in run["failureReasons"][0] for run in (in_server, in_worker))
    assert model.calls == []
