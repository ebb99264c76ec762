"""`evalreg serve` and `manage.py runserver` as real processes."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import requests

from tests.processes import closed_port, eventually, kill
from tests.registry.api.support import GOOD, Api, part
from tests.registry.cli.turnstile import Turnstile

MANAGE = Path(__file__).parents[2] / "manage.py"
TRAP = "import traceback\nopen('imported', 'w').writelines(traceback.format_stack())\nexit(9)"


def worker_is(state, server):
    return Api(url=server.url, base="/healthz").get()["worker"] == state


def group_is_gone(process):
    try:
        os.killpg(process.pid, 0)
    except ProcessLookupError:
        return True
    return False


def signs_in(server, password):
    with requests.Session() as browser:
        login = f"{server.url}/admin/login/"
        form = {"csrfmiddlewaretoken": browser.get(login).cookies["evalreg_csrf"]}
        form |= {"username": "admin", "password": password}
        return browser.post(login, form, allow_redirects=False).status_code == 302


def test_it_runs_batches_stops_cleanly_and_prints_the_password_once(deployment):
    first = deployment.serve()
    assert "needs no token" in first.output()
    password = re.search(r"admin / (\S+)", first.output())[1]
    flow = Api(url=first.url).flow(cases="ab")
    batch = flow.batch()
    assert batch["status"] == "COMPLETED"
    os.killpg(first.pid, signal.SIGINT)  # as Ctrl-C does
    assert first.wait(90) == 0
    assert group_is_gone(first)
    assert first.output().endswith("Stopped.\n")
    assert not re.search("Traceback|WARNING|Warning|ERROR", first.output())

    second = deployment.serve("--no-worker")
    assert "admin / " not in second.output()
    assert signs_in(second, password)
    flow.url = second.url
    assert flow.read(batch) == batch
    assert list(deployment.folder.iterdir()) == []


@pytest.mark.postgres
def test_calls_in_flight_are_stored_before_it_stops(deployment, model):
    server, calls = deployment.serve(), Turnstile(model)
    flow = Api(url=server.url).flow(cases="a")
    batch, run = flow.queue(), flow.run()
    with ThreadPoolExecutor() as pool:
        pool.submit(flow.execute, run)
        calls.wait_for(2)
        server.terminate()
        calls.let_through()
        assert server.wait(90) == 0
    assert group_is_gone(server)
    flow.url = deployment.serve("--no-worker").url
    assert flow.read(batch)["status"] == "COMPLETED"
    assert flow.get(f"/evaluation-runs/{run['id']}")["status"] == "PASSED"


def test_its_worker_is_replaced_and_does_not_outlive_it(deployment):
    server = deployment.serve()
    eventually(lambda: worker_is("UP", server))
    listing = "from registry.models import Worker; print(Worker.objects.get().name)"
    name = deployment.run("manage", "shell", "-v0", "-c", listing).stdout
    pid = int(name.rpartition(":")[2])
    assert os.getpgid(pid) == server.pid
    os.kill(pid, signal.SIGKILL)
    assert Api(url=server.url).flow(cases="a").batch()["status"] == "COMPLETED"
    assert "starting another" in server.output()

    server.kill()
    stopped = "from registry.models import Worker; exit(not Worker.objects.filter(stopped=True))"
    eventually(lambda: deployment.run("manage", "shell", "-c", stopped).returncode == 0)


@pytest.mark.postgres
def test_an_execution_is_exclusive_and_is_freed_when_its_server_dies(deployment, model):
    server, calls = deployment.serve("--no-worker", EVALREG_LEASE_SECONDS="5"), Turnstile(model)
    flow = Api(url=server.url).flow(cases="a")
    run = flow.run()
    path = f"/evaluation-runs/{run['id']}"
    with ThreadPoolExecutor() as pool:
        pool.submit(flow.execute, run)
        calls.wait_for(1)
        assert flow.get(path)["status"] == "RUNNING"
        flow.refused(409, "POST", f"{path}/execute")
        flow.refused(
            409, "PATCH", f"{path}/result", {"passed": True, "score": 1, "rawOutput": GOOD}
        )
        kill(server)

    flow.url = deployment.serve().url
    eventually(lambda: flow.get(path)["completedAt"])
    assert part(flow.get(path), "status", "score") == ("ERROR", 0)
    calls.let_through()
    assert flow.execute(run)["status"] == "PASSED"


@pytest.mark.postgres
def test_racing_requests_keep_names_unique_and_totals_true(deployment):
    api = Api(url=deployment.serve("--no-worker").url)
    flow = api.flow(cases="abcd")
    batch = flow.queue(provider="MANUAL")
    with ThreadPoolExecutor(8) as pool:
        made = pool.map(lambda _: api.send("POST", "", {"name": "x"}).status_code, range(8))
        assert sorted(made) == [201, *[409] * 7]
        reviews = [
            pool.submit(flow.review, run, passed=passed, score=50 * passed, rawOutput=GOOD)
            for run in flow.runs(batch)
            for passed in (True, False, True)
        ]
        assert all(review.result()["completedAt"] for review in reviews)
    passes = sum(run["passed"] for run in flow.runs(batch))
    totals = part(flow.read(batch), "passedRuns", "failedRuns", "averageScore")
    assert totals == (passes, 4 - passes, 50 * passes / 4)


def test_the_web_server_keeps_the_api_s_guards_and_limits(deployment):
    server = deployment.serve("--no-worker")
    api = Api(url=server.url)
    api.refused(403, "GET", headers={"X-Forwarded-For": "127.0.0.1"})
    api.refused(400, "GET", headers={"Host": "other.example"})
    api.refused(413, "POST", "", b" " * 6 * 2**20)
    chunked = iter([b'{"name": ', b'"x"}'])
    as_json = {"Content-Type": "application/json"}
    assert requests.post(server.url + api.base, chunked, headers=as_json).json()["name"] == "x"

    with contextlib.closing(http.client.HTTPConnection(server.url[7:], timeout=90)) as client:
        client.request("POST", api.base, headers={"Content-Length": str(2**30)})
        assert json.load(client.getresponse())["error"] == "PAYLOAD_TOO_LARGE"


def test_a_port_in_use_is_refused_before_the_password_is_spent(deployment):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = deployment.run("serve", "--port", taken.getsockname()[1])
    assert refused.returncode == 2
    assert "--port" in refused.stderr
    assert "admin / " in deployment.serve("--no-worker").output()


def test_the_user_s_own_project_shadows_nothing(deployment):
    deployment.forks = False
    (deployment.folder / "registry").mkdir()
    for name in ("config", "registry/__init__", "yaml", "requests", "celery", "celeryconfig"):
        (deployment.folder / f"{name}.py").write_text(TRAP)
    server = deployment.serve(DJANGO_SETTINGS_MODULE="theirs.settings")
    flow = Api(url=server.url).flow(cases="a")
    assert [flow.batch()["status"] for _ in range(2)] == ["COMPLETED"] * 2
    assert flow.send("GET", "/evaluation-cases/export?format=yaml").status_code == 200
    assert [trace.read_text() for trace in deployment.folder.glob("imported")] == []


@pytest.mark.parametrize(("host", "status"), [("127.0.0.1", 200), ("0.0.0.0", 401)])
def test_runserver_is_open_on_loopback_only(deployment, monkeypatch, host, status):
    monkeypatch.setattr("tests.processes.EVALREG", sys.executable)
    assert deployment.run(MANAGE, "migrate").returncode == 0
    with closed_port() as port:
        address = f"{host}:{port}"
    server = deployment.start(MANAGE, "runserver", "--noreload", address, PYTHONUNBUFFERED="1")
    eventually(lambda: "Quit the server" in server.output() or server.poll() is not None)
    assert Api(url=f"http://127.0.0.1:{port}").send("GET").status_code == status
