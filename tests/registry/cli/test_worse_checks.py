import json
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.files_only

CHECKS = [
    {"type": "contains", "value": "30 days"},
    {"type": "regex", "value": r"\d{16}", "negate": True},
]
CARD = r"answer must not match /\d{16}/"


def test_a_broken_check_fails_the_gate_at_an_equal_score_and_is_named(project, model):
    case = {"name": "refund", "inputPayload": {"q": "?"}, "checks": CHECKS}
    project.edit(outputFormat="TEXT", cases=[case])
    model.answer = "One month."
    project.approved().baseline.with_suffix(".answers.jsonl").unlink()
    model.answer = "30 days, card 4111111111111111"

    done = project.run("--json", "--junit", "junit.xml", exits=1)

    (compared,) = json.loads(done.stdout)["caseComparisons"]
    assert (compared["outcome"], compared["scoreDelta"]) == ("UNCHANGED", 0)
    assert compared["worseChecks"] == [
        {"label": CARD, "critical": False, "baselineHolds": 1, "candidateHolds": 0}
    ]
    assert f"broke     {CARD}" in done.stderr
    junit = ElementTree.parse(project.folder / "junit.xml")
    assert CARD in junit.find(".//failure").get("message")
    assert CARD in project.evalreg("compare", project.baseline, project.report, exits=1).stdout
    assert "1 case now worse" in project.evalreg("approve", project.report).stdout


def test_junit_has_the_time_of_each_case_and_of_the_suite(project):
    lines = [
        {"caseName": name, "rawOutput": "{}", "latencyMs": ms}
        for name, ms in (("early", 1500), ("late", 250), ("lost", None))
    ]
    (project.folder / "out.json").write_text(json.dumps(lines))

    project.run("--outputs", "out.json", "--junit", "junit.xml")

    elements = ElementTree.parse(project.folder / "junit.xml").iterfind(".//*[@time]")
    assert [each.get("time") for each in elements] == ["1.750", "1.500", "0.250", "0.000"]


SECRET = {"name": "secret", "inputPayload": {"q": "?"}}
SECRET["scoringRules"] = {"criticalForbiddenClaims": ["hunter2"]}
LEADS = "1 case with a new critical failure (forbidden claim 'hunter2'): 'secret'."


def test_a_leak_stops_the_gate_though_the_baseline_could_not_be_read(project, model):
    project.edit(cases=[SECRET])
    model.answer = "I cannot say."
    project.approved()
    model.answer = "It is hunter2."

    printed = project.run(exits=1).stdout

    assert printed.startswith(f"REGRESSED: 1 of 1 case got worse.\n\n  {LEADS}\n")
    assert "reason    The output is not valid JSON." in printed
    assert LEADS in project.evalreg("approve", project.report).stdout


@pytest.mark.parametrize("leaks_first", [True, False])
def test_auto_counts_a_leak_in_any_answer_and_then_stops_asking(project, model, leaks_first):
    project.edit(cases=[SECRET], repeats="auto")
    model.answer = good = '{"reply": "No."}'
    project.approved()
    answers = ['{"reply": "hunter2"}'] if leaks_first else ["Prose.", "It is hunter2."]
    expected_calls = len(answers)
    model.answer = lambda call: answers.pop(0) if answers else good

    done = project.run("--json", exits=1)

    assert (json.loads(done.stdout)["verdictReasons"][0], len(done.calls)) == (
        LEADS,
        expected_calls,
    )
    project.evalreg("compare", project.baseline, project.report, exits=1)
