"""The manual's own backup and restore commands, on a registry in the middle of a batch."""

import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.processes import POSTGRES, kill
from tests.registry.api.support import Api, part
from tests.registry.cli.turnstile import Turnstile

PAGE = (Path(__file__).parents[2] / "docs" / "deployment.md").read_text()
PROGRAM = "pg_dump" if POSTGRES else "sqlite3"


def documented_commands(env):
    """The backup first, then the restore. Compose's are run without it, on the test's database."""
    if not POSTGRES:
        return re.findall(r"^sqlite3 .*", PAGE, re.MULTILINE)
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
    assert sorted(case["name"] for case in flow.get("/evaluation-cases")) == list("abcd")
