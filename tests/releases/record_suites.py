"""Has a release write the reports and baselines of the suites in a folder.

python -m tests.releases.record_suites RELEASE/.venv/bin/evalreg tests/releases/NAME
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from tests import processes
from tests.model_server import ModelServer
from tests.releases import model as script


def record(suite, deployment, model):
    shutil.copytree(suite, deployment.folder, dirs_exist_ok=True)
    recorded = suite / "recorded"
    recorded.mkdir()

    def run(answer, exits):
        model.answer = answer
        done = deployment.run("run", "suite.yaml", "--json")
        assert done.returncode == exits, done.stdout + done.stderr
        return json.loads(done.stdout)

    def keep(name):
        report = max((deployment.folder / "reports").glob("*Z.json"))
        for ending in (".json", ".answers.jsonl"):
            shutil.copy(report.with_suffix(ending), recorded / f"{name}{ending}")

    model.models = script.MODELS
    first = run(script.usual, 0)
    write_json(recorded / "requests.json", script.requests_to(model))
    assert deployment.run("approve", first["report"]).returncode == 0
    shutil.copytree(deployment.folder / "baselines", suite / "baselines")
    write_json(recorded / "comparison.json", run(script.worse, 1))
    keep("regressed")
    run(script.partly_down, 3)
    keep("errored")

    for name, command in commands_of(suite).items():
        # A refresh would keep the answers of earlier reports.
        shutil.rmtree(deployment.folder / "reports")
        model.calls.clear()
        model.answer = getattr(script, command.get("model", "usual"))
        done = deployment.run(*command["line"].split())
        assert done.returncode == command["exits"], done.stdout + done.stderr
        keep(name)
        write_json(recorded / f"{name}.requests.json", script.requests_to(model))
        if "--json" in command["line"]:
            write_json(recorded / f"{name}.comparison.json", json.loads(done.stdout))


def commands_of(suite):
    """The further commands that the release's commands.yaml lists for a suite, by name."""
    listed = suite.parents[1] / "commands.yaml"
    return yaml.safe_load(listed.read_bytes()).get(suite.name, {}) if listed.exists() else {}


def write_json(path, content):
    path.write_text(json.dumps(content, ensure_ascii=False) + "\n", encoding="utf-8")


if __name__ == "__main__":
    processes.EVALREG, release = sys.argv[1:]
    for suite in sorted(Path(release, "suites").iterdir()):
        with (
            tempfile.TemporaryDirectory() as root,
            ModelServer() as model,
            processes.Deployment(Path(root), model) as deployment,
        ):
            record(suite, deployment, model)
