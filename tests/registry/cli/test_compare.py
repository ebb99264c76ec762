"""`evalreg compare`, the forms that it shares with `run`, and the Python API."""

import json
import re
from decimal import Decimal
from pathlib import Path
from xml.etree import ElementTree

import pytest

import evaluation
from tests.model_server import Status
from tests.registry.cli.project import CASES, GOOD

pytestmark = pytest.mark.files_only

HOSTILE = "]]></a> \x1b[2J\x00\uffff ```` \n# title @all [x](http://e.test) ##[error]\n::stop::"
FORMS = ("--json", "--junit", "out/junit.xml", "--markdown", "out/summary.md")


def marks(project):
    tests = ElementTree.parse(project.folder / "out/junit.xml").iter("testcase")
    return {test.get("name"): test[0].tag for test in tests}


def test_a_models_text_stays_text_in_every_form(project, model):
    name = "<b>*bold*</b> `x` & @all"
    project.edit(cases=[*CASES[:2], CASES[2] | {"name": name}])
    project.approved()
    answers = {"early": GOOD, "late": HOSTILE, "lost": json.dumps({"status": HOSTILE})}
    model.answer = lambda call: answers[re.search(r'"order": "(\w+)"', call.prompt)[1]]
    project.run(exits=1)

    project.deployment.start_afresh()
    done = project.evalreg("compare", project.baseline, project.report, *FORMS, exits=1)

    assert not Path(project.deployment.env["EVALREG_HOME"]).exists()
    result = json.loads(done.stdout)
    assert (result["verdict"], result["exitCode"], result["scoreDelta"]) == ("REGRESSED", 1, -66.67)
    assert marks(project) == {name: "failure", "early": "system-out", "late": "failure"}
    assert not re.search(r"[\x00\x1b]|##\[|^\s*::", done.stderr, re.MULTILINE)
    summary = (project.folder / "out/summary.md").read_text()
    outside = re.sub(r"(?ms)^(`{3,})\w*\n.*?^\1$", "", summary)
    assert "@all" in summary
    assert not re.search("@all|title|bold|e.test", outside)


def test_junit_is_never_green_without_a_verdict(project, model):
    project.run(*FORMS, "--require-baseline", exits=3)
    assert set(marks(project).values()) == {"error"}

    project.approved().edit(cases=[*CASES, CASES[0] | {"name": "new"}])
    refused = json.loads(project.run(*FORMS, exits=3).stdout)
    assert (refused["verdict"], refused["addedCases"]) == ("NO_VERDICT", ["new"])
    assert set(marks(project).values()) == {"error"}

    project.run(*FORMS, "--allow-new-cases")
    assert marks(project)["new"] == "skipped"

    model.answer = lambda call: Status(400) if '"late"' in call.prompt else GOOD
    project.run(*FORMS, "--allow-new-cases", exits=3)
    assert marks(project)["late"] == "error"
    assert marks(project)["lost"] == "system-out"


def test_the_python_api_agrees_with_the_command(project, model):
    project.approved().edit(promptText="Be careless.")
    project.run(exits=1)

    comparison = evaluation.compare(evaluation.load_report(project.baseline), project.reports[-1])

    assert comparison.verdict is evaluation.Verdict.REGRESSED
    deltas = {case.name: case.score_delta for case in comparison.cases}
    assert deltas == {"early": 0, "late": Decimal(-100), "lost": 0}

    model.answer = Status(400)
    project.run(exits=3)
    with pytest.raises(evaluation.ReportError, match="3 errored runs"):
        evaluation.compare(project.reports[-1], project.baseline)
    project.evalreg("compare", project.report, project.baseline, exits=2)
    project.evalreg("compare", project.baseline, project.report, exits=3)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not a report"),
        (b"<<<<<<< HEAD", "merge"),
        (b"[]", "no formatVersion"),
        (b'{"formatVersion": 99}', "newer evalreg"),
        (b'{"formatVersion": 1}', "checksum"),
        (b"\x00\xff\x00\x01", "not a report"),
    ],
)
def test_a_file_that_is_no_report_is_refused_by_name(tmp_path, content, words):
    (tmp_path / "r.json").write_bytes(content)

    with pytest.raises(evaluation.ReportError, match=f"(?s)r.json.*{words}"):
        evaluation.load_report(tmp_path / "r.json")
