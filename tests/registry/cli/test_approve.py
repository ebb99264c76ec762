import json
import shutil

import pytest

from tests.registry.cli.project import CASES

pytestmark = pytest.mark.files_only


def test_it_shows_what_changes(project):
    project.approved().edit(promptText="Be careless.", version="v2")
    project.run(exits=1)

    said = project.evalreg("approve", project.report).stdout

    assert "3 of 3 -> 2 of 3" in said
    assert "now worse: 'late'" in said
    report = project.reports[-1].read_text().splitlines()
    assert report.pop(1).startswith('  "verdict": {"verdict": "REGRESSED"')
    assert project.baseline.read_text().splitlines() == report
    project.run()


def test_a_downloaded_report_needs_its_suite(project):
    project.run()
    shutil.copy(project.reports[-1], project.folder / "artifact.json")

    assert "--suite" in project.evalreg("approve", "artifact.json", exits=2).stderr
    done = project.evalreg("approve", "artifact.json", "--suite", "suite.yaml")
    assert "has no answers" in done.stderr
    assert project.baseline.exists()

    project.edit(name="other")
    project.evalreg("approve", "artifact.json", "--suite", "suite.yaml", exits=2)


def test_no_answers_removes_those_of_the_old_baseline(project):
    project.approved().evalreg("approve", project.report, "--no-answers")

    assert list(project.baseline.parent.iterdir()) == [project.baseline]


def test_copying_approves_too_but_stale_answers_are_not_rescored(project):
    project.approved().edit(promptText="Be careless.")
    project.run(exits=1)
    # Reformatted as an editor might, which the checksum allows.
    text = json.dumps(project.read(), indent=4, sort_keys=True).replace("100.0", "100")
    project.baseline.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())

    project.run()
    stale = project.evalreg("rescore", project.baseline, "--suite", "suite.yaml", exits=2)
    assert "belongs to another report" in stale.stderr


def test_rescoring_refuses_a_changed_input_and_leaves_out_new_cases(project):
    project.edit(version=" padded ")
    rescore = ("rescore", project.approved().baseline, "--suite", "suite.yaml")

    project.edit(cases=[CASES[0] | {"inputPayload": {"order": "other"}}, *CASES[1:]])
    assert "'early'" in project.evalreg(*rescore, exits=2).stderr

    new = CASES[1] | {"name": "new", "inputPayload": {"order": "new"}}
    project.edit(cases=[CASES[0] | {"requiredFacts": ["sorry"]}, new])
    done = project.evalreg(*rescore)
    assert "prompt has changed" not in done.stdout
    assert "left out for lack of an answer: 'new'" in done.stdout
    assert [(c["name"], c["score"]) for c in project.read()["cases"]] == [("early", 50)]
    assert done.calls == []


def test_a_report_of_another_prompt_than_the_suites_is_approved_with_a_warning(project):
    project.run("--set", "promptText=Be careless.")
    assert "not this report's" in project.evalreg("approve", project.report).stderr
    project.edit(promptText="Be careless.")
    assert "not this report's" not in project.evalreg("approve", project.report).stderr
