"""A real worker process beside a real server."""

import signal
import sys
import textwrap
import uuid

import pytest

from tests.processes import closed_port, eventually, kill
from tests.registry.api.support import Api, part
from tests.registry.cli.turnstile import Turnstile


def serve_alone(deployment):
    return Api(url=deployment.serve("--no-worker").url)


@pytest.mark.postgres
def test_order_progress_concurrency_and_cancelling(deployment, model):
    flow, calls = serve_alone(deployment).flow(cases="abcd"), Turnstile(model)
    first, dropped, wide = flow.queue(), flow.queue(), flow.queue(concurrency=3)
    deployment.worker()

    calls.let_through(1)
    calls.wait_for(2)
    eventually(lambda: flow.read(first)["completedRuns"])
    assert part(flow.read(first), "status", "passedRuns", "averageScore") == ("RUNNING", 1, 100)
    assert flow.read(wide)["status"] == "QUEUED"
    assert flow.cancel(dropped)["status"] == "CANCELLED"
    assert flow.cancel(first)["status"] == "CANCEL_REQUESTED"
    assert calls.asked == "ab"

    calls.let_through(1)
    assert part(flow.finish(first), "status", "passedRuns") == ("CANCELLED", 2)
    calls.wait_for(5)
    assert flow.read(wide)["completedRuns"] == 0
    assert sorted(calls.asked[2:]) == list("abc")
    calls.let_through()
    assert part(flow.finish(wide), "status", "passedRuns") == ("COMPLETED", 4)
    assert len(model.calls) == 6


def test_a_batch_survives_a_worker_that_is_stopped_and_one_that_is_killed(deployment, model):
    api = serve_alone(deployment)
    flow, calls = api.flow(cases="abcde"), Turnstile(model)
    batch = flow.queue()

    # With this lease, only a batch that was handed back can be taken by the next worker.
    stopped = deployment.worker(EVALREG_LEASE_SECONDS="3600")
    calls.wait_for(1)
    stopped.send_signal(signal.SIGTERM)
    eventually(lambda: "Stopping" in stopped.output())
    calls.let_through(1)
    assert stopped.wait(90) == 0
    assert part(flow.read(batch), "status", "passedRuns") == ("RUNNING", 1)
    assert calls.asked == "a"
    assert Api(url=api.url, base="/healthz").get()["worker"] == "DOWN"

    killed = deployment.worker(EVALREG_LEASE_SECONDS="2")
    calls.let_through(1)
    calls.wait_for(3)
    kill(killed)

    calls.let_through()
    deployment.worker()
    assert part(flow.finish(batch), "status", "passedRuns") == ("COMPLETED", 5)
    assert [run["caseName"] for run in flow.runs(batch)] == list("abcde")
    assert calls.asked == "abccde", "only the call that died unanswered is made again"


@pytest.mark.postgres
def test_two_workers_share_the_queue_and_run_no_case_twice(deployment, model):
    flow, calls = serve_alone(deployment).flow(cases="abc"), Turnstile(model)
    batches = [flow.queue() for _ in range(4)]
    workers = [deployment.start("worker") for _ in range(2)]
    calls.wait_for(2)
    calls.let_through()
    assert [flow.finish(batch)["passedRuns"] for batch in batches] == [3] * 4
    assert sorted(calls.asked) == sorted("abc" * 4)
    assert all("started at 0" in worker.output() for worker in workers)


@pytest.fixture
def without_the_sweep(deployment, tmp_path, monkeypatch):
    """`evalreg` with no sweep, on a queue that no other test's worker listens to."""
    script = tmp_path / "evalreg"
    script.write_text(
        textwrap.dedent(f"""\
            #!{sys.executable}
            import os, django
            os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
            django.setup()
            from config.celery import app
            from config.main import main
            from registry.services.queue import worker
            app.conf.task_default_queue = "{uuid.uuid4().hex}"
            worker.start_sweeping = lambda receivers: None
            main()
            """)
    )
    script.chmod(0o755)
    monkeypatch.setattr("tests.processes.EVALREG", str(script))


@pytest.mark.postgres
def test_a_message_wakes_the_worker_whatever_the_user_s_own_celery_uses(
    deployment, without_the_sweep
):
    deployment.env["EVALREG_HOME"] += " with spaces"
    (deployment.folder / "celeryconfig.py").write_text("import os; os._exit(9)")
    with closed_port() as port:
        theirs = f"redis://127.0.0.1:{port}/0"
        deployment.env |= dict.fromkeys(("CELERY_BROKER_URL", "CELERY_RESULT_BACKEND"), theirs)
        flow = serve_alone(deployment).flow(cases="a")
        deployment.worker()
        assert [flow.batch()["status"] for _ in range(2)] == ["COMPLETED"] * 2


def test_a_batch_is_accepted_and_runs_while_the_broker_is_down(deployment):
    with closed_port() as port:
        server = deployment.serve(EVALREG_BROKER_URL=f"redis://:hush-hush@127.0.0.1:{port}/0")
        assert Api(url=server.url).flow(cases="a").batch()["status"] == "COMPLETED"
        health = Api(url=server.url, base="/healthz").get()
        assert part(health, "status", "broker", "worker") == ("DEGRADED", "DOWN", "UP")
        server.terminate()
        assert server.wait(90) == 0
    assert "the broker failed" in server.output()
    assert "hush-hush" not in server.output()
    assert "Traceback" not in server.output()
