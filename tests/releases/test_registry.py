"""A database that a release wrote opens whole, and still gates."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
import requests

from tests.processes import eventually
from tests.registry.api.support import Api, content, part
from tests.releases import model as script
from tests.releases.database import VENDOR, restore
from tests.releases.same import as_read, differences, without

HERE = Path(__file__).parent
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


# A report names the version that wrote it, and its checksum covers that.
OF_THE_TOOL = {"toolVersion", "formatVersion", "checksum"}


def only(name):
    return pytest.mark.parametrize("release", [name], indirect=True)


class Release:
    """What a release recorded. Creating it restores its database in the deployment."""

    def __init__(self, name, deployment, vendor=VENDOR):
        self.folder = HERE / name
        recorded = json.loads(self.read(f"{vendor}.json"))
        self.logins, self.replies = recorded["logins"], recorded["replies"]
        deployment.start_afresh(empty=True, sqlite=vendor == "sqlite")
        restore(deployment, self.read(f"{vendor}.sql"))
        deployment.env["EVALREG_REQUIRE_AUTH"] = "true"

    def read(self, name):
        return gzip.decompress((self.folder / f"{name}.gz").read_bytes()).decode()

    def api(self, server, login, workflow=""):
        headers = {"Authorization": f"Bearer {self.logins[login]}"}
        return Api(url=server.url, base=f"/api/workflows{workflow}", headers=headers)

    def workflow(self, name):
        """The path of the workflow of that name."""
        (path,) = (f"/{row['id']}" for row in self.replies[""] if row["name"] == name)
        return path

    def admin_pages(self, server, pages):
        """The reply for each page, to the admin who logs in with the old password."""
        with requests.Session() as browser:
            login = f"{server.url}/admin/login/"
            form = {"csrfmiddlewaretoken": browser.get(login).cookies["evalreg_csrf"]}
            browser.post(login, form | {"username": "admin", "password": self.logins["password"]})
            return {p: browser.get(f"{server.url}/admin/{p}", allow_redirects=False) for p in pages}


@pytest.fixture(params=["7402a96", "9413a54"])
def release(request, deployment, model):
    model.models, model.answer = script.MODELS, script.usual
    return Release(request.param, deployment)


def changed_replies(api, replies, scratch, but=frozenset()):
    """How today's replies differ from those that a release gave."""

    def today(path):
        if not path.endswith("/report"):
            return api.get(path)
        (scratch / "report.json").write_bytes(content(api.send("GET", path)))
        return as_read(scratch / "report.json")

    old = without(OF_THE_TOOL | but, replies)
    return list(differences(old, {path: today(path) for path in replies}))


def finish(api, batch):
    eventually(lambda: api.get(f"/evaluation-batches/{batch['id']}")["completedAt"])
    return api.get(f"/evaluation-batches/{batch['id']}")


def test_the_api_still_gives_every_reply_and_knows_the_tokens(release, deployment):
    server = deployment.serve("--no-worker")
    api = release.api(server, "viewer")

    assert changed_replies(api, release.replies, deployment.folder) == []
    api.refused(403, "POST", "", {"name": "New"})
    release.api(server, "revoked").refused(401, "GET")


@pytest.mark.files_only
def test_journals_that_wait_in_the_inbox_become_the_batches_that_they_did(deployment):
    release = Release("9413a54", deployment, "sqlite")
    recorded, inbox = (
        json.loads(release.read("inbox.json")),
        Path(deployment.env["EVALREG_HOME"], "inbox"),
    )
    (inbox / "inputs").mkdir(parents=True)
    for name, text in recorded["files"].items():
        (inbox / name).write_bytes(text.encode())

    api = release.api(deployment.serve("--no-worker"), "viewer")

    of_the_ingest = {"createdAt", "updatedAt"}
    assert changed_replies(api, recorded["replies"], deployment.folder, of_the_ingest) == []
    assert [name for name in recorded["files"] if (inbox / name).exists()] == []


def test_a_token_keeps_its_rights_when_its_user_gets_another(release, deployment):
    server = deployment.serve("--no-worker")
    writes = {
        "editor": ("POST", ""),
        "reviewer": ("PATCH", "/999/evaluation-runs/1/result"),
        "approver": ("POST", "/999/baselines"),
    }

    def groups(login):
        api = release.api(server, login)
        assert api.get()
        return [name for name, route in writes.items() if api.send(*route).status_code != 403]

    assert (groups("team"), groups("viewer")) == (list(writes), [])
    deployment.run("token", "create", "team", "--group", "viewer")
    deployment.run("token", "create", "dashboard", "--group", "approver")
    assert (groups("team"), groups("viewer")) == (list(writes), [])


def test_the_admin_opens_its_rows_with_the_old_password(release, deployment):
    server = deployment.serve("--no-worker")
    pages = ["", "review/", "auth/user/", "compare/?baselineBatchId=2&candidateBatchId=4"]
    for workflow in release.replies[""]:
        pages.append(f"registry/workflow/{workflow['id']}/change/")
        for kind, name in ADMIN_PAGES.items():
            rows = release.replies[f"/{workflow['id']}/{kind}"]
            pages += [f"registry/{name}/{row['id']}/change/" for row in rows]
    pages += [f"registry/{name}/" for name in ADMIN_PAGES.values()]

    shown = release.admin_pages(server, pages)

    assert [page for page, reply in shown.items() if reply.status_code != 200] == []
    assert "Scan 60: the parcel" in shown["registry/evaluationcase/3/change/"].text


def test_new_work_builds_on_the_old_rows(release, deployment, model):
    server = deployment.serve("--no-worker")
    deployment.worker()
    orders, replies = release.api(server, "team", "/1"), release.api(server, "team", "/2")

    def verdict(answer):
        model.answer = answer
        new = orders.create("/evaluation-batches", {"promptVersionId": 1, "modelName": "scripted"})
        assert finish(orders, new)["rubricVersion"] == "120c6cc2bd1c53ad"
        return orders.get(f"/baselines/production/compare?candidateBatchId={new['id']}")["verdict"]

    rescored = finish(replies, replies.create("/evaluation-batches/7/rescore"))
    assert part(rescored, "rubricVersion", "passedRuns") == ("289686793a37d577", 4)
    assert model.calls == [], "the answers and the judge's verdicts are stored"
    retried = finish(orders, orders.create("/evaluation-batches/3/retry"))
    assert (retried["erroredRuns"], model.calls) == (0, []), "the release's retry has the answer"
    topped = finish(orders, orders.create("/evaluation-batches/3/top-up"))
    assert topped["erroredRuns"] == 0
    assert len(model.calls) == topped["totalRuns"] - retried["totalRuns"] > 0

    assert [verdict(script.usual), verdict(script.worse)] == ["HOLDS", "REGRESSED"]

    undone = orders.patch("/evaluation-cases/2", {"requiredFacts": None, "forbiddenClaims": None})
    assert undone["revisionId"] == 2, "the same content has the same digest"


def test_a_suite_finds_its_workflow_prompt_and_revisions(release, deployment):
    shutil.copytree(release.folder / "suites", deployment.folder, dirs_exist_ok=True)
    workflow = release.workflow("checks")
    suite = deployment.folder / "checks" / "suite.yaml"

    assert deployment.run("run", suite).stdout.startswith("HOLDS")

    api = release.api(deployment.serve("--no-worker"), "viewer", workflow)
    for kind in ("/prompt-versions", "/evaluation-cases"):
        assert list(differences(release.replies[workflow + kind], api.get(kind))) == []
    assert len(api.get("/evaluation-batches")) == 2
    suite.write_text(suite.read_text(encoding="utf-8").replace("Give the", "Say the"), "utf-8")
    assert "already stored" in deployment.run("run", suite).stderr


def test_a_revision_keeps_its_digest(release, deployment):
    code = (
        "from registry.models import CaseRevision as R;"
        "print(*R.objects.filter(case=2).order_by('pk').values_list('digest', flat=True))"
    )
    deployment.run("manage", "migrate")

    assert deployment.run("manage", "shell", "-v0", "-c", code).stdout.split() == LATE_REVISIONS


@only("7402a96")
def test_an_answer_gets_the_model_version_of_the_run_that_asked_for_it(release, deployment):
    code = (
        "from registry.models import EvaluationRun as R;"
        "rows = R.objects.filter(answer__raw_output__isnull=False).order_by('-pk');"
        "first = {r.answer_id: (r.detected_model_version, r.answer.model_version) for r in rows};"
        "print(all(a == b for a, b in first.values()), any(b for _, b in first.values()))"
    )
    deployment.run("manage", "migrate")

    assert deployment.run("manage", "shell", "-v0", "-c", code).stdout.split() == ["True", "True"]


def test_every_old_batch_gets_its_verdict(release, deployment):
    api = release.api(deployment.serve("--no-worker"), "viewer")

    def batches():
        lists = (api.get(f"/{each['id']}/evaluation-batches") for each in release.replies[""])
        return {batch["id"]: batch for listed in lists for batch in listed}

    deployment.worker()
    eventually(lambda: not any(each["verdictPending"] for each in batches().values()))

    found = batches()
    assert "could not be worked out" not in json.dumps(found)
    # Batches 1 and 2 ended before any approval, 3 has an error, 4 is its retry, and 6 was stopped.
    expected = {1: None, 2: None, 3: "NO_VERDICT", 4: "HOLDS", 5: "REGRESSED", 6: "NO_VERDICT"}
    if release.folder.name == "9413a54":  # These two asked again, and the last was pushed.
        expected |= {21: "HOLDS", 22: "REGRESSED", 32: "REGRESSED"}
    assert {pk: found[pk]["verdict"] for pk in expected} == expected
    assert part(found[5]["heldTo"][0], "baseline", "baselineBatchId") == ("production", 2)


@only("9413a54")
def test_a_pushed_run_is_still_held_to_its_snapshot(release, deployment):
    (batch,) = release.replies[release.workflow("Pushed") + "/evaluation-batches"]
    page = f"compare/?candidateBatchId={batch['id']}"

    shown = release.admin_pages(deployment.serve("--no-worker"), [page])[page].text

    assert "against agent in the repository" in shown
    assert "At least one case got worse" in shown
    assert "only messages, with an earlier call" in shown


@only("9413a54")
def test_auto_batches_and_shared_reviews_go_on_from_the_old_rows(release, deployment, model):
    api = release.api(deployment.serve("--no-worker"), "team", release.workflow("In doubt"))
    deployment.worker()
    settings = api.get("/evaluation-batches/22")
    body = {key: settings[key] for key in ("promptVersionId", "modelName", "runConfig", "repeats")}

    def verdict(answer):
        model.answer = answer
        new = finish(api, api.create("/evaluation-batches", body | {"baseline": "five"}))
        return api.get(f"/baselines/five/compare?candidateBatchId={new['id']}")["verdict"]

    assert [verdict(script.usual), verdict(script.worse)] == ["HOLDS", "REGRESSED"]

    model.calls.clear()
    topped_up = finish(api, api.create("/evaluation-batches/21/top-up"))
    assert (topped_up["totalRuns"], len(model.calls)) == (15, 12)

    # Runs 93 and 95 hold one answer, in a batch and in its retry.
    api.patch("/evaluation-runs/93/result", {"passed": True, "score": 90, "reviewerNotes": "Fine."})
    assert part(api.get("/evaluation-runs/95"), "score", "reviewerNotes") == (90, "Fine.")


@only("9413a54")
def test_old_transcripts_and_shared_texts_are_rescored_and_sent_again(release, deployment, model):
    api = release.api(deployment.serve("--no-worker"), "team", release.workflow("Agent"))
    deployment.worker()
    old = api.get("/evaluation-batches/24")
    body = {key: old[key] for key in ("promptVersionId", "provider", "modelName")}

    def results(batch):
        runs = api.get(f"/evaluation-batches/{finish(api, batch)['id']}/runs")
        return [part(run, "renderedPrompt", "transcript", "checkResults", "score") for run in runs]

    assert results(api.create("/evaluation-batches/24/rescore")) == results(old)
    assert model.calls == []
    # A suite of the same name has added cases since, and one of them needs a judge.
    again = api.create("/evaluation-batches", body | {"judge": {"modelName": "judge"}})
    assert results(again)[:2] == results(old)
