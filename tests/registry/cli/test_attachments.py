"""Images and PDFs through the commands: models, judges, applications, replay and blame."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests import pairwise_judge, simulated_user
from tests.attachments import BLUE, PDF, RED, data_url, encoded, files_in, image_turn, picture
from tests.registry.cli.project import BAD, GOOD
from tests.registry.cli.test_replay import YES, said

pytestmark = pytest.mark.files_only
APP = """\
import json, os, sys, urllib.request

RULE = "Be careful."

def ask(case):
    file = case["attachments"][0]
    url = f"data:{file['mediaType']};base64,{file['data']}"
    turns = [
        {"role": "system", "content": f"You read scans. {RULE}"},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]},
    ]
    body = json.dumps({"model": "m", "messages": turns}).encode()
    reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    return json.load(reply)["choices"][0]["message"]["content"]

if __name__ == "__main__":
    print(ask(json.load(sys.stdin)))
"""


def case(name, **fields):
    return {"name": name, "expectedOutput": {"status": "OK"}, **fields}


def look(call):
    """A careless model gets the blue image wrong, and any model gets a missing one wrong."""
    if call.body["model"] == "judge":
        return YES
    seen, careless = files_in(call), "careless" in json.dumps(call.body)
    return BAD if not seen or (careless and seen == [BLUE]) else GOOD


@pytest.fixture
def scans(project, model):
    (project.folder / "red.png").write_bytes(RED)
    (project.folder / "blue.png").write_bytes(BLUE)
    project.edit(cases=[case(name, attachments=[f"{name}.png"]) for name in ("red", "blue")])
    model.answer = look
    return project


def written(project):
    files = [*project.folder.glob("reports/*"), *project.folder.glob("baselines/*")]
    return "".join(file.read_text() for file in files if file.is_file())


def test_a_model_and_its_judge_see_the_file_and_a_moved_one_is_the_same_case(scans):
    scans.edit(checks=[{"type": "judge", "criterion": "It fits."}], judge={"modelName": "judge"})
    calls = scans.run().calls
    assert list(map(files_in, calls)) == [[RED], [BLUE], [RED], [BLUE]]
    assert "Be careful." in calls[0].prompt
    assert "red.png" not in str([call.body for call in calls])
    scans.evalreg("approve", scans.report)
    assert encoded(RED) not in written(scans)

    (scans.folder / "red.png").rename(scans.folder / "moved.png")
    scans.edit(cases=[case("red", attachments=["moved.png"]), scans.suite["cases"][1]])
    assert scans.run("--replay").calls == []

    (scans.folder / "moved.png").write_bytes(picture("green"))
    done = scans.run("--replay", exits=3)
    assert "red" in done.stdout
    assert done.calls == []


def test_a_file_that_is_not_committed_is_noted_in_the_report_and_named_at_approval(scans):
    (folder := scans.folder / "new scans").mkdir()
    scans.git("init")
    scans.git("add", ".")
    scans.git("commit", "-m", "Add the suite")
    scans.run()
    assert "uncommitted" not in scans.read()["origin"]

    (scans.folder / "red.png").write_bytes(picture("green"))
    scans.run()
    assert scans.read()["origin"]["uncommitted"]

    names = [f"new scans/é {n}.png" for n in range(11)]
    for name in names:
        (folder.parent / name).write_bytes(RED)
    scans.edit(cases=[*scans.suite["cases"], case("new", attachments=names)])
    scans.git("commit", "-m", "Add a case", "suite.yaml")
    scans.run()
    warned = " ".join(scans.evalreg("approve", scans.report).stderr.split())
    assert f"Uncommitted changes in red.png, {', '.join(names[:9])} and 2 more." in warned


@pytest.mark.parametrize("provider", ["OLLAMA", "PYTHON"])
def test_a_conversation_has_the_files_in_every_turn_and_its_user_has_none(scans, model, provider):
    (scans.folder / "app.py").write_text(
        APP.replace("    ]\n", '    ][1:] + case["messages"][1:]\n', 1)
    )
    if provider == "PYTHON":
        scans.deployment.env["OPENAI_BASE_URL"] = f"{model.url}/v1"
        scans.edit(provider=provider, function="app.py:ask", modelName=None)
    model.answer = simulated_user.script()
    cases = [simulated_user.CASE | {"attachments": ["red.png"]}]
    scans.edit(promptText=None, userModel=simulated_user.USER_MODEL, cases=cases)
    scans.approved()

    assert scans.read()["totals"]["passedRuns"] == 1
    assert list(map(files_in, model.calls)) == [[], [RED]] * 3 + [[]]
    (scans.folder / "red.png").write_bytes(BLUE)
    assert scans.run(exits=3).calls == []


def test_blame_asks_with_the_files(scans):
    scans.approved().edit(promptText="Be careful. Be careless too.")
    done = scans.run("--blame", exits=1)
    assert "Be careless too." in done.stdout
    assert all(map(files_in, done.calls))


def test_a_file_that_changes_during_the_run_is_an_error_and_is_not_sent(scans, model):
    def swap(call):
        (scans.folder / "blue.png").write_bytes(RED)
        return GOOD

    model.answer = swap
    done = scans.run(exits=3)
    assert "'blue.png' has changed" in said(done)
    assert len(done.calls) == 1


def test_a_model_that_cannot_see_is_refused_before_any_call(scans, model):
    model.capabilities = ["completion"]
    scans.edit(cases=[case("text", inputPayload={"q": 1}), *scans.suite["cases"]])
    done = scans.run(exits=2)
    assert "m cannot see images" in " ".join(done.stderr.split())
    assert done.calls == []


def test_the_pairwise_judge_sees_the_file_of_the_case_that_it_is_asked_about(project, model):
    images = {f"topic{n:02}": picture((n, 0, 0)) for n in range(12)}
    cases = pairwise_judge.cases(12)
    for each, image in zip(cases, images.values(), strict=True):
        each["attachments"] = [data_url(image)]
    model.answer = pairwise_judge.script()
    pairwise = {"judge": pairwise_judge.JUDGE, "pairwise": pairwise_judge.PAIRWISE}
    project.edit(cases=cases, outputFormat="TEXT", **pairwise)
    project.approved().edit(promptText="Reword.")

    judged = [*filter(pairwise_judge.is_judge, project.run().calls)]

    assert len(judged) > 24
    for call in judged:
        topic = re.search(r"topic\d+", pairwise_judge.parts(call.prompt)["input"])[0]
        assert files_in(call) == [images[topic]]


@pytest.mark.parametrize(
    "target",
    [
        {"provider": "PYTHON", "function": "app.py:ask"},
        {"provider": "COMMAND", "command": [sys.executable, "app.py"]},
    ],
    ids=["function", "command"],
)
def test_an_observed_application_is_recorded_with_digests_and_replayed(scans, model, target):
    (app := scans.folder / "app.py").write_text(APP)
    scans.deployment.env["OPENAI_BASE_URL"] = f"{model.url}/v1"
    scans.edit(promptText=None, modelName=None, observe=True, **target)
    scans.approved()
    assert list(map(files_in, model.calls)) == [[RED], [BLUE]]
    assert encoded(RED) not in written(scans)
    assert "base64,[sha256:" in written(scans)
    assert scans.run("--replay").calls == []

    app.write_text(APP.replace("Be careful.", "Be careless."))
    done = scans.run("--replay", "--blame", exits=1)
    assert "app.py:3" in done.stdout
    assert all(map(files_in, done.calls))

    app.write_text(APP.replace("{file['data']}", encoded(picture("green"))))
    assert len(scans.run("--replay").calls) == 2


def test_the_home_holds_each_file_once(scans):
    home = Path(scans.deployment.env["EVALREG_HOME"])
    (scans.folder / "a.pdf").write_bytes(PDF)
    more = [case("again", messages=[image_turn(data_url(RED))]), case("pdf", attachments=["a.pdf"])]
    scans.edit(cases=[*scans.suite["cases"], more[0], more[1] | {"enabled": False}])
    scans.run()
    scans.run()
    assert len([*home.glob("inbox/attachments/*")]) == 3

    assert "2 runs" in scans.evalreg("ingest").stdout
    scans.run()
    assert [*home.glob("inbox/attachments/*")] == []
    scans.evalreg("ingest")
    assert [*home.glob("inbox/*.failed")] == []
