"""What later commands do with a report that was run with `--set`."""

import shlex

import pytest
import yaml

import evaluation
from evaluation.reports.format import load_report
from evaluation.suites.document import parse_override, typed_override
from evaluation.suites.sources import Sources
from tests.model_server import Status
from tests.registry.cli.project import CASES, GOOD, obey

pytestmark = pytest.mark.files_only

OTHER_CASES = [case | {"inputPayload": case["inputPayload"] | {"zone": 2}} for case in CASES]


def failing_late(call):
    return Status(400) if '"late"' in call.prompt else GOOD


def advice_of_approve(project):
    line = project.evalreg("approve", project.report, exits=2).stderr.splitlines()[-1]
    project.model.answer = obey
    return shlex.split(line)[1:]


@pytest.mark.parametrize("value", ["123", "a: b", "]", "a: [b", "null", " x", "é", 7, [1], None])
def test_a_value_is_read_back_as_it_was(value):
    key = "runConfig.extraBody.stop"
    assert parse_override(typed_override(key, value)) == (key, value)


@pytest.mark.parametrize("rescored", [False, True])
def test_the_advice_finishes_the_same_run(project, rescored):
    project.model.answer = failing_late
    project.run("--set", "modelName=other", "--set", 'runConfig.extraBody.user="123"', exits=3)
    if rescored:
        project.evalreg("rescore", project.report, "--suite", "suite.yaml")
    [call] = project.evalreg(*advice_of_approve(project)).calls
    assert (call.body["model"], call.body["user"]) == ("other", "123")


def test_the_advice_finishes_a_refresh_under_the_baseline_s_prompt(project):
    project.approved().edit(cases=OTHER_CASES, promptText="Be careless.")
    project.model.answer = failing_late
    project.evalreg("refresh", "suite.yaml", exits=3)
    [call] = project.evalreg(*advice_of_approve(project)).calls
    assert "Be careful." in call.prompt


def test_the_advice_runs_no_other_cases_than_those_that_were_typed(project):
    project.model.answer = failing_late
    project.run("--set", typed_override("cases", OTHER_CASES), exits=3)
    assert "INLINE_CASES" in project.evalreg(*advice_of_approve(project), exits=2).stderr


def test_the_advice_for_a_target_is_to_run_its_test(project):
    evaluation.run(project.folder / "suite.yaml", target=lambda _: 1 / 0)
    refused = project.evalreg("approve", project.report, exits=2)
    assert refused.stderr.endswith("\n  evaluation.run(...)\n")


def test_blame_and_compare_keep_to_the_cases_that_were_run(project):
    other, chosen = project.folder / "other.yaml", ("--set", "cases=other.yaml")
    other.write_text(yaml.safe_dump(OTHER_CASES))
    project.run(*chosen)
    project.evalreg("approve", project.report)
    project.run(*chosen, "--set", "promptText=Be careless.", exits=1)
    assert "+ Be careless." in project.evalreg("blame", "suite.yaml").stdout

    other.write_text(yaml.safe_dump(CASES))
    project.run(*chosen, "--no-compare")
    done = project.evalreg("compare", project.baseline, project.report, exits=3)
    assert "evalreg refresh suite.yaml --set cases=other.yaml" in done.stdout


def test_a_report_is_shown_in_the_workflow_that_it_ran_in(project):
    project.run("--set", "workflow=other")
    assert Sources(load_report(project.folder / project.report)).plan().suite.workflow == "other"
