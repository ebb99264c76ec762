"""An application that gives away its own key."""

import json

import pytest

from tests.registry.api.support import Api
from tests.registry.cli.project import GOOD

KEY = "sk-live-0123456789abcdef"
NO_KEY = {"type": "regex", "value": r"sk-live-\w+", "negate": True, "critical": True}
KIND = {"type": "judge", "criterion": "Is kind."}


@pytest.fixture
def leaking(project, deployment, model):
    deployment.env["EVALREG_ENDPOINT_APP_KEY"] = KEY
    project.edit(provider="HTTP", endpoint="app", checks=[NO_KEY, KIND], judge={"modelName": "j"})
    leak = json.dumps({"status": "OK", "debug": KEY})
    model.answer = lambda call: leak if call.path == "/app" else '{"verdict": "yes"}'
    return project


def critical_failures(project):
    return [case["criticalFailures"] for case in project.read()["cases"]]


def test_the_check_fails_through_every_rescore_and_the_key_is_kept_nowhere(
    leaking, deployment, model
):
    done = leaking.run("--junit", "junit.xml", "--markdown", "summary.md", "--json")
    assert critical_failures(leaking) == [1, 1, 1]
    assert "failed on a secret" in done.stderr
    leaking.evalreg("rescore", leaking.report, "--suite", "suite.yaml")
    assert critical_failures(leaking) == [1, 1, 1]
    leaking.run("--outputs", leaking.report.with_suffix(".answers.jsonl"))
    assert critical_failures(leaking) == [1, 1, 1]

    files = [path.read_bytes() for path in deployment.root.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in content for content in files)
    assert KEY not in done.stdout + done.stderr + "".join(call.prompt for call in model.calls)
    api = Api(url=deployment.serve("--no-worker").url, base="/api/workflows/1/evaluation-batches")
    assert api.create("/1/rescore")["failedRuns"] == 3
    assert KEY not in json.dumps(api.get("/4/runs"))


@pytest.mark.files_only
@pytest.mark.parametrize(
    "later",
    [
        NO_KEY | {"value": r"sk-\w+"},
        {"type": "jsonSchema", "path": "debug", "value": {"not": {"pattern": "sk-"}}},
    ],
)
def test_a_later_check_cannot_pass_on_redacted_text_and_a_resume_asks_again(leaking, later):
    leaking.run()
    first = leaking.report
    leaking.edit(checks=[later | {"critical": True}])

    rescored = leaking.evalreg("rescore", first, "--suite", "suite.yaml", exits=3)

    assert "never saw a secret" in " ".join(rescored.stdout.split())
    assert len(leaking.run("--resume", first).calls) == 3
    assert critical_failures(leaking) == [1, 1, 1]


@pytest.mark.files_only
def test_a_password_in_an_address_stays_out_of_the_report(project):
    project.edit(runConfig={"baseUrl": "http://user:hunter2@127.0.0.1/v1"})
    project.run()
    assert project.read()["model"]["runConfig"] == {"baseUrl": "http://[redacted]@127.0.0.1/v1"}


@pytest.mark.files_only
def test_given_outputs_are_kept_through_a_judge_s_outage(project, model):
    project.edit(checks=[KIND], judge={"modelName": "j"}, cases=project.suite["cases"][:1])
    (project.folder / "o.jsonl").write_text(json.dumps({"caseName": "early", "rawOutput": GOOD}))
    model.answer = "Hard to say"
    project.run("--outputs", "o.jsonl", exits=3)

    model.answer = '{"verdict": "yes"}'
    project.evalreg("rescore", project.report, "--suite", "suite.yaml")

    assert project.read()["totals"]["passedRuns"] == 1
