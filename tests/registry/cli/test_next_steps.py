"""The commands that the gate prints, typed as they stand."""

import json
import shlex
import shutil

import pytest

from tests.model_server import Status
from tests.registry.cli.project import BAD, CASES, GOOD
from tests.registry.cli.test_journey import commands

pytestmark = pytest.mark.files_only

NEW = CASES[0] | {"name": "new"}


def follow(project, done, number=0, **more):
    return project.evalreg(*shlex.split(commands(done.stdout + done.stderr)[number])[1:], **more)


def test_a_step_keeps_the_baseline_and_the_answers_that_were_named(project):
    project.approved().baseline.rename(project.folder / "target.json")
    project.edit(promptText="Be careless.")
    project.run()
    project.edit(cases=[*CASES, NEW])

    options = ("--baseline", "target.json", "--resume", project.report, "--alpha", "0.1")
    regressed = follow(project, project.run(*options, exits=3), 1, exits=1)

    assert len(regressed.calls) == 1
    assert "Kept 3 of 4 answers" in regressed.stdout
    assert commands(regressed.stdout)[1].endswith("target.json --allow-new-cases --alpha 0.1")
    rehearsed = project.run("--resume", project.report, "--dry-run")
    assert follow(project, rehearsed).calls == []


def test_comparing_a_downloaded_report_leads_to_its_approval_without_a_call(project):
    project.approved().edit(promptText="Be careless.", cases=[*CASES, NEW])
    project.run("--no-compare")
    shutil.copy(project.reports[-1], project.folder / "artifact.json")

    refused = project.evalreg("compare", "baselines/orders.json", "artifact.json", exits=1)
    regressed = follow(project, refused, 1, exits=1)

    assert regressed.calls == follow(project, regressed).calls == []
    assert project.baseline.read_bytes() == project.reports[-1].read_bytes()


def test_a_refresh_follows_when_every_case_was_renamed(project):
    project.approved().edit(cases=[NEW])

    assert follow(project, project.run(exits=3)).stdout.startswith(
        "REFRESHED: 1 case; 1 answer kept"
    )


def test_a_report_of_new_cases_can_be_finished_although_the_baseline_lacks_them(project, model):
    project.approved().edit(cases=[*CASES, NEW])
    model.answer = lambda call: Status(400) if '"late"' in call.prompt else GOOD
    project.run("--no-compare", exits=3)
    model.answer = GOOD

    assert len(follow(project, project.evalreg("approve", project.report, exits=2)).calls) == 1
    assert follow(project, project.evalreg("approve", *project.reports, exits=2)).calls == []
    assert project.baseline.read_bytes() == project.reports[-1].read_bytes()


def test_a_doubt_of_the_significant_gate_shows_the_case_and_offers_no_approval(project, model):
    project.edit(gate="significant")
    project.approved()
    model.answer = lambda call: BAD if '"late"' in call.prompt else GOOD

    doubt = project.run(exits=3)

    assert 'actual    status = "NO"' in doubt.stdout
    assert "evalreg refresh suite.yaml --set repeats=5" in doubt.stdout
    assert follow(project, doubt, exits=1).calls == []


def test_rescoring_under_a_judge_that_is_down_is_no_verdict(project, model):
    project.approved().edit(
        checks=[{"type": "judge", "criterion": "It is polite."}], judge={"modelName": "j"}
    )
    model.answer = Status(400, "the judge is away")

    down = follow(project, project.run(exits=3), exits=3)

    assert "the judge is away" in " ".join(down.stdout.split())
    model.answer = json.dumps({"verdict": True})
    assert [call.body["model"] for call in follow(project, down).calls] == ["j"] * 3


def test_init_suggests_a_folder_that_is_free(project):
    project.evalreg("init", "evals")

    follow(project, project.evalreg("init", "evals", exits=2))

    assert (project.folder / "evals2" / "suite.yaml").exists()
