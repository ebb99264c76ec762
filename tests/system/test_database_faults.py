"""Real processes on a SQLite database that is locked, read-only or full."""

import resource
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tests.processes import eventually
from tests.registry.api.support import Api, part
from tests.registry.cli.turnstile import Turnstile


@pytest.fixture(autouse=True)
def database(deployment):
    deployment.start_afresh(sqlite=True)
    deployment.env["EVALREG_LEASE_SECONDS"] = "1"
    return Path(deployment.env["EVALREG_HOME"]) / "registry.sqlite3"


@contextmanager
def write_lock(database):
    with closing(sqlite3.connect(database, isolation_level=None, timeout=60)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def test_a_lock_longer_than_the_lease_costs_no_answer(project, deployment, model, database):
    url, calls = deployment.serve().url, Turnstile(model)
    deployment.worker()
    flow = Api(url=url).flow("Another", cases="a")
    runs, batch = [flow.run() for _ in range(10)], flow.queue()
    project.edit(concurrency=3)
    command = deployment.start("run", "suite.yaml")
    with ThreadPoolExecutor(len(runs)) as pool:
        executions = pool.map(flow.execute, runs)
        calls.wait_for(14)
        with write_lock(database):
            time.sleep(3)
        time.sleep(0.5)  # for a sweep to see the expired leases
        calls.let_through()
        assert {run["status"] for run in executions} == {"PASSED"}

    assert command.wait() == 0
    assert flow.finish(batch)["status"] == "COMPLETED"
    (suite,) = Api(url=url).get("/2/evaluation-batches")
    assert part(suite, "status", "passedRuns") == ("COMPLETED", 3)
    assert len(model.calls) == 14


def test_one_sigterm_ends_the_wait_and_the_answers_are_stored_later(deployment, model, database):
    server, calls = deployment.serve(), Turnstile(model)
    flow = Api(url=server.url).flow(cases="ab")
    run, batch = flow.run(), flow.queue()
    with ThreadPoolExecutor(1) as pool:
        pool.submit(flow.send, "POST", f"/evaluation-runs/{run['id']}/execute")
        calls.wait_for(2)
        with write_lock(database):
            calls.let_through(2)
            eventually(lambda: server.output().count("Waiting for the database") >= 2)
            server.send_signal(signal.SIGTERM)
            assert server.wait(60) == 0

    calls.let_through()
    flow.url = deployment.serve().url

    assert part(flow.finish(batch), "status", "passedRuns") == ("COMPLETED", 2)
    assert eventually(lambda: flow.get(f"/evaluation-runs/{run['id']}")["passed"])
    assert calls.asked == "aab"


def test_one_sigterm_ends_a_command_s_wait_and_loses_nothing(project, deployment, model, database):
    deployment.env["EVALREG_DATABASE_URL"] = f"sqlite:///{database}"
    calls, command = Turnstile(model), deployment.start("run", "suite.yaml")
    calls.wait_for(1)
    with write_lock(database):
        calls.let_through()
        eventually(lambda: project.read()["status"] == "COMPLETED")
        command.send_signal(signal.SIGTERM)
        assert command.wait(60) == 2
    assert "evalreg ingest" in command.output()

    assert project.evalreg("ingest").stdout == "Ingested 1 run.\n"
    with closing(sqlite3.connect(database)) as connection:
        stored = connection.execute("SELECT status, passed_runs FROM registry_evaluationbatch")
        assert stored.fetchall() == [("COMPLETED", 3)]


@pytest.mark.parametrize(
    ("pragma", "words"), [("query_only=1", "readonly"), ("max_page_count=1", "disk is full")]
)
def test_a_database_that_needs_a_person_is_not_waited_for(project, database, pragma, words):
    project.evalreg("ingest")
    project.edit(promptText="Be careful. " * 10_000)
    url = f"sqlite:///{database}?init_command=PRAGMA%20{pragma}"

    refused = project.run(exits=2, EVALREG_DATABASE_URL=url)

    assert words in refused.stderr
    assert "Waiting" not in refused.stderr
    assert (refused.calls, project.reports) == ([], [])


@contextmanager
def files_limited(process, size):
    """As on a full disk: the process can write no file beyond `size` bytes."""
    usual = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, usual[1]))
    yield
    if process.poll() is None:
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, usual)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_an_answer_waits_in_memory_while_neither_database_nor_inbox_has_room(deployment, model):
    server, calls = deployment.serve("--no-worker"), Turnstile(model)
    flow = Api(url=server.url).flow(cases="a")
    path = f"/evaluation-runs/{flow.run()['id']}"
    with ThreadPoolExecutor(1) as pool:
        refused = pool.submit(flow.refused, 503, "POST", f"{path}/execute")
        calls.wait_for(1)
        with files_limited(server, 1):
            calls.let_through()
            refused.result()

    deployment.worker()

    assert eventually(lambda: flow.get(path)["passed"])
    assert len(model.calls) == 1


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")
def test_answers_in_flight_are_kept_when_the_answers_file_has_no_room(project, deployment, model):
    project.edit(concurrency=2)
    calls, command = Turnstile(model), deployment.start("run", "suite.yaml")
    calls.wait_for(2)
    answers = project.folder / project.report.with_suffix(".answers.jsonl")
    answers.unlink()
    answers.symlink_to("/dev/full")

    calls.let_through()

    assert command.wait() == 2
    assert "No space left" in command.output()
    assert project.read()["totals"]["passedRuns"] == len(model.calls) == 2
