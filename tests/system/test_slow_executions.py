"""A real server whose model does not answer."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from registry.services.runs import MOST_EXECUTIONS
from tests.registry.api.support import Api
from tests.registry.cli.turnstile import Turnstile


@pytest.mark.postgres
def test_slow_executions_leave_the_rest_of_the_api_answering(deployment, model):
    url, calls = deployment.serve("--no-worker").url, Turnstile(model)
    flow = Api(url=url).flow(cases="a")
    *runs, extra = [flow.run() for _ in range(MOST_EXECUTIONS + 1)]
    with ThreadPoolExecutor(len(runs)) as pool:
        executions = pool.map(flow.execute, runs)
        try:
            calls.wait_for(len(runs))
            assert Api(url=url, base="/healthz").get()["database"] == "UP"
            assert flow.get(f"/evaluation-runs/{runs[0]['id']}")["status"] == "RUNNING"
            assert flow.queue()["status"] == "QUEUED"
            flow.refused(429, "POST", f"/evaluation-runs/{extra['id']}/execute")
        finally:
            calls.let_through()
        assert {run["status"] for run in executions} == {"PASSED"}
    assert flow.execute(extra)["status"] == "PASSED"
