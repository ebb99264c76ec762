import gzip
import json
import os
import pty
import subprocess
import sys

import pytest
import yaml

from tests.evaluation.logs.support import chat, lines
from tests.evaluation.logs.test_formats import MESSAGES, REPLY, SAID
from tests.model_server import Tools

pytestmark = pytest.mark.files_only

COLLECT = ("collect", "log.jsonl.gz", "--into", "evals/cases.jsonl")
OUTPUTS = ("--write-outputs", "logged.jsonl")


@pytest.fixture
def folder(project):
    (project.folder / "suite.yaml").unlink()
    return project.folder


def log(folder, *records):
    (folder / "log.jsonl.gz").write_bytes(gzip.compress(lines(*records)))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_agents_log_becomes_a_suite_that_its_model_can_run(project, folder):
    asks_for_a_call = {"messages": [MESSAGES[0], *MESSAGES[3:5]]}
    log(folder, {"model": "tiny:1b", "messages": [*MESSAGES, SAID]}, asks_for_a_call)
    done = project.evalreg(*COLLECT, *OUTPUTS)
    assert "evalreg run evals/suite.yaml --outputs logged.jsonl" in done.stdout
    assert "does not define the tools find" in done.stderr
    suite = yaml.safe_load((folder / "evals/suite.yaml").read_text())
    assert (suite["provider"], suite["judge"]["modelName"]) == ("OLLAMA", "tiny:1b")

    assert project.evalreg("run", "evals/suite.yaml", "--outputs", "logged.jsonl").calls == []
    project.evalreg("approve", *folder.glob("evals/reports/logged-*Z.json"))
    project.model.answer = lambda call: (
        REPLY if call.body["messages"][-1]["role"] == "tool" else Tools([("find", {"order": 7})])
    )
    done = project.evalreg("run", "evals")
    assert done.stdout.startswith("HOLDS")
    assert {call.system for call in done.calls} == {"Be brief."}


def test_collecting_again_adds_what_is_new_and_keeps_every_edit(project, folder):
    first = {"messages": [MESSAGES[0], *chat("Mail ann@example.com", "Grüße")["messages"]]}
    log(folder, first)
    project.evalreg(*COLLECT)
    cases = folder / "evals/cases.jsonl"
    edited = json.loads(cases.read_text()) | {"name": "mine", "requiredFacts": ["sent"]}
    cases.write_text(json.dumps(edited, ensure_ascii=False), "utf-16")
    (folder / "evals/cases.system.txt").write_text("Mine")
    (folder / "evals/suite.yaml").rename(folder / "evals/mine.yaml")
    before = contents(folder)
    assert "0 new cases, of 1" in project.evalreg(*COLLECT).stdout
    assert contents(folder) == before

    log(folder, first, chat("Mail bob@example.com too", "Sent"))
    assert "evalreg refresh evals/mine.yaml" in project.evalreg(*COLLECT, *OUTPUTS).stdout
    old, new = map(json.loads, cases.read_text().splitlines())
    assert (old, new["messages"][0]["content"]) == (edited, "Mail [EMAIL_2] too")
    outputs = map(json.loads, (folder / "logged.jsonl").read_text().splitlines())
    assert [(o["caseName"], o["rawOutput"]) for o in outputs] == [
        ("mine", "Grüße"),
        (new["name"], "Sent"),
    ]
    changed = {path.name for path, data in contents(folder).items() if before.get(path) != data}
    assert changed == {"log.jsonl.gz", "cases.jsonl", "logged.jsonl"}


def test_collecting_again_keeps_the_outputs_that_were_written_by_hand(project, folder):
    log(folder, chat("Hi"))
    assert "Add a line for each" in project.evalreg(*COLLECT, *OUTPUTS).stderr
    name = json.loads((folder / "evals/cases.jsonl").read_text())["name"]
    (folder / "logged.jsonl").write_bytes(lines({"caseName": name, "rawOutput": "Mine"}))
    log(folder, chat("Bye", "Goodbye"))
    assert not project.evalreg(*COLLECT, *OUTPUTS).stderr
    outputs = map(json.loads, (folder / "logged.jsonl").read_text().splitlines())
    assert [each["rawOutput"] for each in outputs] == ["Mine", "Goodbye"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("other.jsonl", "--into", "cases.jsonl"), "no usable line"),
        (("gone.jsonl", "--into", "cases.jsonl"), "No such file"),
        (("--into", "other.jsonl"), "This is not a case"),
        (("--into", "cases.csv"), "must name a .jsonl file"),
        (("other.jsonl", "--into", "a.jsonl", "--write-outputs", "other.jsonl"), "one of the logs"),
        (("--into", "a.jsonl", "--write-outputs", "other.jsonl"), "no answer to a case of a.jsonl"),
        (("--into", "a.jsonl", "--write-outputs", "a.jsonl"), "different files"),
    ],
)
def test_a_refusal_changes_no_file(project, folder, words, cause):
    log(folder, chat("Hi", "Hello"))
    (folder / "other.jsonl").write_text('{"level": "info"}\n')
    before = contents(folder)
    assert cause in project.evalreg("collect", "log.jsonl.gz", *words, exits=2).stderr
    assert contents(folder) == before


def test_a_terminal_gets_a_progress_bar(folder):
    log(folder, chat("Hi", "Hello"))
    screen, terminal = pty.openpty()
    line = [sys.executable, "-m", "config", *COLLECT]
    subprocess.run(line, cwd=folder, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 10_000).decode()
    os.close(screen)
    os.close(terminal)
    assert "Reading log.jsonl.gz" in shown
    assert "100%" in shown
