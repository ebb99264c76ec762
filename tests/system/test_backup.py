"""The manual's own backup and restore commands, on a registry in the middle of a batch."""

import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from providers.attachments import digest_of
from tests.attachments import PDF, RED, data_url, files_in
from tests.processes import EVALREG, POSTGRES, kill
from tests.registry.api.support import Api, part
from tests.registry.cli.turnstile import Turnstile

PAGE = (Path(__file__).parents[2] / "docs" / "guides" / "maintain.md").read_text()
PROGRAM = "pg_dump" if POSTGRES else "sqlite3"


def documented_commands(env):
    """The backup first, then the restore. Compose's are run without it, on the test's database."""
    if not POSTGRES:
        lines = re.findall(r"^(?:evalreg ingest\n)?sqlite3 .*", PAGE, re.MULTILINE)
        return [line.replace("evalreg ingest", f"{EVALREG} ingest") for line in lines]
    url = urlsplit(env["EVALREG_DATABASE_URL"])
    login = f"-h {url.hostname} -p {url.port or 5432} -U {url.username}"
    env["PGPASSWORD"] = url.password or ""
    return [
        re.sub(r"(?<= )evalreg\b", url.path[1:], line.replace("-U evalreg", login))
        for line in re.findall(r"^docker compose exec -T postgres (.*)", PAGE, re.MULTILINE)
    ]


@pytest.mark.skipif(not shutil.which(PROGRAM), reason=f"{PROGRAM} is not on the PATH")
@pytest.mark.postgres
def test_a_restored_registry_is_as_it_was_and_resumes_its_batch(deployment, model):
    def shell(line):
        subprocess.run(line, shell=True, cwd=deployment.folder, env=deployment.env, check=True)

    backup, *restore = documented_commands(deployment.env)
    server, calls = deployment.serve(EVALREG_LEASE_SECONDS="2"), Turnstile(model)
    flow = Api(url=server.url).flow(cases="abcd")
    flow.edit("d", attachments=[data_url(RED)])
    batch = flow.queue()
    calls.let_through(2)
    calls.wait_for(3)
    shell(backup)
    calls.let_through()
    flow.finish(batch)
    flow.case("added since")
    kill(server)

    for line in restore:
        shell(line)
    flow.url = deployment.serve().url

    assert part(flow.finish(batch), "status", "passedRuns") == ("COMPLETED", 4)
    assert calls.asked == "abcdcd"
    assert files_in(model.calls[-1]) == [RED]
    assert sorted(case["name"] for case in flow.get("/evaluation-cases")) == list("abcd")


@pytest.mark.skipif(POSTGRES or not shutil.which(PROGRAM), reason="needs sqlite3")
def test_a_backup_holds_a_run_that_no_server_has_seen(project, deployment):
    (project.folder / "a.pdf").write_bytes(PDF)
    unused = {"name": "scan", "attachments": ["a.pdf"], "enabled": False}
    project.edit(cases=[*project.suite["cases"], unused])
    project.run()

    backup = documented_commands(deployment.env)[0]
    subprocess.run(backup, shell=True, cwd=deployment.folder, env=deployment.env, check=True)

    with closing(sqlite3.connect(deployment.folder / "backup.sqlite3")) as copy:
        assert copy.execute("SELECT count(*) FROM registry_result").fetchone() == (3,)
        files = copy.execute("SELECT digest, content FROM registry_storedfile").fetchall()
        assert files == [(digest_of(PDF), PDF)]
