"""A tag that moves on the model's server, under the model or under the judge."""

import json

import pytest

from tests.model_server import Status
from tests.registry.api.support import Api, part
from tests.registry.cli.project import BAD, CASES, GOOD, obey

YES, NO = (json.dumps({"verdict": word, "reason": "So."}) for word in ("yes", "no"))


def versions(project):
    lines = (project.folder / project.report).with_suffix(".answers.jsonl").read_text().splitlines()
    return [json.loads(line).get("modelVersion") for line in lines]


@pytest.mark.parametrize("answer", [GOOD, BAD])
def test_answers_from_two_versions_are_no_verdict_anywhere(project, deployment, model, answer):
    model.models = {"m:latest": "old"}
    project.approved()
    model.answer = lambda call: Status(400) if '"late"' in call.prompt else GOOD
    project.run(exits=3)

    def move_while_answering(call):
        model.models = {"m:latest": "new"}
        return answer

    model.answer = move_while_answering
    resumed = project.run("--resume", project.report, exits=3)

    assert "mixes 2 versions of the model" in resumed.stdout
    assert "To ask afresh:\n  evalreg run suite.yaml\n" in resumed.stdout
    assert versions(project) == ["old", "new", "old"]
    assert "detectedModelVersion" not in project.read()["model"]
    project.evalreg("compare", project.baseline, project.report, exits=3)
    project.evalreg("compare", project.report, project.baseline, exits=2)
    assert "mixes 2 versions" in project.evalreg("approve", project.report, exits=2).stderr
    api = Api(url=deployment.serve("--no-worker").url, base="/api/workflows/1")
    runs = api.get("/evaluation-batches/3/runs")
    assert sorted(run["modelVersion"] for run in runs) == ["new", "old", "old"]
    api.refused(409, "POST", "/baselines", {"name": "mixed", "batchId": 3})
    # Nothing that starts from those answers loses the mixture.
    project.run("--resume", project.report, "--no-compare", exits=3)
    project.evalreg("rescore", project.report, "--suite", "suite.yaml")
    project.evalreg("approve", project.report, exits=2)


@pytest.mark.files_only
@pytest.mark.parametrize("given", [None, "spring"])
def test_a_tag_that_moves_during_a_run_is_noticed(project, model, given):
    def move_at_the_last(call):
        model.models = {"m:latest": "new" if '"lost"' in call.prompt else "old"}
        return GOOD

    project.edit(modelVersion=given)
    model.models, model.answer = {"m:latest": "old"}, move_at_the_last

    project.run(exits=3)

    assert versions(project) == ["old", "old", "new"]


@pytest.mark.files_only
def test_kept_answers_keep_their_version_when_no_model_is_called(project, model):
    model.models = {"m:latest": "old"}
    project.approved()
    model.models = {"m:latest": "new"}
    model.answer = YES
    project.edit(judge={"modelName": "j"}, checks=[{"type": "judge", "criterion": "Is kind."}])

    project.evalreg("rescore", project.baseline, "--suite", "suite.yaml")

    assert project.read()["model"]["detectedModelVersion"] == "old"


@pytest.mark.files_only
def test_a_judge_whose_tag_moved_is_a_changed_judge(project, model):
    project.edit(judge={"modelName": "j"}, checks=[{"type": "judge", "criterion": "Is kind."}])
    model.models = {"j:latest": "old"}
    model.answer = lambda call: YES if call.body["model"] == "j" else obey(call)
    project.approved()
    model.models = {"j:latest": "new"}
    model.answer = lambda call: NO if call.body["model"] == "j" else obey(call)

    refused = project.run(exits=3)
    assert refused.calls == []
    assert "The judge changed" in refused.stdout
    assert "evalreg refresh suite.yaml" in refused.stdout
    project.run("--no-compare")
    project.evalreg("compare", project.baseline, project.report, exits=3)

    rescored = project.evalreg("refresh", "suite.yaml")
    assert [call.body["model"] for call in rescored.calls] == ["j"] * 3
    project.evalreg("approve", project.report)
    assert part(json.loads(project.run("--json").stdout), "verdict") == ("HOLDS",)


@pytest.mark.files_only
def test_kept_answers_do_not_vouch_for_an_application(project):
    project.edit(provider="HTTP", endpoint="app")
    project.approved()

    assert "called for no case" in project.run("--resume", project.baseline).stdout
    required = project.run("--resume", project.baseline, exits=3, CI="true")
    assert required.stdout.startswith("NO VERDICT: the application was not called.")
    project.run(CI="true")

    project.edit(cases=[*CASES, CASES[0] | {"name": "new"}])
    only_new = project.run("--resume", project.baseline, "--allow-new-cases", exits=3, CI="true")
    assert "no case of the baseline" in only_new.stdout
