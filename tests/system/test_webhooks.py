"""Webhooks from real processes."""

import pytest

from tests.processes import eventually
from tests.registry.api.support import BAD, Api
from tests.webhook_server import PATH, SECRET, WebhookServer


@pytest.mark.parametrize("command", [["serve", "--port", 0], ["worker"]])
def test_a_receiver_with_no_secret_stops_the_start(deployment, command):
    done = deployment.run(*command, EVALREG_WEBHOOK_TEAM_URL=f"http://127.0.0.1{PATH}")

    assert done.returncode == 2
    assert "needs a secret in EVALREG_WEBHOOK_TEAM_SECRET" in done.stderr
    assert PATH not in done.stderr


@pytest.mark.postgres
def test_a_server_without_the_variables_loses_no_event_and_a_hung_receiver_delays_nothing(
    deployment, model
):
    server = deployment.serve("--no-worker")
    flow = Api(url=server.url).flow(cases="a")

    def pasted(answer):
        batch = flow.queue(provider="MANUAL")
        outputs = [{"evaluationCaseId": flow.cases["a"]["id"], "rawOutput": answer}]
        return flow.post(f"/evaluation-batches/{batch['id']}/outputs", outputs)

    flow.create("/baselines", {"name": "live", "batchId": pasted(model.answer)["id"]})
    worse = flow.read(pasted(BAD))
    assert worse["verdict"] == "REGRESSED"

    with WebhookServer() as team, WebhookServer("HUNG") as hung:
        hung.answer = None
        workers = [deployment.worker(**team.variables, **hung.variables) for _ in range(2)]
        eventually(lambda: hung.posts)
        mended = flow.batch()
        eventually(lambda: len(team.taken) >= 2)

    assert [(each["verdict"], each["batchId"]) for each in team.taken] == [
        ("REGRESSED", worse["id"]),
        ("HOLDS", mended["id"]),
    ]
    assert all(post.is_signed for post in team.posts)
    assert team.taken[0]["page"].startswith(server.url.replace("127.0.0.1", "localhost"))
    logged = "".join(process.output() for process in workers)
    assert [secret for secret in (PATH, SECRET) if secret in logged] == []
