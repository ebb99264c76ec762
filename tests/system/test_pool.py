"""The server's pool of PostgreSQL connections."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.processes import POSTGRES
from tests.registry.api.support import Api
from tests.registry.cli.turnstile import Turnstile

pytestmark = pytest.mark.skipif(not POSTGRES, reason="EVALREG_TEST_DATABASE_URL is not set")

OTHERS = """FROM pg_stat_activity WHERE datname = current_database()
    AND backend_type = 'client backend' AND pid <> pg_backend_pid()"""


def test_connections_are_kept_and_all_replaced_once_they_are_cut(deployment, model):
    flow, calls = Api(url=deployment.serve("--no-worker").url).flow(cases="a"), Turnstile(model)
    runs = [flow.run() for _ in range(8)]
    with ThreadPoolExecutor(len(runs)) as threads:
        executions = threads.map(flow.execute, runs)
        try:
            calls.wait_for(len(runs))
        finally:
            calls.let_through()
        assert {run["status"] for run in executions} == {"PASSED"}

    with psycopg.connect(deployment.env["EVALREG_DATABASE_URL"], autocommit=True) as database:
        cut = database.execute(f"SELECT pg_terminate_backend(pid, 60000) {OTHERS}").fetchall()
    assert len(cut) > 1
    for run in runs:
        assert flow.get(f"/evaluation-runs/{run['id']}")["status"] == "PASSED"
