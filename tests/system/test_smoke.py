import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import requests

from tests.model_server import Status

SMOKE = Path(__file__).parents[2] / "scripts" / "smoke.py"
FLOWS = ["batch", "comparison", "cancel-queued", "cancel-running", "openai"]
LIVE_MODEL = os.environ.get("EVALREG_LIVE_MODEL", "").strip()


def smoke(server, *arguments, model="scripted"):
    """Returns the exit code and the lines. Under -O, so that no `assert` can be what decides."""
    command = [sys.executable, "-O", SMOKE, "--url", server.url, "--model", model, *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    assert done.stderr == ""
    return done.returncode, done.stdout.splitlines()


def verdicts(lines):
    return [line.partition(":")[0].split() for line in lines]


def slow_answer(call):
    time.sleep(0.05)  # keeps a long batch running while a flow cancels it
    carrier = "DHL" if "names the carrier" in call.prompt else "someone"
    return f'{{"status": "IN_TRANSIT", "reply": "It is with {carrier}."}}'


def test_every_flow_passes_and_tidies_up(deployment, model):
    model.answer = slow_answer
    server = deployment.serve("--no-worker", EVALREG_REQUIRE_AUTH="true")
    deployment.worker()
    token = deployment.run("token", "create", "smoke", "--group", "editor").stdout.strip()

    code, lines = smoke(server, "--token", token, "--openai-model", "hosted")

    assert (code, verdicts(lines)) == (0, [["ok", flow] for flow in FLOWS]), lines
    assert "v2 against v1 is REGRESSED" in lines[1]
    assert {(call.path, call.body["model"]) for call in model.calls} == {
        ("/api/chat", "scripted"),
        ("/v1/responses", "hosted"),
    }
    headers = {"Authorization": f"Bearer {token}"}
    workflows = requests.get(f"{server.url}/api/workflows", headers=headers).json()
    assert [workflow["status"] for workflow in workflows] == ["ARCHIVED"] * len(FLOWS)

    code, [line] = smoke(server, "batch")
    assert code == 1
    assert "gave 401" in line


def test_a_provider_error_fails_every_flow(deployment, model):
    model.answer = Status(400, "the model is out of order")
    deployment.worker()

    code, lines = smoke(deployment.serve("--no-worker"))

    assert (code, verdicts(lines)) == (1, [["FAILED", flow] for flow in FLOWS]), lines
    assert all("the model is out of order" in line for line in lines)


def test_a_server_with_no_worker_fails(deployment):
    code, [line] = smoke(deployment.serve("--no-worker"), "batch", "--timeout", "0.2")

    assert code == 1
    assert "Check that a worker is running" in line


@pytest.mark.live
@pytest.mark.skipif(not LIVE_MODEL, reason="EVALREG_LIVE_MODEL is not set")
def test_every_flow_passes_on_a_real_model(deployment):
    url = os.environ.get("OLLAMA_BASE_URL")
    assert url, "Set OLLAMA_BASE_URL to the server that has the model."
    server = deployment.serve(OLLAMA_BASE_URL=url, OPENAI_BASE_URL=url)

    code, lines = smoke(server, model=LIVE_MODEL)

    print(*lines, sep="\n")
    assert (code, verdicts(lines)) == (0, [["ok", flow] for flow in FLOWS]), lines
