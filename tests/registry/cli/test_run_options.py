"""Suites with repeats, a template, shared checks, a judge and prices."""

import itertools
import json

from tests.registry.cli.project import BAD, CASES, GOOD

POLITE = {"type": "judge", "criterion": "It is polite."}


def test_the_suites_gate_decides_and_a_flag_overrides_it(project, model):
    project.edit(repeats=5, gate="significant", runConfig={"seed": 3})
    project.approved()
    assert len({call.body["options"]["seed"] for call in model.calls}) == 5
    assert [case["runs"] for case in project.read()["cases"]] == [5, 5, 5]
    turns = itertools.chain([BAD], itertools.repeat(GOOD))
    model.answer = lambda call: next(turns)

    held = project.run("--junit", "junit.xml", "--markdown", "summary.md")

    for text in (
        held.stdout,
        *((project.folder / f).read_text() for f in ("junit.xml", "summary.md")),
    ):
        assert "flaky" in text
    assert "<failure" not in (project.folder / "junit.xml").read_text()
    project.run("--resume", project.report, "--gate", "strict", exits=1)


def test_a_suite_too_small_for_the_significant_gate_says_what_it_needs(project):
    said = project.approved().run("--gate", "significant", exits=3).stdout
    assert "repeats on both sides" in " ".join(said.split())


def test_a_judged_suite_is_rescored_from_its_stored_verdicts(project, model, deployment):
    verdict = json.dumps({"reason": "It says please.", "verdict": "yes"})
    model.answer = lambda call: verdict if call.body["model"] != "m" else "Please wait."
    project.edit(
        promptText="Where is {{order}}?",
        promptMode="TEMPLATE",
        outputFormat="TEXT",
        cases=[case | {"expectedOutput": None} for case in CASES],
        checks=[POLITE],
        pricing={"inputPerMillion": 1000, "outputPerMillion": 1000},
    )
    assert "'judge'" in project.run(exits=2).stderr
    project.edit(judge={"modelName": "j"})
    project.approved()
    assert model.calls[0].prompt == "Where is early?"
    assert project.read()["totals"]["passedRuns"] == 3
    assert project.read()["usage"]["cost"] == 0.054

    def rescore():
        deployment.start_afresh()
        done = project.evalreg("rescore", project.baseline, "--suite", "suite.yaml")
        assert project.read()["status"] == "COMPLETED"
        return [call.body["model"] for call in done.calls]

    project.edit(checks=[POLITE, {"type": "contains", "value": "wait"}])
    assert rescore() == []
    project.edit(checks=[POLITE], judge={"modelName": "k"})
    assert project.run(exits=3).calls == []
    assert rescore() == ["k"] * 3

    project.evalreg("approve", project.report)
    outputs = [{"caseName": case["name"], "rawOutput": "Please."} for case in CASES]
    (project.folder / "outputs.json").write_text(json.dumps(outputs))
    assert len(project.run("--outputs", "outputs.json").calls) == 3


def test_a_field_that_a_case_lacks_is_named_before_any_call(project):
    project.edit(promptText="{{order}} {{customer.name}}", promptMode="TEMPLATE")

    done = project.run(exits=2)

    assert "{{customer.name}}" in done.stderr
    assert done.calls == []


def test_answers_to_another_extra_body_are_not_kept(project):
    project.edit(runConfig={"extraBody": {"keep_alive": "1m"}})
    first = project.approved().report
    assert project.run("--resume", first).calls == []

    project.edit(runConfig={"extraBody": {"keep_alive": "2m"}})
    assert len(project.run("--resume", first).calls) == 3
