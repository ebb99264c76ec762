"""The registry says of a command's run what the command said."""

from tests.processes import eventually
from tests.registry.api.support import Api
from tests.registry.cli.project import CASES


def verdicts(server):
    api = Api(url=server.url)
    batches = api.get(f"/{api.get()[0]['id']}/evaluation-batches")
    return [batch["verdict"] for batch in reversed(batches)]


def runner_for(server, folder):
    """The variables of a CI job, which reaches the registry only by a push."""
    own = {"EVALREG_HOME": str(folder / "runner"), "EVALREG_DATABASE_URL": ""}
    return own | {"EVALREG_URL": server.url}


def test_a_local_run_has_the_verdict_of_its_command(project, deployment):
    project.approved()
    project.run()
    project.run("--only", "early")
    project.run("--only", "early", "--require-baseline", exits=3)
    project.edit(promptText="Be careless.", thresholds=[{"metric": "passRate", "min": 0.5}])
    project.run(exits=1)
    project.edit(cases=[*CASES, CASES[0] | {"name": "new"}])
    project.evalreg("refresh", "suite.yaml")

    said = [None, "HOLDS", None, "NO_VERDICT", "REGRESSED", None]
    assert verdicts(deployment.serve("--no-worker")) == said


def test_a_pushed_run_has_the_verdict_of_its_command(project, deployment, tmp_path):
    server = deployment.serve()
    runner = runner_for(server, tmp_path)
    project.run("--no-compare", **runner)
    project.evalreg("approve", project.report, **runner)

    project.run("--push", "--only", "early", **runner)
    project.run("--push", "--only", "early", "--require-baseline", exits=3, **runner)
    project.edit(cases=[*CASES, CASES[0] | {"name": "new"}])
    project.run("--push", "--allow-new-cases", **runner)
    project.edit(promptText="Be careless.", cases=CASES, gate="significant")
    project.run(exits=3, **runner)
    project.evalreg("push", project.report, **runner)

    assert verdicts(server) == [None, "NO_VERDICT", "HOLDS", "NO_VERDICT"]


def test_a_later_push_and_its_rescore_know_what_only_the_command_knew(
    project, deployment, tmp_path
):
    server = deployment.serve()
    runner = runner_for(server, tmp_path)
    app = project.folder / "app.py"
    app.write_text("def ask(case):\n    return {'status': 'OK'}\n")
    project.edit(provider="PYTHON", function="app.py:ask", modelName=None, promptText=None)
    project.edit(thresholds=[{"metric": "passRate", "min": 0.5}])

    def pushed(*arguments, exits):
        project.evalreg(*arguments, "suite.yaml", exits=exits, **runner)
        project.evalreg("push", project.report, **runner)

    pushed("run", "--require-baseline", exits=3)
    project.evalreg("approve", project.report, **runner)
    assert "verdict" not in project.read(project.baseline)
    pushed("run", "--require-baseline", "--resume", project.report, exits=3)
    app.write_text("def ask(case):\n    return {'status': 'NO'}\n")
    pushed("refresh", "--set", "repeats=2", exits=1)

    api = Api(url=server.url)
    batches = f"/{api.get()[0]['id']}/evaluation-batches"
    for batch in reversed(api.get(batches)):
        api.create(f"{batches}/{batch['id']}/rescore")
    eventually(lambda: all(batch["completedAt"] for batch in api.get(batches)))
    assert verdicts(server) == ["NO_VERDICT", "NO_VERDICT", "REGRESSED"] * 2


def test_a_run_that_is_refused_before_any_call_is_pushed_with_no_verdict(
    project, deployment, tmp_path
):
    server = deployment.serve("--no-worker")
    runner = runner_for(server, tmp_path)
    project.run("--no-compare", **runner)
    project.evalreg("approve", project.report, **runner)
    project.edit(cases=CASES[1:])

    project.run("--push", "--dry-run", exits=3, **runner)
    project.run("--push", exits=3, **runner)

    api = Api(url=server.url)
    (batch,) = api.get(f"/{api.get()[0]['id']}/evaluation-batches")
    assert (batch["verdict"], batch["completedRuns"]) == ("NO_VERDICT", 0)
    assert "no longer matches its baseline" in str(batch)
