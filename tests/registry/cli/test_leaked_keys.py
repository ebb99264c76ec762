"""An application that gives away its own key."""

import json

import pytest

from tests.registry.api.support import Api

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
def test_a_later_check_cannot_pass_on_redacted_text_and_a_resume_asks_again(leaking):
    leaking.run()
    first = leaking.report
    leaking.edit(checks=[NO_KEY | {"value": r"sk-\w+"}])

    rescored = leaking.evalreg("rescore", first, "--suite", "suite.yaml", exits=3)

    assert "never saw a secret" in " ".join(rescored.stdout.split())
    assert len(leaking.run("--resume", first).calls) == 3
    assert critical_failures(leaking) == [1, 1, 1]
