"""Attachments between real commands and a real server."""

import pytest
import yaml

from providers.attachments import digest_of
from tests.attachments import BLUE, PDF, RED, data_url, picture, reference
from tests.registry.api.support import Api
from tests.registry.cli.conftest import project  # noqa: F401
from tests.system.test_sharing import commit, registry  # noqa: F401

# ruff: noqa: F811


@pytest.mark.postgres
def test_a_push_sends_the_files_and_a_pull_fetches_them(project, registry):
    folder, green = project.folder, picture("green")
    (folder / "scans").mkdir()
    (folder / "scans" / "a.png").write_bytes(RED)
    (folder / "cases.csv").write_text("name,attachments,expected.status\none,scans/a.png,OK\n")
    project.edit(cases="cases.csv")
    project.git("init")
    commit(project)
    project.run()

    # The file comes from the report's commit.
    (folder / "scans" / "a.png").write_bytes(BLUE)
    project.evalreg("push", project.report)
    (folder / "scans" / "a.png").write_bytes(RED)
    cases = f"/{registry.get()[0]['id']}/evaluation-cases"
    assert registry.get(cases)[0]["attachments"] == [reference("scans/a.png", RED)]

    files = Api(url=registry.url, base="/api/attachments", headers=registry.headers)
    for name, content in (("b.png", BLUE), ("c.png", green)):
        files.expect(201, "POST", f"?name={name}", content, media_type="image/png")
    given = [reference("scans/a.png", BLUE), reference("../c.png", green), data_url(PDF)]
    registry.create(cases, {"name": "two", "taskType": "t", "attachments": given})

    done = project.evalreg("pull", "cases.csv", "--workflow", "orders")
    assert "1 added, 0 changed, 3 new attachments" in done.stdout
    assert (folder / "scans" / "a.png").read_bytes() == RED
    assert not (folder.parent / "c.png").exists()
    assert "sha256" not in (folder / "cases.csv").read_text()
    assert "nothing to take" in project.evalreg("pull", "cases.csv", "--workflow", "orders").stdout

    project.evalreg("pull", "copy/all.yaml", "--workflow", "orders")
    pulled = yaml.safe_load((folder / "copy" / "all.yaml").read_text())
    contents = [(folder / "copy" / n).read_bytes() for each in pulled for n in each["attachments"]]
    assert contents == [RED, BLUE, green, PDF]


def test_the_import_command_stores_the_files_beside_the_case_file(project):
    (project.folder / "a.png").write_bytes(RED)
    (project.folder / "cases.csv").write_text("name,attachments\none,a.png\n")
    project.evalreg("import", "cases.csv", "--workflow", "orders")
    files = Api(url=project.deployment.serve("--no-worker").url, base="/api/attachments")
    assert files.send("GET", f"/{digest_of(RED)}").content == RED


def test_a_report_from_elsewhere_is_viewed_with_its_files(project):
    (project.folder / "a.png").write_bytes(RED)
    project.edit(cases=[{"name": "one", "attachments": ["a.png"], "requiredFacts": ["OK"]}])
    project.run()
    project.deployment.start_afresh()
    files = Api(url=project.deployment.serve("--no-worker").url, base="/api/attachments")
    project.evalreg("view", "--no-browser")
    assert files.send("GET", f"/{digest_of(RED)}").content == RED
