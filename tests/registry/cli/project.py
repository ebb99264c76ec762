"""A user's folder with a suite in it, and a model that follows the suite's prompt."""

import json
import subprocess

import yaml

CASES = [
    {
        "name": name,
        "inputPayload": {"order": name, "zone": 1, "amount": 1.50},
        "expectedOutput": {"status": "OK"},
    }
    for name in ("early", "late", "lost")
]
GOOD, BAD = '{"status": "OK"}', '{"status": "NO"}'


def obey(call):
    """Gets the `late` case wrong when the prompt says to be careless."""
    return BAD if "careless" in call.prompt and '"late"' in call.prompt else GOOD


class Project:
    def __init__(self, deployment, model):
        self.deployment, self.model, self.folder = deployment, model, deployment.folder
        self.baseline = self.folder / "baselines" / "orders.json"
        self.suite = {
            "name": "orders",
            "promptText": "Be careful.",
            "modelName": "m",
            "cases": CASES,
        }
        model.answer = obey
        self.edit()

    def edit(self, **changes):
        self.suite = {k: v for k, v in (self.suite | changes).items() if v is not None}
        (self.folder / "suite.yaml").write_text(yaml.safe_dump(self.suite, sort_keys=False))

    def evalreg(self, *arguments, exits=0, **env):
        """`.calls` of what it returns are the model calls that the command made."""
        before = len(self.model.calls)
        done = self.deployment.run(*arguments, **env)
        assert done.returncode == exits, done.stdout + done.stderr
        done.calls = self.model.calls[before:]
        return done

    def run(self, *options, **more):
        return self.evalreg("run", "suite.yaml", *options, **more)

    def approved(self):
        self.run("--no-compare")
        self.evalreg("approve", self.report)
        return self

    @property
    def reports(self):
        return sorted((self.folder / "reports").glob("*Z.json"))

    @property
    def report(self):
        return self.reports[-1].relative_to(self.folder)

    def read(self, path=None):
        return json.loads((self.folder / (path or self.report)).read_text())

    def git(self, *arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        line = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.run(
            line, cwd=self.folder, check=True, capture_output=True, text=True
        ).stdout
