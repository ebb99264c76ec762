"""The committed examples still match their baselines."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def _copy(deployment):
    shutil.copytree(EXAMPLES, deployment.folder, dirs_exist_ok=True)


@pytest.mark.parametrize(("reply", "code"), [("30 days", 0), ("a fortnight", 1)])
def test_the_application_is_gated(deployment, reply, code):
    app = deployment.folder / "http-app" / "app.py"
    app.write_text(app.read_text().replace("30 days", reply))
    with subprocess.Popen([sys.executable, app, "--port", "0"], stdout=subprocess.PIPE) as server:
        try:
            url = server.stdout.readline().split()[-1].decode()
            done = deployment.run(
                "run", "http-app/suite.yaml", EVALREG_ENDPOINT_SUPPORT_URL=url, CI="true"
            )
        finally:
            server.terminate()

    assert done.returncode == code, done.stdout


def test_the_prose_suite_holds_on_its_recorded_answers_and_verdicts(deployment, model):
    baseline = "support-replies/baselines/support-replies.json"

    done = deployment.run("run", "support-replies/suite.yaml", "--resume", baseline)

    assert done.stdout.startswith("HOLDS")
    assert model.calls == []
