"""Changing cases under a baseline."""

import json
import subprocess

import pytest

from tests.model_server import Status
from tests.registry.cli.project import BAD, CASES, GOOD, obey


def case(name, order=None, status="OK"):
    return {
        "name": name,
        "inputPayload": {"order": order or name},
        "expectedOutput": {"status": status},
    }


def refresh(project, *options, exits=0):
    done = project.evalreg("refresh", "suite.yaml", *options, exits=exits)
    done.said = " ".join((done.stdout + done.stderr).split())
    return done


def accept(project, message, calls, *options):
    done = refresh(project, *options)
    assert len(done.calls) == calls
    assert f"evalreg approve {project.report}" in done.stdout
    project.evalreg("approve", project.report)
    project.git("add", ".")
    project.git("commit", "-m", message)
    return done.said


def merge(project, branch):
    with pytest.raises(subprocess.CalledProcessError):
        project.git("merge", branch)


@pytest.fixture
def repository(project):
    project.git("init", "-b", "main")
    project.approved().git("add", ".")
    project.git("commit", "-m", "Start")
    return project


def test_a_week_of_edits_pays_for_no_answer_twice_and_swallows_no_regression(repository):
    project = repository
    early, late, lost = CASES

    cases = [early, late, lost, case("new", "typpo")]
    project.edit(cases=cases)
    refused = project.run(exits=3)
    assert not refused.calls
    assert "evalreg refresh suite.yaml" in refused.stdout
    assert "1 case added: 'new'." in accept(project, "Add", 1)

    cases[0] = early | {"name": "soon"}
    project.edit(cases=cases)
    assert "1 case renamed: 'early' to 'soon'." in accept(project, "Rename", 0)

    cases[2] = lost | {"expectedOutput": {"status": "LOST"}}
    project.edit(cases=cases)
    assert "1 case now worse: 'lost'." in accept(project, "Fix an expectation", 0)

    cases[3] = case("new", "typo")
    project.edit(cases=cases, promptText="Be careless.")
    assert "--no-compare" not in project.run(exits=3).stdout
    assert "run it to gate them" in accept(project, "Fix an input", 1)
    assert "* late: PASSED" in project.run(exits=1).stdout
    project.edit(promptText="Be careful.")
    project.git("commit", "-am", "Undo the prompt")

    for branch in ("one", "two"):
        project.git("checkout", "-b", branch, "main")
        project.edit(cases=[*cases, case(f"from {branch}")])
        accept(project, "Add a case", 1)
    project.git("clean", "-fdx", "reports")
    merge(project, "one")
    project.edit(cases=[*cases, case("from one"), case("from two")])
    assert "evalreg refresh" in project.run(exits=2).stderr
    assert "both sides" in accept(project, "Merge", 0)

    prompts = [call.prompt for call in project.model.calls]
    assert len(prompts) == len(set(prompts)) == 3 + 1 + 1 + 4 + 2
    assert not project.git("status", "--porcelain")
    assert "none of 6 cases got worse" in project.run().stdout


def test_a_merge_of_two_prompts_asks_which(repository):
    project = repository
    project.git("checkout", "-b", "prompt")
    project.edit(promptText="Be brief.")
    project.approved().git("commit", "-am", "Another prompt")
    project.git("checkout", "main")
    project.edit(promptText="Be careful.", cases=[*CASES, case("new")])
    accept(project, "Add", 1)
    merge(project, "prompt")
    project.edit(promptText="Be brief.")

    refused = refresh(project, exits=2)
    assert not refused.calls
    assert (
        "To take theirs, as the suite has now: evalreg refresh suite.yaml --theirs" in refused.said
    )
    accept(project, "Merge", 1, "--theirs")
    assert project.read(project.baseline)["promptVersion"]["promptText"] == "Be brief."


def test_a_merge_keeps_an_improvement_that_only_the_other_side_approved(repository):
    project = repository
    project.model.answer = lambda call: BAD if '"late"' in call.prompt else GOOD
    project.approved().git("commit", "-am", "A failing case")
    project.git("checkout", "-b", "better")
    project.model.answer = GOOD
    project.approved().git("commit", "-am", "It passes")
    project.git("checkout", "main")
    project.edit(cases=[CASES[0] | {"name": "last"}, *CASES[1:]])  # on the line before `late`
    accept(project, "Rename", 0)
    merge(project, "better")

    assert "removed" not in accept(project, "Merge", 0)
    assert project.read(project.baseline)["totals"]["passedRuns"] == 3


def test_a_merge_takes_the_side_that_moved_to_the_new_model(repository):
    project = repository
    project.model.models = {"m": "a" * 64}
    project.approved().git("commit", "-am", "A known version")
    project.git("branch", "moved")
    project.edit(cases=[*CASES, case("new")])
    accept(project, "Add", 1)
    project.git("checkout", "moved")
    project.model.models = {"m": "b" * 64}
    project.approved().git("commit", "-am", "The next version")
    project.git("checkout", "main")
    merge(project, "moved")

    accept(project, "Merge", 1)
    assert project.read(project.baseline)["modelVersions"] == ["b" * 64]


def test_it_leaves_the_baseline_alone_and_a_second_try_calls_only_what_failed(project):
    before = project.approved().baseline.read_bytes()
    project.edit(cases=[*CASES[1:], case("a"), case("b")])
    project.model.answer = lambda call: Status(400) if '"b"' in call.prompt else BAD
    assert "evalreg approve" not in refresh(project, exits=3).stdout

    project.model.answer = obey
    done = refresh(project)
    assert len(done.calls) == 1
    assert "1 case removed: 'early'. 1 case added and failing: 'a'." in done.said
    assert project.baseline.read_bytes() == before


def test_a_model_that_moved_is_refused_before_any_call(project):
    project.model.models = {"m": "a" * 64}
    project.approved().edit(cases=[*CASES, case("new")])
    project.model.models = {"m": "b" * 64}
    project.model.answer = lambda call: BAD if '"late"' in call.prompt else GOOD
    refused = refresh(project, exits=2)
    assert not refused.calls
    assert refused.said.endswith("evalreg refresh suite.yaml --afresh")

    done = refresh(project, "--afresh", exits=1)
    assert len(done.calls) == 4
    assert "1 case now worse: 'late'." in done.said


def test_it_says_which_of_an_applications_answers_are_todays(project):
    (project.folder / "app.py").write_text("def ask(case):\n    return {'status': 'OK'}\n")
    project.edit(provider="PYTHON", function="app.py:ask", modelName=None, promptText=None)
    project.approved().edit(cases=[*CASES, case("new")])
    (project.folder / "app.py").write_text("def ask(case):\n    return {'status': 'NO'}\n")
    assert (
        "1 case answered by today's application, and so not gated: 'new'." in refresh(project).said
    )
    project.evalreg("approve", project.report)
    assert "3 of 4 cases got worse" in project.run(exits=1).stdout


def test_topping_up_an_application_that_broke_is_a_regression(project):
    (project.folder / "app.py").write_text("def ask(case):\n    return {'status': 'OK'}\n")
    project.edit(provider="PYTHON", function="app.py:ask", modelName=None, promptText=None)
    project.approved()
    broken = "def ask(case):\n    return {'status': 'NO' if case['order'] == 'late' else 'OK'}\n"
    (project.folder / "app.py").write_text(broken)
    refused = project.run("--set", "repeats=auto", exits=3)
    assert "evalreg refresh suite.yaml --set repeats=auto" in refused.stdout
    done = refresh(project, "--set", "repeats=auto", exits=1)
    assert "1 case asked again and worse: 'late'." in done.said


def test_answers_from_elsewhere_are_taken_for_new_cases_alone(project):
    def outputs(answer, *names):
        lines = (json.dumps({"caseName": name, "rawOutput": answer}) for name in names)
        (project.folder / "out.jsonl").write_text("\n".join(lines))

    outputs(GOOD, "early", "late", "lost")
    project.run("--outputs", "out.jsonl")
    project.evalreg("approve", project.report)
    project.edit(cases=[*CASES, case("new")])
    assert refresh(project, exits=2).said.endswith("--outputs FILE")

    outputs(BAD, "early", "late", "lost", "new")
    assert not refresh(project, "--outputs", "out.jsonl").calls
    assert [c["name"] for c in project.read()["cases"] if c["status"] == "FAILED"] == ["new"]


def test_an_input_that_the_old_prompt_needs_is_named(project):
    project.edit(promptText="Order {{order}}", promptMode="TEMPLATE")
    project.approved().edit(
        promptText="Item {{item}}", cases=[CASES[0] | {"inputPayload": {"item": 1}}]
    )
    assert "no input for {{order}}" in refresh(project, exits=2).said


def test_times_that_may_have_queued_do_not_become_a_limit_on_latency(project):
    project.edit(concurrency="auto")
    queued = project.approved().report
    project.edit(thresholds=[{"metric": "latencyP95Ms", "maxIncrease": 9}])

    resumed = project.evalreg("run", "suite.yaml", "--resume", queued, exits=3)
    refresh(project)
    project.evalreg("approve", project.report)

    assert "stood in a queue" in resumed.stdout
    done = project.evalreg("run", "suite.yaml", exits=3)
    assert "baseline has no such figure" in " ".join(done.stdout.split())


def test_approving_the_same_answers_changes_no_line_of_them(project):
    answers = project.approved().baseline.with_suffix(".answers.jsonl")
    runs = [json.loads(line) | {"latencyMs": 98765} for line in answers.read_text().splitlines()]
    answers.write_text("".join(json.dumps(run) + "\n" for run in runs))
    before = answers.read_text().splitlines()
    project.approved()
    assert answers.read_text().splitlines() == before

    project.model.answer = lambda call: BAD if '"late"' in call.prompt else GOOD
    project.approved()
    after = answers.read_text().splitlines()
    assert [json.loads(line)["caseName"] for line in after if line not in before] == ["late"]
    assert not refresh(project).calls
