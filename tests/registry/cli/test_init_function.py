import re
import shlex

import pytest

APP = """\
import json, os, urllib.request


def ask(message: str, tone="kind"):
    body = {"model": "gpt-4o", "messages": [{"role": "user", "content": message}]}
    url = os.environ["OPENAI_BASE_URL"].removesuffix("/v1") + "/v1/chat/completions"
    with urllib.request.urlopen(url, json.dumps(body).encode()) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


def answer(request):
    return ask(request["text"], request.get("tone"))
"""


@pytest.fixture(autouse=True)
def application(project):
    (project.folder / "suite.yaml").unlink()
    (project.folder / "app.py").write_text(APP)


def follow(project, printed):
    for line in re.findall(r"(?m)^  evalreg (.*)", printed):
        words = shlex.split(line)
        words = [str(next(project.folder.glob(w))) if "*" in w else w for w in words]
        done = project.evalreg(*words)
    return done


@pytest.mark.parametrize("folder", [".", "my evals"])
def test_the_printed_steps_reach_a_gate_that_holds(project, folder):
    printed = project.evalreg("init", folder, "--function", "app.py:answer").stdout

    last = follow(project, printed)

    assert last.stdout.startswith("HOLDS")
    assert "in 11 -> 11" in last.stdout


def test_a_function_that_takes_text_is_given_a_wrapper_that_works(project):
    refused = project.evalreg("init", "--function", "app.py:ask", exits=2).stderr
    assert not (project.folder / "suite.yaml").exists()

    (project.folder / "app.py").write_text(APP + re.search(r"(?m)^def .*\n.*\n", refused)[0])

    assert follow(project, follow(project, refused).stdout).stdout.startswith("HOLDS")


@pytest.mark.parametrize(
    ("function", "words"),
    [("answer", "app.py:ask"), ("no.py:f", "Cannot read no.py"), ("app.py:anwser", "ask, answer")],
)
def test_a_function_that_is_not_there_is_refused(project, function, words):
    assert words in project.evalreg("init", "--function", function, exits=2).stderr
