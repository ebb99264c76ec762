"""`evalreg serve --example` as a real process."""

import re

import pytest
import requests

from tests.processes import eventually


def printed(server, label):
    return re.search(rf"^{label}: +(\S+)$", server.output(), re.MULTILINE)[1]


def test_serve_prints_a_comparison_that_needs_no_login_and_no_model(deployment, model):
    server = deployment.serve("--example", "--no-worker")

    comparison = requests.get(printed(server, "As JSON")).json()
    assert comparison["verdict"] == "REGRESSED"
    assert comparison["baselineTotalRuns"] == 20
    pair = "baselineBatchId={baselineBatchId}&candidateBatchId={candidateBatchId}"
    assert printed(server, "Example").endswith(f"/admin/compare/?{pair.format(**comparison)}")
    workflow = f"{server.url}/api/workflows/{comparison['workflowId']}"
    production = requests.get(f"{workflow}/baselines/production").json()
    assert production["batchId"] == comparison["baselineBatchId"]
    assert model.calls == []


@pytest.mark.postgres
def test_servers_that_start_together_load_it_once(deployment):
    servers = [deployment.start("serve", "--example", "--no-worker", "--port", 0) for _ in "ab"]
    for server in servers:
        eventually(lambda s=server: "Ctrl-C stops" in s.output() or s.poll() is not None)
        assert server.poll() is None, server.output()

    assert len({printed(server, "Example").partition("?")[2] for server in servers}) == 1
    assert len(requests.get(printed(servers[0], "API")).json()) == 1
