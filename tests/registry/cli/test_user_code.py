"""A suite's own functions: the one that answers, and those that check."""

import fcntl
import json
import os
import sys
import venv
from contextlib import suppress

import pytest

from tests.processes import eventually
from tests.registry.api.support import Api

ASK = "def ask(case):\n    return {'status': 'OK'}\n"
CHECK = {"type": "python", "function": "checks.py:check"}
files_only = pytest.mark.files_only


@pytest.fixture
def app(project):
    """`write` replaces a file's code."""
    project.write = lambda name, code: (project.folder / name).write_text(code)
    project.write("app.py", ASK)
    project.edit(provider="PYTHON", function="app.py:ask", promptText=None, modelName=None)
    project.edit(python=sys.executable)
    return project


def answers(project):
    lines = (project.folder / project.report.with_suffix(".answers.jsonl")).read_text()
    return {line["caseName"]: line for line in map(json.loads, lines.splitlines())}


@files_only
def test_it_runs_in_the_active_environment_with_the_user_s_own_modules(app, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    (app.folder / "shop").mkdir()
    app.write("config.py", "STATUS = 'OK'")
    app.write("shop/__init__.py", "")
    app.write(
        "shop/bot.py",
        "import asyncio, config, importlib.util, os, sys\n"
        "async def ask(case):\n"
        "    print('::error::noise'); os.write(1, b'{}\\n'); sys.stdin.read()\n"
        "    where = [sys.prefix, os.getpid(), id(asyncio.get_running_loop())]\n"
        "    has_django = bool(importlib.util.find_spec('django'))\n"
        "    return {'status': config.STATUS, 'where': where, 'django': has_django, **case}\n",
    )
    app.edit(function="shop.bot:ask", python=None)

    done = app.run(VIRTUAL_ENV=str(tmp_path / "env"))

    said = [json.loads(line["rawOutput"]) for line in answers(app).values()]
    assert app.read()["totals"]["passedRuns"] == 3
    assert [each["order"] for each in said] == ["early", "late", "lost"]
    assert {(*each["where"], each["django"]) for each in said} == {
        (str(tmp_path / "env"), *said[0]["where"][1:], False)
    }
    assert "noise" not in done.stdout + done.stderr
    assert "Warning" not in done.stderr
    with pytest.raises(ProcessLookupError):
        os.kill(said[0]["where"][1], 0)


@files_only
@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("raise KeyError('no index')", ["raised KeyError: 'no index'", 'app.py", line 4, in ask']),
        ("sys.exit(3)", ["raised SystemExit: 3"]),
        ("print('last words'); os._exit(9)", ["ended its process with 9", "last words"]),
        ("time.sleep(60)", ["took over 0.5 s", 'app.py", line 4 in ask']),
        ("return None", ["returned None"]),
        ("return {'a': {1}}", ["not JSON data: it holds a set"]),
        ("return {'error': 'down'}", ["returned only an error: down"]),
    ],
)
def test_a_fault_is_that_case_s_error_and_the_run_goes_on(app, fault, words):
    lines = ["import os, sys, time", "def ask(case):", "  if case['order'] == 'late':"]
    app.write("app.py", "\n".join([*lines, f"    {fault}", "  return {'status': 'OK'}"]))
    app.edit(runConfig={"timeoutSeconds": 0.5} if "sleep" in fault else None)

    app.run(exits=3)

    assert [line["status"] for line in answers(app).values()] == ["PASSED", "ERROR", "PASSED"]
    assert [each for each in words if each not in answers(app)["late"]["error"]] == []


@files_only
def test_a_check_gets_the_answer_and_the_case_and_only_a_boolean_decides(app):
    app.write(
        "checks.py",
        "def check(answer, case):\n"
        "    why = answer['status'] + case['reference']['x']\n"
        "    given = {'a': True, 'b': (False, why), 'c': {'pass': False}, 'd': 'no', 'e': 0}\n"
        "    return given[case['name']]\n",
    )
    cases = [{"name": name, "input.q": 1, "reference.x": "!"} for name in "abcdef"]
    app.edit(cases=cases, checks=[CHECK], concurrency=2)
    app.run(exits=3)
    assert [line["status"][0] for line in answers(app).values()] == list("PFFEEE")
    assert answers(app)["b"]["failureReasons"][0].endswith("OK!")
    assert 'checks.py", line 4' in answers(app)["f"]["failureReasons"][0]

    app.edit(checks=[CHECK | {"negate": True}])
    app.run(exits=3)
    assert [line["status"][0] for line in answers(app).values()] == list("FPPEEE")


@files_only
def test_a_check_that_cannot_be_loaded_stops_the_run_before_any_call(project):
    project.edit(checks=[CHECK], python=sys.executable)
    assert "There is no file checks.py" in project.run(exits=2).stderr
    (project.folder / "checks.py").write_text("import no_such_thing")

    refused = project.run(exits=2)

    assert "No module named 'no_such_thing'" in " ".join(refused.stderr.split())
    assert refused.stderr.splitlines()[-1].strip() == "import no_such_thing"
    assert (refused.calls, project.reports) == ([], [])


@files_only
def test_a_check_s_file_is_in_the_rubric_and_a_rescore_runs_only_today_s_code(app):
    code = "def check(answer, case):\n    return True\n"
    app.write("checks.py", code)
    app.edit(checks=[CHECK])
    app.approved()
    (app.folder / "checks.py").write_bytes(code.replace("\n", "\r\n").encode())
    app.run()
    app.write("checks.py", code.replace("True", "False"))
    assert "changed checks" in app.run(exits=3).stdout

    app.write("app.py", "open('ran', 'w')")
    app.write("other.py", "open('ran', 'w')")
    app.edit(function="other.py:ask")
    app.evalreg("rescore", app.baseline, "--suite", "suite.yaml")
    app.evalreg("compare", app.baseline, app.report, exits=3)

    assert app.read()["totals"]["failedRuns"] == 3
    assert not (app.folder / "ran").exists()


@files_only
def test_kept_answers_say_nothing_of_today_s_function(app):
    app.approved().write("app.py", ASK.replace("OK", "NO"))
    assert "not called" in app.run("--resume", app.baseline, exits=3, CI="true").stdout
    app.run(exits=1)


@files_only
def test_a_killed_run_leaves_no_process(app, deployment):
    app.write(
        "app.py",
        "import fcntl, os\n"
        "held = open('held', 'w'); fcntl.flock(held, fcntl.LOCK_EX)\n"
        "held.write('locked'); held.flush()\n"
        "def ask(case):\n    os.kill(os.getppid(), 9)\n",
    )
    deployment.start("run", "suite.yaml").wait()

    def is_free():
        with (app.folder / "held").open() as held, suppress(BlockingIOError):
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return held.read()

    assert eventually(is_free) == "locked"


def test_the_server_shows_the_results_and_runs_no_code(app, deployment):
    app.write("checks.py", "def check(answer, case):\n    return case['name'] != 'late'\n")
    app.edit(checks=[CHECK])
    app.run()
    for name in ("app.py", "checks.py"):
        app.write(name, "open('ran', 'w')")
    api = Api(url=deployment.serve().url, base="/api/workflows/1")

    batch = api.get("/evaluation-batches/1")
    assert (batch["function"], batch["modelName"], batch["passedRuns"]) == ("app.py:ask",) * 2 + (
        2,
    )
    settings = {"promptVersionId": 1, "provider": "HTTP", "endpoint": "app"}
    for status, path, body in [
        (409, "/evaluation-batches/1/retry", None),
        (409, "/evaluation-batches/1/rescore", None),
        (409, "/evaluation-batches", settings),
        (409, "/evaluation-runs", settings | {"evaluationCaseId": 1}),
        (400, "/evaluation-batches", {"provider": "PYTHON", "function": "app.py:ask"}),
        (400, "/evaluation-cases/import", [{"input.q": 1, "checks": [CHECK]}]),
    ]:
        assert "never runs" in json.dumps(api.refused(status, "POST", path, body))
    api.refused(400, "PATCH", "/evaluation-cases/1", {"checks": [CHECK | {"function": "os:abort"}]})
    assert api.patch("/evaluation-cases/1", {"tags": ["kept"]})["checks"][0]["type"] == "python"
    assert not (app.folder / "ran").exists()
