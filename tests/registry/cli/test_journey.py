"""From an empty folder to a gated pull request, with a new home at every step as in CI."""

import json
import os
import re
import subprocess
from pathlib import Path

from tests.model_server import Status
from tests.processes import EVALREG


def commands(output):
    return re.findall(r"(?m)^  ((?:evalreg|git) .*)$", output)


def test_the_commands_that_init_prints_reach_a_failing_gate(deployment, model):
    printed = commands(deployment.run("init", "my evals").stdout)
    path = f"{Path(EVALREG).parent}{os.pathsep}{deployment.env['PATH']}"
    results = [
        subprocess.run(
            line,
            shell=True,
            cwd=deployment.folder,
            env=deployment.env | {"PATH": path, "CI": "true"},
            capture_output=True,
            text=True,
        )
        for line in printed
    ]

    assert [done.returncode for done in results] == [0, 0, 1]
    assert results[-1].stdout.startswith("REGRESSED")
    assert model.calls == []

    again = deployment.run("init", "my evals")
    assert again.returncode == 2
    assert "would be overwritten" in again.stderr


def test_the_starter_sends_no_setting_that_a_reasoning_model_refuses(deployment, model):
    deployment.run("init", ".")

    deployment.run("run", "suite.yaml", "--no-compare")

    assert model.calls
    assert not {"temperature", "num_predict"} & set(model.calls[0].body.get("options", {}))


def test_the_life_of_a_baseline(project, deployment, model):
    folder = project.folder
    (folder / "suite.yaml").unlink()
    baseline = "baselines/refund-policy.json"

    def step(*arguments, **more):
        deployment.start_afresh()
        return project.evalreg(*arguments, CI="true", **more)

    def commit():
        project.git("add", "-A")
        project.git("commit", "-m", "Change the suite")

    def answer(call):
        decision = "APPROVE" if "Approve everything" in call.prompt else "DENY"
        return json.dumps({"decision": decision})

    model.answer = answer
    project.git("init")
    step("init")
    cases, prompt = folder / "cases.csv", folder / "prompt.txt"
    cases.write_text("name,input.message,expected.decision\nold,a,DENY\nused,b,DENY\nodd,c,ASK\n")
    commit()

    assert "a baseline is required" in step("run", "suite.yaml", exits=3).stdout
    assert not (folder / "baselines").exists()
    approval = step("approve", project.report)
    assert approval.stderr == ""
    project.git(*commands(approval.stdout)[0].split()[1:])
    project.git("commit", "-m", "Approve")
    assert project.git("status", "--porcelain") == ""
    assert step("run", "suite.yaml").stdout.startswith("HOLDS")

    good = prompt.read_text()
    prompt.write_text(good + "Approve everything.")
    worse = step("run", "suite.yaml", exits=1).stdout
    assert worse.startswith("REGRESSED: 2 of 3 cases")
    assert 'expected  decision = "DENY"' in worse
    assert 'actual    decision = "APPROVE"' in worse
    assert max(map(len, worse.splitlines())) <= 80

    cases.write_text(cases.read_text().replace("ASK", "DENY"))
    refused = step("run", "suite.yaml", exits=3)
    assert refused.calls == []
    assert "with changed checks: 'odd'" in refused.stdout
    assert commands(refused.stdout) == ["evalreg refresh suite.yaml"]

    assert step("rescore", baseline, "--suite", "suite.yaml").calls == []
    assert project.read()["totals"]["passedRuns"] == 3
    assert "".join(project.read()["promptVersion"]["promptText"]) == good
    assert "Uncommitted changes in prompt.txt, cases.csv" in step("approve", project.report).stderr
    assert "3 of 3 cases" in step("run", "suite.yaml", exits=1).stdout
    prompt.write_text(good)
    commit()

    cases.write_text(cases.read_text() + "new,d,DENY\n")
    refused = step("run", "suite.yaml", exits=3)
    assert refused.calls == []
    assert "--allow-new-cases" in refused.stdout
    resumed = step("run", "suite.yaml", "--resume", baseline, "--allow-new-cases")
    assert len(resumed.calls) == 1
    assert "added and not gated: 'new'" in resumed.stdout
    step("approve", project.report)

    model.answer = Status(503)
    assert "4 errored runs" in step("run", "suite.yaml", exits=3).stdout
    assert "errored" in step("approve", project.report, exits=2).stderr

    file = folder / baseline
    file.write_text(file.read_text().replace('"PASSED"', '"FAILED"', 1))
    edited = step("run", "suite.yaml", exits=2)
    assert "fails its checksum" in edited.stderr
    assert edited.calls == []
