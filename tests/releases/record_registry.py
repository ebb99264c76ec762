"""Has a release fill a registry, then saves the database and what the API says about it.

python -m tests.releases.record_registry RELEASE/.venv/bin/evalreg tests/releases/NAME

With EVALREG_TEST_DATABASE_URL it records PostgreSQL, and otherwise SQLite and its inbox.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import django

from tests import processes
from tests.model_server import ModelServer
from tests.releases import model as script
from tests.releases.database import VENDOR, dump

# These two helpers load the models.
os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()
from tests.registry.api.support import Api  # noqa: E402
from tests.registry.cli.turnstile import Turnstile  # noqa: E402

TRACKING = " ".join(f"Scan {n}: the parcel passed depot n°{n}." for n in range(1, 61))
JUDGE = {"modelName": "judge", "temperature": 0}
APOLOGY = {"type": "judge", "path": "reply", "criterion": "The answer apologises."}


def fill_orders(api, model):
    """Model batches and single runs, over cases that change in between."""
    flow = api.flow("Orders")
    flow.settings["modelName"] = "scripted"
    shipped = {"expectedOutput": {"status": "SHIPPED"}}
    flow.case("on time", inputPayload={"order": "A-1", "z": 1.0, "a": [10**20, "é"]}, **shipped)
    flow.case("late", inputPayload={"order": "A-2"}, expectedOutput={"status": "DELAYED"})
    flow.case("long", inputPayload={"order": "A-8", "tracking": TRACKING}, **shipped)
    flow.case("cut off", inputPayload={"order": "A-4", "tracking": TRACKING}, **shipped)
    flow.case("retired", inputPayload={"order": "A-3"})
    pricing = {"inputPerMillion": 3, "outputPerMillion": 15}
    first = flow.batch(temperature=1, runConfig={"seed": 7, "numPredict": 64}, pricing=pricing)
    flow.create("/baselines", {"name": "production", "batchId": first["id"], "note": "The first."})

    flow.edit("late", requiredFacts=["sorry"])
    flow.edit("late", requiredFacts=["sorry", "delay"], forbiddenClaims=["refund"])
    flow.edit("retired", enabled=False)
    rescored = flow.finish(flow.create(f"/evaluation-batches/{first['id']}/rescore"))
    flow.create("/baselines", {"name": "production", "batchId": rescored["id"]})

    model.answer = script.partly_down
    errored = flow.batch(provider="OPENAI", concurrency=2)
    flow.execute(twice := flow.run("on time"))
    model.answer = script.worse
    retried = flow.finish(flow.create(f"/evaluation-batches/{errored['id']}/retry"))
    flow.execute(twice)
    for batch, passed in ((retried, True), (retried, False), (rescored, False)):
        verdict = {"passed": passed, "score": 62.5, "confidence": 80, "reviewerNotes": "Scripted."}
        flow.review(flow.runs(batch)[1], **verdict, failureReasons=[] if passed else ["Curt."])
    flow.review(flow.execute(flow.run("long")), passed=False, score=10)
    flow.review(flow.run("late", provider="MANUAL"), passed=True, score=100, rawOutput="{}")
    flow.run("late")

    calls = Turnstile(model)
    asked = len(model.calls)
    running, waiting = flow.queue(), flow.queue()
    calls.wait_for(asked + 1)
    flow.cancel(waiting)
    flow.cancel(running)
    calls.let_through()
    flow.finish(running)
    model.answer = script.usual


def fill_replies(api):
    """A template, a judge, repeats and MANUAL batches."""
    flow = api.flow("Réponses")
    flow.patch(f"/prompt-versions/{flow.prompt['id']}", {"status": "DEPRECATED"})
    template = {
        "version": "template",
        "promptMode": "TEMPLATE",
        "systemPrompt": "You answer for a shop.",
        "promptText": "Give the status of {{order}} as JSON. " + "Be exact and kind. " * 60,
        "changeNotes": "Our production prompt.",
        "status": "ACTIVE",
    }
    prompt = flow.create("/prompt-versions", template)
    flow.settings = {"promptVersionId": prompt["id"], "modelName": "scripted", "judge": JUDGE}
    checks = [APOLOGY, {"type": "number", "path": "days", "value": 9, "weight": 2}]
    flow.case("late", inputPayload={"order": "A-2"}, expectedOutput=None, checks=checks)
    flow.case("flaky", inputPayload={"order": "A-7"}, expectedOutput={"status": "SHIPPED"})
    gateway = {"provider": "OPENAI_COMPATIBLE", "endpoint": "gateway", "runConfig": {"seed": 7}}
    repeated = flow.batch(repeats=3, **gateway)
    flow.create("/baselines", {"name": "nightly", "batchId": repeated["id"]})
    other_judge = {"judge": JUDGE | {"provider": "ANTHROPIC"}}
    flow.finish(flow.create(f"/evaluation-batches/{repeated['id']}/rescore", other_judge))
    flow.execute(flow.run("late"))

    late = {"caseName": "late", "rawOutput": json.dumps(script.ORDERS["A-2"])}
    flaky = {"caseName": "flaky", "rawOutput": "No JSON here."}
    whole, half = flow.queue(provider="MANUAL"), flow.queue(provider="MANUAL")
    flow.post(f"/evaluation-batches/{whole['id']}/outputs", [late, flaky])
    flow.finish(whole)
    flow.post(f"/evaluation-batches/{half['id']}/outputs", [flaky])
    api.flow("Archived").patch("", {"status": "ARCHIVED", "description": "No longer used."})


def fill_auto(api, model):
    """Batches under `repeats: auto`, a retry and a top-up of them, and reviews that they share."""
    flow = api.flow("In doubt")
    flow.settings |= {"modelName": "scripted", "runConfig": {"seed": 7}}
    for name, order in (("on time", "A-1"), ("late", "A-2"), ("flaky", "A-7")):
        expected = {"status": script.ORDERS[order]["status"]}
        flow.case(name, inputPayload={"order": order}, expectedOutput=expected, tags=[name])
    approved = flow.batch(repeats="auto")
    flow.create("/baselines", {"name": "five", "batchId": approved["id"], "alpha": 0.1})
    auto = {"repeats": "auto", "baseline": "five"}

    def again(batch, action, **body):
        return flow.finish(flow.create(f"/evaluation-batches/{batch['id']}/{action}", body))

    topped_up = again(flow.batch(**auto), "top-up")
    model.answer = script.partly_down
    errored = flow.batch(**auto, maxCalls=40)
    flow.review(flow.runs(errored)[1], passed=False, score=40, reviewerNotes="Before the retry.")
    model.answer = script.usual
    retried = again(errored, "retry", keepReviews=True)
    flow.review(flow.runs(retried)[2], passed=False, score=30, reviewerNotes="After the retry.")
    model.answer = script.worse
    flow.batch(**auto, thresholds=[{"metric": "passRate", "min": 0.5}])
    model.answer = script.usual

    flow.review(flow.runs(topped_up)[0], passed=False, score=20, reviewerNotes="Outdated soon.")
    flow.edit("on time", requiredFacts=["on its way"])
    again(topped_up, "rescore", keepReviews=True)
    flow.edit("on time", requiredFacts=None)
    flow.create("/baselines", {"name": "retired", "batchId": topped_up["id"]})
    flow.post("/baselines/retired/retire")


def fill_agent(api):
    """Tools and transcripts, from a model and from outputs, and a large text that cases share."""
    flow = api.flow("Agent")
    tool = {"name": "find_order", "description": "Looks it up.", "parameters": {"type": "object"}}
    fields = {"version": "tools", "promptText": "Answer.\n\nBe kind.", "tools": [tool]}
    prompt = flow.create("/prompt-versions", fields | {"maxSteps": 4})
    flow.settings = {"promptVersionId": prompt["id"], "modelName": "scripted"}
    for name, order in (("on time", "A-1"), ("long", "A-8")):
        flow.case(
            name,
            inputPayload={"order": order, "tracking": TRACKING},
            messages=[
                {"role": "user", "content": "Hello."},
                {"role": "assistant", "content": "Hi."},
            ],
            toolResults={"find_order": {"tracking": TRACKING}},
            expectedOutput={"status": "SHIPPED"},
            reference={"days": 2},
            checks=[
                {"type": "toolCalls", "value": ["find_order"], "metric": "looks up"},
                {
                    "type": "finalAnswer",
                    "as": "number",
                    "path": "days",
                    "valueFrom": "reference.days",
                },
            ],
        )
    flow.create("/baselines", {"name": "agent", "batchId": flow.batch(provider="ANTHROPIC")["id"]})
    flow.execute(flow.run("on time", provider="OPENAI"))
    answer, calls = json.dumps(script.ORDERS["A-1"]), [{"name": "find_order", "arguments": {}}]
    outputs = [{"caseName": name, "rawOutput": answer, "toolCalls": calls} for name in flow.cases]
    flow.post(f"/evaluation-batches/{flow.queue(provider='MANUAL')['id']}/outputs", outputs)


def run(deployment, line, exits=0, **env):
    done = deployment.run(*line.split(), **env)
    assert done.returncode == exits, done.stdout + done.stderr
    return done.stdout


def run_later_suites(deployment, model):
    for line in (
        "run agent/suite.yaml",
        "run python/suite.yaml",
        "run labelled/suite.yaml --set temperature=0.5",
        "run labelled/suite.yaml --tag easy",
        "refresh labelled/suite.yaml --set cases=later.jsonl",
    ):
        run(deployment, line)
    model.answer = script.worse
    run(deployment, "run auto/suite.yaml", exits=1)
    model.answer = script.usual


def push(deployment, model, **registry):
    """Sends a regressed run, with its baseline, from a clone that has a home of its own."""
    git = ["git", "-c", "user.name=CI", "-c", "user.email=ci@example.com"]
    for line in ("init -q -b careless", "add .", "commit -q -m Suites"):
        subprocess.run([*git, *line.split()], cwd=deployment.folder, check=True)
    elsewhere = {"EVALREG_HOME": str(deployment.root / "runner"), "EVALREG_DATABASE_URL": ""}
    model.answer = script.worse
    line = "run agent/suite.yaml --set workflow=Pushed --push"
    assert "/admin/" in run(deployment, line, exits=1, **registry, **elsewhere)
    model.answer = script.usual


def leave_journals(deployment, model):
    """Of two large inputs, the database has the first, and the inbox gets a file for the other."""
    case = {"name": "new", "inputPayload": {"order": "A-1", "log": TRACKING.upper()}}
    (deployment.folder / "checks" / "new.json").write_text(json.dumps([case]))
    run(deployment, "run checks/suite.yaml")
    run(deployment, "run checks/suite.yaml --set cases=new.json --no-compare")
    run(deployment, "run agent/suite.yaml --resume agent/recorded/errored.json")
    model.answer = script.partly_down
    run(deployment, "run labelled/suite.yaml", exits=3)
    model.answer = script.worse
    run(deployment, "run auto/suite.yaml", exits=1)
    inbox = Path(deployment.env["EVALREG_HOME"], "inbox")
    files = [*inbox.glob("*.jsonl"), *inbox.glob("inputs/*")]
    return {path.relative_to(inbox).as_posix(): path.read_bytes().decode() for path in files}


def run_suites(deployment, release):
    shutil.copytree(release / "suites", deployment.folder, dirs_exist_ok=True)
    for line in (
        "run plain/suite.yaml",
        "run checks/suite.yaml",
        "run judged/suite.yaml",
        "run judged/suite.yaml --resume judged/recorded/errored.json",
        "rescore judged/baselines/judged.json --suite judged/suite.yaml",
        "run application/suite.yaml --outputs application/baselines/application.answers.jsonl",
    ):
        run(deployment, line)


def paths(api):
    """Everything that can be read, and the comparisons of neighbours."""
    yield ""
    for workflow in api.get():
        yield (base := f"/{workflow['id']}")
        yield f"{base}/evaluation-cases/export"
        found = {}
        for kind, key, tails in (
            ("prompt-versions", "id", [""]),
            ("evaluation-cases", "id", [""]),
            ("evaluation-runs", "id", ["", "/history"]),
            ("evaluation-batches", "id", ["", "/runs", "/report"]),
            ("baselines", "name", ["", "/history"]),
        ):
            yield (listing := f"{base}/{kind}")
            found[kind] = [row[key] for row in api.get(listing)]
            yield from (f"{listing}/{row}{tail}" for row in found[kind] for tail in tails)
        runs, batches = found["evaluation-runs"], found["evaluation-batches"]
        for new, old in zip(runs, runs[4:], strict=False):
            yield f"{base}/evaluation-runs/compare?baselineRunId={old}&candidateRunId={new}"
        for new, old in pairwise(batches):
            yield f"{base}/evaluation-batches/compare?baselineBatchId={old}&candidateBatchId={new}"
        for name in found["baselines"]:
            yield from (f"{base}/baselines/{name}/compare?candidateBatchId={n}" for n in batches)


def read_all(api):
    return {path: reply.json() for path in paths(api) if (reply := api.send("GET", path)).ok}


def save(path, content):
    text = (
        content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, indent=1)
    )
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def record(release, deployment, model):
    model.models, model.answer = script.MODELS, script.usual
    server = deployment.serve(EVALREG_REQUIRE_AUTH="true")

    def token(user, *groups):
        options = [f"--group={group}" for group in groups]
        return deployment.run("token", "create", user, *options).stdout.strip()

    logins = {
        "password": re.search(r"admin / (\S+)", server.output())[1],
        "team": token("team", "editor", "reviewer", "approver"),
        "viewer": token("dashboard", "viewer"),
        "revoked": token("ci", "editor"),
    }
    deployment.run("token", "revoke", logins["revoked"])
    api = Api(url=server.url, headers={"Authorization": f"Bearer {logins['team']}"})
    fill_orders(api, model)
    fill_replies(api)
    run_suites(deployment, release)
    fill_auto(api, model)
    fill_agent(api)
    run_later_suites(deployment, model)
    push(deployment, model, EVALREG_URL=server.url, EVALREG_TOKEN=logins["team"])
    replies = read_all(api)
    server.terminate()
    server.wait()
    # A heartbeat holds the name of the machine.
    rename = "from registry.models import Worker; Worker.objects.update(name='worker:1')"
    assert deployment.run("manage", "shell", "-c", rename).returncode == 0

    save(release / f"{VENDOR}.sql.gz", dump(deployment))
    save(release / f"{VENDOR}.json.gz", {"logins": logins, "replies": replies})
    if VENDOR == "sqlite":
        files = leave_journals(deployment, model)
        api.url = deployment.serve("--no-worker", EVALREG_REQUIRE_AUTH="true").url
        changed = {path: new for path, new in read_all(api).items() if new != replies.get(path)}
        save(release / "inbox.json.gz", {"files": files, "replies": changed})


if __name__ == "__main__":
    processes.EVALREG = sys.argv[1]
    with (
        tempfile.TemporaryDirectory() as root,
        ModelServer() as model,
        processes.Deployment(Path(root), model) as deployment,
    ):
        record(Path(sys.argv[2]), deployment, model)
