"""Has a release store settings that hold secrets, and saves its SQLite database.

python -m tests.releases.record_secrets RELEASE/.venv/bin/evalreg tests/releases/secrets-NAME.sql.gz
"""

import json
import sys
import tempfile
from pathlib import Path

from tests import processes
from tests.model_server import ModelServer
from tests.releases import model as script
from tests.releases.database import dump
from tests.releases.record_registry import APOLOGY, Api, save
from tests.releases.test_secrets import CONFIG, JUDGE, SECRET


def record(path, deployment, model):
    model.models, model.answer = script.MODELS, script.usual
    server = deployment.serve()
    flow = Api(url=server.url).flow()
    flow.settings |= {"modelName": "scripted", "runConfig": CONFIG, "judge": JUDGE}
    case = {"inputPayload": {"order": "A-2"}, "checks": [APOLOGY]}
    flow.case("late", expectedOutput={"status": "DELAYED"}, **case)
    flow.create("/baselines", {"name": "production", "batchId": flow.batch()["id"]})
    flow.batch()
    flow.execute(flow.run("late"))

    suite = {"name": "suite", "promptText": "Answer.", "modelName": "scripted", "judge": JUDGE}
    (deployment.folder / "suite.yaml").write_text(
        json.dumps(suite | {"cases": [{"name": "late", **case}]})
    )
    run = ("run", "suite.yaml", "--set", f"runConfig.hf_token={SECRET}")
    deployment.run(*run)
    deployment.run("approve", max(deployment.folder.glob("reports/*Z.json")))
    deployment.run(*run)
    report = max(deployment.folder.glob("reports/*Z.json"))
    assert deployment.run("push", report, EVALREG_URL=server.url).returncode == 0
    server.terminate()
    server.wait()
    forget = "from registry.models import Worker; Worker.objects.all().delete()"
    assert deployment.run("manage", "shell", "-c", forget).returncode == 0
    save(path, dump(deployment))


if __name__ == "__main__":
    processes.EVALREG = sys.argv[1]
    with (
        tempfile.TemporaryDirectory() as root,
        ModelServer() as model,
        processes.Deployment(Path(root), model) as deployment,
    ):
        record(Path(sys.argv[2]), deployment, model)
