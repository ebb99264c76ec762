"""`observe` and `command` in suites, from the command line to the server."""

import json
import re
import sys

import pytest

import evaluation
from tests.agents.support import stand_in_addresses
from tests.model_server import ModelServer, Tools
from tests.registry.api.support import Api
from tests.registry.cli.project import CASES, GOOD
from tests.registry.cli.test_user_code import answers

files_only = pytest.mark.files_only
APP = f"""
import json, os, sys
from urllib.request import urlopen

def post(base, text):
    body = {{"model": "m", "messages": [{{"role": "user", "content": text}}]}}
    urlopen(base + "/chat/completions", json.dumps(body).encode()).read()

def ask(case):
    post(os.environ["OPENAI_BASE_URL"], case["order"])
    if case["order"] == "late" and "HARD_CODED" in os.environ:
        post(os.environ["HARD_CODED"], "aside")
    return {GOOD!r}

if __name__ == "__main__":
    print(ask(json.load(sys.stdin)))
"""
NO_REFUND = {"type": "toolCalls", "value": [{"name": "refund"}], "negate": True}
AS_COMMAND = {"provider": "COMMAND", "command": [sys.executable, "app.py"], "function": None}


@pytest.fixture
def app(project, model):
    (project.folder / "app.py").write_text(APP)
    project.deployment.env |= stand_in_addresses(model)
    project.edit(provider="PYTHON", function="app.py:ask", promptText=None, modelName=None)
    project.edit(python=sys.executable, observe=True, checks=[NO_REFUND])
    model.answer = Tools([("find", {})])
    return project


def unwrapped(done):
    return " ".join((done.stdout + done.stderr).split())


@files_only
def test_an_escape_gives_no_verdict_until_it_is_mended_and_asked_again(app, model):
    app.approved()

    done = app.run(exits=3, HARD_CODED=f"{model.url}/v1")

    assert "1 case errored: 'late'" in unwrapped(done)
    assert "The calls are unknown. A call went round the observer" in unwrapped(done)
    assert "Give every reply its calls" not in unwrapped(done)
    assert [call.prompt for call in app.run("--resume", app.report).calls] == ["late"]


@files_only
def test_a_forbidden_call_that_was_seen_fails_beside_an_escape_and_is_not_asked_again(app, model):
    app.approved()
    model.answer = lambda call: Tools([("refund" if call.prompt == "late" else "find", {})])

    app.run(exits=1, HARD_CODED=f"{model.url}/v1")

    assert answers(app)["late"]["status"] == "FAILED"
    assert app.run("--resume", app.report, exits=1).calls == []


@files_only
def test_a_judge_sees_the_transcript_and_is_not_asked_about_an_incomplete_one(app, model):
    model.answer = lambda call: (
        "Verdict: yes" if call.body["model"] == "j" else Tools([("find", {})])
    )
    check = {"type": "judge", "criterion": "It looked first.", "show": "transcript"}
    app.edit(checks=[check], judge={"modelName": "j"})

    done = app.run("--no-compare", exits=3, HARD_CODED=f"{model.url}/v1")

    asked = [call.prompt for call in done.calls if call.body["model"] == "j"]
    assert ["find" in prompt for prompt in asked] == [True, True]
    assert "The transcript is unknown" in answers(app)["late"]["failureReasons"][0]


@files_only
def test_a_suite_that_checks_calls_is_told_of_observe(app):
    app.approved().edit(observe=None)

    assert "add `observe: true`" in unwrapped(app.run(exits=3))


@files_only
def test_a_python_check_s_own_calls_are_not_the_answer_s(app):
    source = (
        "import app, os\ndef check(*_): return not app.post(os.environ['OPENAI_BASE_URL'], 'c')"
    )
    (app.folder / "checks.py").write_text(source)
    app.edit(checks=[{"type": "python", "function": "checks.py:check"}])

    assert len(app.run("--no-compare").calls) == 6
    assert [len(line["steps"]) for line in answers(app).values()] == [1, 1, 1]


@files_only
def test_the_address_in_the_application_s_dotenv_is_where_its_calls_go(app):
    del app.deployment.env["OPENAI_API_KEY"], app.deployment.env["OPENAI_BASE_URL"]
    with ModelServer() as gateway:
        (app.folder / ".env").write_text(f"OPENAI_BASE_URL={gateway.url}/v1\n")
        # A proxy of the test's own would get any call that fell through to the vendor's address.
        app.run("--no-compare", HTTPS_PROXY=gateway.url, https_proxy=gateway.url)

    assert len(gateway.calls) == len(CASES)


@files_only
@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"provider": "HTTP", "endpoint": "app", "function": None}, "'observe': It goes with"),
        ({"command": ["a"]}, "'command': It goes with `provider: COMMAND`"),
        (AS_COMMAND | {"command": None}, "Add a line such as `command: [node, app.js]`"),
        (AS_COMMAND | {"command": "node app.js"}, "Must be a list"),
        (AS_COMMAND | {"command": []}, "List the program"),
        (AS_COMMAND | {"command": ["sleep", 1]}, "string"),
    ],
)
def test_keys_that_do_not_go_together_are_refused(app, keys, fault):
    app.edit(**keys)

    assert fault in unwrapped(app.run(exits=2))


@files_only
def test_a_command_is_refreshed_and_ranked_and_a_report_s_own_is_never_run(app):
    app.edit(**AS_COMMAND)
    app.approved().edit(cases=[*CASES, CASES[0] | {"name": "new", "inputPayload": {"order": "n"}}])
    (app.folder / "app.py").rename(app.folder / "moved.py")
    (app.folder / "app.py").write_text("open('ran', 'w')")
    app.edit(command=[sys.executable, "moved.py"])

    assert [call.prompt for call in app.evalreg("refresh", "suite.yaml").calls] == ["n"]
    app.evalreg("approve", app.report)
    ranked = app.evalreg(
        "matrix", "suite.yaml", "--set", "modelVersion=a", "--set", "modelVersion=b"
    )

    assert len(ranked.calls) == 8
    assert not (app.folder / "ran").exists()


@files_only
def test_a_test_may_run_a_command_or_put_its_own_target_in_its_place(app, model, monkeypatch):
    app.edit(**AS_COMMAND)
    app.approved()
    for name, value in stand_in_addresses(model).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(app.folder)

    evaluation.run("suite.yaml").assert_holds()
    evaluation.run("suite.yaml", target=lambda _: {"status": "OK", "toolCalls": []}).assert_holds()

    assert len(model.calls) == 2 * len(CASES)


@pytest.mark.parametrize("pushed", [False, True])
def test_the_server_shows_a_command_s_steps_and_never_runs_it(app, model, deployment, pushed):
    app.edit(**AS_COMMAND)
    app.run("--no-compare", exits=3, HARD_CODED=f"{model.url}/v1")
    (app.folder / "app.py").write_text("open('ran', 'w')")
    if pushed:
        deployment.start_afresh()
        made = app.evalreg("token", "create", "ci", "--group", "editor")
        deployment.env["EVALREG_TOKEN"] = re.search(r"evr_\w+", made.stdout)[0]
    url = deployment.serve().url
    if pushed:
        app.evalreg("push", app.report, EVALREG_URL=url)
    api = Api(url=url, base="/api/workflows/1")

    batch, runs = api.get("/evaluation-batches/1"), api.get("/evaluation-runs")
    [run] = (api.get(f"/evaluation-runs/{r['id']}") for r in runs if r["status"] == "ERROR")
    assert (batch["command"], batch["observe"]) == (AS_COMMAND["command"], True)
    assert run["transcript"][0]["toolCalls"] == [{"name": "find", "arguments": {}}]
    assert [step["toolCallCount"] for step in run["steps"]] == [1, None]
    assert "went round the observer" in run["steps"][1]["unseen"]
    http = {"provider": "HTTP", "endpoint": "app"}
    for status, path, body in [
        (409, "/evaluation-batches/1/retry", None),
        (409, "/evaluation-batches/1/top-up", None),
        (400, "/evaluation-batches", AS_COMMAND),
        (400, "/evaluation-batches", http | {"command": AS_COMMAND["command"]}),
        (400, "/evaluation-runs", AS_COMMAND | {"evaluationCaseId": 1}),
    ]:
        assert "never runs" in json.dumps(api.refused(status, "POST", path, body))
    assert "observe" in json.dumps(
        api.refused(400, "POST", "/evaluation-batches", http | {"observe": True})
    )
    assert not (app.folder / "ran").exists()
