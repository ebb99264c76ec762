"""A database that 7402a96 wrote opens whole, and still gates."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
import requests

from tests.processes import eventually
from tests.registry.api.support import Api, part
from tests.releases import model as script
from tests.releases.database import VENDOR, restore
from tests.releases.same import differences, without

RELEASE = Path(__file__).parent / "7402a96"
RECORDED = json.loads(gzip.decompress((RELEASE / f"{VENDOR}.json.gz").read_bytes()))
LOGINS, REPLIES = RECORDED["logins"], RECORDED["replies"]
ADMIN_PAGES = {
    "prompt-versions": "promptversion",
    "evaluation-cases": "evaluationcase",
    "evaluation-runs": "evaluationrun",
    "evaluation-batches": "evaluationbatch",
    "baselines": "baseline",
}
LATE_REVISIONS = [
    "ec62be722a06911ec5a1a1bd87ed72adfe13057f35cb8e783b80344537ee14eb",
    "7aea659275a96a94fd4ae543014821c4697dc694b41df017f8e469f99683c6d6",
    "573eeec1ee2c81a4082b118a403098ed952c1a2aa56ed013d3208778926f8a4d",
]


@pytest.fixture(autouse=True)
def _restored(deployment, model):
    deployment.start_afresh(empty=True)
    restore(deployment, gzip.decompress((RELEASE / f"{VENDOR}.sql.gz").read_bytes()).decode())
    deployment.env["EVALREG_REQUIRE_AUTH"] = "true"
    model.models, model.answer = script.MODELS, script.usual


def api_of(server, login, workflow=""):
    headers = {"Authorization": f"Bearer {LOGINS[login]}"}
    return Api(url=server.url, base=f"/api/workflows{workflow}", headers=headers)


def test_the_api_still_gives_every_reply_and_knows_the_tokens(deployment):
    server = deployment.serve("--no-worker")
    api = api_of(server, "viewer")

    # A report names the version that wrote it, and its checksum covers that.
    old = without({"toolVersion", "formatVersion", "checksum"}, REPLIES)
    assert list(differences(old, {path: api.get(path) for path in REPLIES})) == []
    api.refused(403, "POST", "", {"name": "New"})
    api_of(server, "revoked").refused(401, "GET")


def test_a_token_keeps_its_rights_when_its_user_gets_another(deployment):
    server = deployment.serve("--no-worker")
    writes = {
        "editor": ("POST", ""),
        "reviewer": ("PATCH", "/999/evaluation-runs/1/result"),
        "approver": ("POST", "/999/baselines"),
    }

    def groups(login):
        api = api_of(server, login)
        assert api.get()
        return [name for name, route in writes.items() if api.send(*route).status_code != 403]

    assert (groups("team"), groups("viewer")) == (list(writes), [])
    deployment.run("token", "create", "team", "--group", "viewer")
    deployment.run("token", "create", "dashboard", "--group", "approver")
    assert (groups("team"), groups("viewer")) == (list(writes), [])


def test_the_admin_opens_its_rows_with_the_old_password(deployment):
    server = deployment.serve("--no-worker")
    pages = ["", "review/", "auth/user/", "compare/?baselineBatchId=2&candidateBatchId=4"]
    for workflow in REPLIES[""]:
        pages.append(f"registry/workflow/{workflow['id']}/change/")
        for kind, name in ADMIN_PAGES.items():
            rows = REPLIES[f"/{workflow['id']}/{kind}"]
            pages += [f"registry/{name}/{row['id']}/change/" for row in rows]
    pages += [f"registry/{name}/" for name in ADMIN_PAGES.values()]

    with requests.Session() as browser:
        login = f"{server.url}/admin/login/"
        form = {"csrfmiddlewaretoken": browser.get(login).cookies["evalreg_csrf"]}
        browser.post(login, form | {"username": "admin", "password": LOGINS["password"]})
        shown = {p: browser.get(f"{server.url}/admin/{p}", allow_redirects=False) for p in pages}

    assert [page for page, reply in shown.items() if reply.status_code != 200] == []
    assert "Scan 60: the parcel" in shown["registry/evaluationcase/3/change/"].text


def test_new_work_builds_on_the_old_rows(deployment, model):
    server = deployment.serve("--no-worker")
    deployment.worker()
    orders, replies = api_of(server, "team", "/1"), api_of(server, "team", "/2")

    def finish(api, batch):
        eventually(lambda: api.get(f"/evaluation-batches/{batch['id']}")["completedAt"])
        return api.get(f"/evaluation-batches/{batch['id']}")

    def verdict(answer):
        model.answer = answer
        new = orders.create("/evaluation-batches", {"promptVersionId": 1, "modelName": "scripted"})
        assert finish(orders, new)["rubricVersion"] == "120c6cc2bd1c53ad"
        return orders.get(f"/baselines/production/compare?candidateBatchId={new['id']}")["verdict"]

    rescored = finish(replies, replies.create("/evaluation-batches/7/rescore"))
    assert part(rescored, "rubricVersion", "passedRuns") == ("289686793a37d577", 4)
    assert model.calls == [], "the answers and the judge's verdicts are stored"
    assert finish(orders, orders.create("/evaluation-batches/3/retry"))["erroredRuns"] == 0
    assert ["A-1" in call.prompt for call in model.calls] == [True]

    assert [verdict(script.usual), verdict(script.worse)] == ["HOLDS", "REGRESSED"]

    undone = orders.patch("/evaluation-cases/2", {"requiredFacts": None, "forbiddenClaims": None})
    assert undone["revisionId"] == 2, "the same content has the same digest"


def test_a_suite_finds_its_workflow_prompt_and_revisions(deployment):
    shutil.copytree(RELEASE / "suites", deployment.folder, dirs_exist_ok=True)
    (workflow,) = (f"/{row['id']}" for row in REPLIES[""] if row["name"] == "checks")
    suite = deployment.folder / "checks" / "suite.yaml"

    assert deployment.run("run", suite).stdout.startswith("HOLDS")

    api = api_of(deployment.serve("--no-worker"), "viewer", workflow)
    for kind in ("/prompt-versions", "/evaluation-cases"):
        assert list(differences(REPLIES[workflow + kind], api.get(kind))) == []
    assert len(api.get("/evaluation-batches")) == 2
    suite.write_text(suite.read_text(encoding="utf-8").replace("Give the", "Say the"), "utf-8")
    assert "already stored" in deployment.run("run", suite).stderr


def test_a_revision_keeps_its_digest(deployment):
    code = (
        "from registry.models import CaseRevision as R;"
        "print(*R.objects.filter(case=2).order_by('pk').values_list('digest', flat=True))"
    )
    deployment.run("manage", "migrate")

    assert deployment.run("manage", "shell", "-v0", "-c", code).stdout.split() == LATE_REVISIONS


def test_an_answer_gets_the_model_version_of_the_run_that_asked_for_it(deployment):
    code = (
        "from registry.models import EvaluationRun as R;"
        "rows = R.objects.filter(answer__raw_output__isnull=False).order_by('-pk');"
        "first = {r.answer_id: (r.detected_model_version, r.answer.model_version) for r in rows};"
        "print(all(a == b for a, b in first.values()), any(b for _, b in first.values()))"
    )
    deployment.run("manage", "migrate")

    assert deployment.run("manage", "shell", "-v0", "-c", code).stdout.split() == ["True", "True"]
