"""Metrics and thresholds, from a suite."""

import json
from xml.etree import ElementTree

import pytest

from tests.registry.cli.project import CASES

pytestmark = pytest.mark.files_only

STATUS = {"type": "equals", "path": "status", "value": "OK", "metric": "status"}
TAGGED = [CASES[0], CASES[1] | {"tags": ["safety"]}, CASES[2] | {"tags": ["safety"]}]


@pytest.fixture
def measured(project):
    project.edit(cases=TAGGED, checks=[STATUS])
    return project


def test_each_metric_and_tag_stands_beside_the_baseline_s(project):
    project.edit(checks=[STATUS])
    project.approved().edit(cases=TAGGED, promptText="Be careless.")

    done = project.run("--json", exits=1)

    assert "status: 100% -> 66.7% (2 of 3)" in done.stderr
    assert "safety: 100% -> 50% (1 of 2)" in done.stderr
    rates = [(m["name"], m["baseline"]["rate"]) for m in json.loads(done.stdout)["metrics"]]
    assert rates == [("status", 1), ("safety", 1)]
    tag = {"kind": "tag", "name": "safety", "rate": 0.5, "passes": 1, "answers": 2}
    assert project.read()["metrics"][1] == tag


def test_a_threshold_holds_through_an_approval_and_needs_no_baseline(measured):
    limits = [{"metric": "status", "min": 0.6}, {"metric": "passRate", "tag": "safety", "min": 1}]
    measured.edit(thresholds=limits)
    assert "met its thresholds" in measured.run().stdout
    measured.edit(promptText="Be careless.")

    alone = measured.run("--junit", "junit.xml", exits=1, CI="true")
    assert alone.stdout.startswith("MISSED: 1 of 2 thresholds.")
    failed = ElementTree.parse(measured.folder / "junit.xml").findall(".//failure/..")
    assert [test.get("name") for test in failed] == ["passRate of the tag safety at least 1"]

    assert "threshold was missed" in measured.evalreg("approve", measured.report).stderr
    again = measured.run(exits=1)
    assert again.stdout.startswith("MISSED")
    assert "evalreg approve" not in again.stdout
    measured.evalreg("compare", measured.baseline, measured.report, exits=1)


def test_an_unknown_figure_is_no_verdict(measured):
    measured.edit(thresholds=[{"metric": "cost", "max": 0.00001}])
    assert "Add `pricing`." in " ".join(measured.run(exits=3).stdout.split())
    assert "cost would be unknown" in measured.run("--dry-run", exits=3).stdout
    measured.edit(pricing={"inputPerMillion": 1, "outputPerMillion": 1})
    measured.run("--dry-run")
    measured.run(exits=1)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"thresholds": [{"metric": "staus", "min": 0.5}]}, "Did you mean 'status'?"),
        ({"thresholds": [{"metric": "passRate", "tag": "safty", "min": 1}]}, "'safety'?"),
        ({"thresholds": [{"metric": "passRate", "min": 90}]}, "Write 0.9"),
        ({"thresholds": [{"metric": "passRate", "max": 1}]}, "Every run meets it"),
        ({"checks": [{"type": "equals", "valueFrom": "reference.a"}]}, "That is so in 3 cases"),
        ({"checks": [{"type": "set", "valueFrom": "reference.a"}]}, "No case has reference.a"),
        ({"promptText": None}, "No prompt shows it to the model"),
        ({"tools": [{"name": "f", "params": {}}]}, "params: Unknown key"),
        ({"outputSchema": "schema.json"}, "Cannot read schema.json"),
    ],
)
def test_a_mistake_is_refused_before_any_call(measured, changes, words):
    measured.edit(**changes)
    refused = measured.run(exits=2)
    assert words in " ".join(refused.stderr.split())
    assert refused.calls == []
