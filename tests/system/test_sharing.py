"""push, pull and view, between real commands and a real server."""

import re
import shutil
import socket
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
import yaml

from tests.processes import closed_port, eventually, kill
from tests.registry.api.support import Api
from tests.registry.cli.conftest import project  # noqa: F401
from tests.registry.cli.project import CASES

# ruff: noqa: F811


@pytest.fixture
def registry(project):
    """A server that requires a token. The project's commands then have a home of their own."""
    deployment = project.deployment
    made = project.evalreg("token", "create", "ci", "--group", "editor")
    token = re.search(r"evr_\w+", made.stdout)[0]
    server = deployment.serve("--no-worker", EVALREG_REQUIRE_AUTH="true")
    deployment.start_afresh(sqlite=True)
    deployment.env |= {"EVALREG_URL": server.url, "EVALREG_TOKEN": token}
    yield Api(url=server.url, headers={"Authorization": f"Bearer {token}"})
    assert "Traceback" not in server.output()


@contextmanager
def cutting_half_way(url):
    """The address of a proxy that passes on one request's headers and half of its body."""

    def relay():
        with listener.accept()[0] as client, client.makefile("rb") as request:
            head = b"".join(iter(request.readline, b"\r\n"))
            length = int(re.search(rb"Content-Length: (\d+)", head)[1])
            with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as server:
                server.sendall(head + b"\r\n" + request.read(length // 2))
                server.shutdown(socket.SHUT_WR)
                server.recv(1)

    with closing(socket.create_server(("127.0.0.1", 0))) as listener:
        threading.Thread(target=relay, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


def commit(project):
    project.git("add", ".")
    project.git("commit", "-m", "Change")
    return project.git("rev-parse", "HEAD").strip()


@pytest.mark.postgres
def test_a_push_that_is_cut_and_sent_twice_more_makes_one_batch(project, registry):
    project.git("init", "-b", "careless")
    project.approved().edit(promptText="Be careless.")
    head = commit(project)
    project.run(exits=1)
    report = project.report

    with cutting_half_way(registry.url) as proxy:
        cut = project.evalreg("push", report, exits=2, EVALREG_URL=proxy)
    assert "connection" in cut.stderr
    assert f"evalreg push {report}" in cut.stderr
    assert "is not set" in project.evalreg("push", report, exits=2, EVALREG_TOKEN="").stderr
    assert registry.get() == []

    # The cases come from the report's commit, and no database is within reach.
    project.edit(cases=CASES[:1])
    with closed_port() as port:
        nowhere = {"EVALREG_DATABASE_URL": f"postgresql://nobody@127.0.0.1:{port}/none"}
        first = project.evalreg("push", report, **nowhere)
        project.deployment.forks = False
        second = project.evalreg("push", report, PYTHONPROFILEIMPORTTIME="1", **nowhere)
    assert "django" not in second.stderr
    (batch,) = registry.get("/1/evaluation-batches")
    link = f"{registry.url}/admin/compare/?candidateBatchId={batch['id']}\n"
    assert first.stdout == second.stdout == link
    origin = batch["origin"]
    assert (origin["commit"], origin["branch"], origin["pushedBy"]) == (head, "careless", "ci")
    theirs = registry.get(f"/1/evaluation-batches/{batch['id']}/report")
    assert theirs["cases"] == project.read(report)["cases"]
    assert registry.get("/1/baselines") == []


def test_corrections_come_back_to_the_case_file(project, registry):
    file = project.folder / "cases.yaml"
    file.write_text(yaml.safe_dump(CASES))
    (project.folder / "own.py").write_text("def fine(answer, case):\n    return True\n")
    project.edit(cases="cases.yaml", checks=[{"type": "python", "function": "own.py:fine"}])
    project.run()
    project.evalreg("push", project.report)
    ids = {case["name"]: case["id"] for case in registry.get("/1/evaluation-cases")}
    registry.patch(f"/1/evaluation-cases/{ids['late']}", {"expectedOutput": {"status": "LATE"}})
    assert "parted" in project.evalreg("push", project.report).stderr

    # Meanwhile, a case is edited and another is renamed in the file.
    mine = [CASES[0] | {"notes": "Mine."}, CASES[1], CASES[2] | {"name": "missing"}]
    file.write_text(before := yaml.safe_dump(mine))
    pull = ("pull", "--workflow", "Orders")
    said = project.evalreg(*pull, "cases.yaml", "--dry-run").stdout
    assert '- expectedOutput: {"status": "OK"}\n    + expectedOutput: {"status": "LATE"}' in said
    assert file.read_text() == before
    project.evalreg(*pull, "cases.yaml")
    mine[1] = mine[1] | {"expectedOutput": {"status": "LATE"}}
    assert yaml.safe_load(file.read_text()) == mine
    project.evalreg(*pull, "all.json")
    assert project.read("all.json") == [CASES[0], mine[1], CASES[2]]
    assert "more than cases" in project.evalreg(*pull, "suite.yaml", exits=2).stderr
    (project.folder / "own.csv").write_text("name,input.order,owner\nlate,late,me\n")
    refused = project.evalreg(*pull, "own.csv", exits=2).stderr
    assert "'owner': This name is not known.\nThe file was left as it is." in refused

    project.run()
    assert project.evalreg("push", project.report).stderr == ""

    # The correction is in, so the file's next change to that case is the newer one.
    mine[1] = mine[1] | {"inputPayload": {"order": "later"}}
    file.write_text(before := yaml.safe_dump(mine))
    assert "changed in the file too, and kept: 'late'" in project.evalreg(*pull, file).stdout
    assert file.read_text() == before
    project.run()
    assert project.evalreg("push", project.report).stderr == ""
    assert registry.get(f"/1/evaluation-cases/{ids['late']}")["inputPayload"] == {"order": "later"}


def test_a_pull_into_an_export_keeps_it_one(project, registry):
    flow, file = registry.flow("Orders"), project.folder / "export.csv"
    flow.case("a")
    file.write_bytes(flow.send("GET", "/evaluation-cases/export?format=csv").content)
    flow.edit("a", notes="Changed in the registry.")
    assert "1 changed" in project.evalreg("pull", "--workflow", "Orders", file).stdout
    assert file.read_text("utf-8-sig").count("-r") == 1

    edited = file.read_bytes().replace(b"Changed in the registry.", b"Changed again.")
    assert flow.post("/evaluation-cases/import", edited, media_type="text/csv")["updated"] == 1


def test_a_pull_follows_renames_and_keeps_a_case_that_both_sides_changed(project, registry):
    file = project.folder / "cases.yaml"
    file.write_text(yaml.safe_dump(CASES))
    project.edit(cases="cases.yaml")
    project.run()
    project.evalreg("push", project.report)
    cases, gone = "/1/evaluation-cases", {"expectedOutput": {"status": "GONE"}}
    ids = {case["name"]: case["id"] for case in registry.get(cases)}
    registry.patch(f"{cases}/{ids['early']}", {"name": "soon"})
    registry.patch(f"{cases}/{ids['late']}", gone)
    registry.patch(f"{cases}/{ids['lost']}", gone)
    registry.create(cases, (theirs := CASES[0] | {"name": "theirs"}) | {"taskType": "general"})

    # This file leaves `lost` to another, and changes `late` without having the correction.
    late = CASES[1] | {"inputPayload": {"order": "later"}}
    file.write_text(yaml.safe_dump([CASES[0], late]))
    project.run()
    assert "'late'" in project.evalreg("push", project.report).stderr
    assert registry.get(f"{cases}/{ids['late']}")["expectedOutput"] == gone["expectedOutput"]

    said = project.evalreg("pull", "--workflow", "orders", file).stdout
    assert "late (not taken)" in said
    assert yaml.safe_load(file.read_text()) == [CASES[0] | {"name": "soon"}, late, theirs]
    project.evalreg("pull", "--workflow", "orders", file, "--all")
    taken = yaml.safe_load(file.read_text())
    assert (taken[1], taken[3]) == (CASES[1] | gone, CASES[2] | gone)


def test_the_suite_and_its_files_come_from_the_commit(project, registry, tmp_path):
    (project.folder / "cases.yaml").write_text(yaml.safe_dump(CASES))
    project.edit(cases="../cases.yaml")
    (evals := project.folder / "evals").mkdir()
    shutil.move(project.folder / "suite.yaml", evals)
    project.git("init")
    project.evalreg("run", "evals/suite.yaml", "--no-compare")
    project.evalreg("approve", max(evals.glob("reports/*Z.json")))
    commit(project)
    project.evalreg("run", "evals/suite.yaml")
    downloaded = shutil.move(evals / "reports", tmp_path / "download")
    project.git("rm", "-r", ".")

    assert "/compare/" in project.evalreg("push", max(downloaded.glob("*Z.json"))).stdout
    assert len(registry.get("/1/evaluation-cases")) == len(CASES)


def test_a_push_that_cannot_be_made_says_why(project):
    project.run()
    assert "Set EVALREG_URL" in project.evalreg("push", project.report, exits=2).stderr
    (project.folder / ".env").write_text(f"EVALREG_URL={project.model.url}\n")
    kept = project.evalreg("push", project.report, exits=2, EVALREG_TOKEN="evr_secret")
    assert "comes from your shell" in kept.stderr
    project.edit(cases=[CASES[0] | {"inputPayload": {"order": "other"}}, *CASES[1:]])
    changed = project.evalreg("push", project.report, exits=2)
    assert "1 case changed in suite.yaml since: 'early'" in changed.stderr
    assert kept.calls == changed.calls == []


def test_view_serves_a_report_from_ci_and_then_uses_that_server(project, tmp_path):
    deployment = project.deployment
    project.git("init")
    project.approved().edit(promptText="Be careless.")
    commit(project)
    project.run(exits=1)
    downloaded = shutil.move(project.folder / "reports", tmp_path / "download")
    deployment.start_afresh()
    assert "No report" in project.evalreg("view", exits=2).stderr

    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" >> {opened}\n')
    browser.chmod(0o755)
    opened.touch()
    deployment.env["BROWSER"] = str(browser)
    viewing = deployment.start("view", max(downloaded.glob("*Z.json")))
    link = eventually(lambda: opened.read_text() or viewing.poll()).strip()
    address, _, page = link.partition("/admin/")
    assert page == "compare/?candidateBatchId=1"

    project.run(exits=1)
    assert f"{address}/admin/compare/?candidateBatchId=2" in project.evalreg("view").stdout
    assert len(opened.read_text().split()) == 2
    batches = Api(url=address).get("/1/evaluation-batches")
    assert [batch["failedRuns"] for batch in batches] == [1, 1]

    kill(viewing)
    again = deployment.start("view", "--no-browser")
    eventually(lambda: "candidateBatchId=2" in again.output())
    assert "Ctrl-C stops" in again.output()
    assert len(opened.read_text().split()) == 2


def test_view_prints_the_warnings_of_the_run_that_it_stores(project):
    project.run()
    project.deployment.start_afresh()
    api = Api(url=project.deployment.serve("--no-worker").url)
    api.flow("orders", cases=["only in the registry"])

    assert "have parted" in project.evalreg("view", "--no-browser").stderr


def test_a_report_is_pushed_with_the_cases_that_its_overrides_gave(project, registry):
    (project.folder / "few.yaml").write_text(yaml.safe_dump(CASES[:2]))
    project.run("--set", "cases=few.yaml", "--set", "checks=[{type: contains, value: OK}]")
    project.evalreg("push", project.report)
    [batch] = registry.get(f"/{registry.get()[0]['id']}/evaluation-batches")
    assert (batch["totalRuns"], batch["rubricVersion"]) == (2, project.read()["rubricVersion"])


def test_run_pushes_an_auto_run_and_a_failed_push_keeps_the_exit_code(project, registry):
    project.edit(repeats="auto")
    project.approved().edit(promptText="Be careless.")
    done = project.run("--push", "--markdown", "pr.md", exits=1)
    link = re.search(r"Link: +(\S+)", done.stdout)[1]
    assert f"(<{link}>)" in (project.folder / "pr.md").read_text()
    project.run("--push", "--only", "early")

    batches = f"/{registry.get()[0]['id']}/evaluation-batches"
    partial, batch = registry.get(batches)
    assert (batch["repeats"], batch["failedRuns"], partial["partialOf"]) == ("auto", 1, 3)
    assert len(registry.get(f"{batches}/{batch['id']}/runs")) == len(done.calls) == 7

    for unusable in (f"http://127.0.0.1:{closed_port()}", ""):
        assert "was not pushed" in project.run("--push", exits=1, EVALREG_URL=unusable).stderr
    revoked = project.run("--push", exits=1, EVALREG_TOKEN="evr_revoked").stderr
    assert "401" in revoked
    assert re.search(r"evalreg push \S+ --suite suite.yaml", revoked)
    a_page = f"{registry.url}/admin/compare/?candidateBatchId=9"
    assert (
        f"{registry.url}/admin/compare/"
        in project.run("--push", exits=1, EVALREG_URL=a_page).stdout
    )
