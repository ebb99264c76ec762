"""Schemathesis, sending a real server requests that it makes from the OpenAPI document."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.registry.api.support import BAD, GOOD, Api, by_case
from tests.registry.api.test_access import ROUTES

CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


def test_generated_requests_find_no_failure_and_no_reply_outside_the_schema(deployment, model):
    """EVALREG_TEST_EXAMPLES and EVALREG_TEST_SEED search harder."""
    server, worker = deployment.serve("--no-worker"), deployment.worker()
    model.answer = by_case(b=BAD)
    flow = Api(url=server.url).flow(cases="ab")
    done, manual, run = flow.batch(), flow.queue(provider="MANUAL"), flow.execute(flow.run())
    flow.post(f"/evaluation-batches/{manual['id']}/outputs", [{"caseName": "a", "rawOutput": GOOD}])
    for name in ("prod", "old"):
        flow.create("/baselines", {"name": name, "batchId": done["id"]})
    known = {
        "workflowId": flow.id,
        "promptVersionId": flow.prompt["id"],
        "evaluationCaseId": flow.cases["a"]["id"],
        "batchId": done["id"],
        "name": "prod",
        **dict.fromkeys(("evaluationRunId", "baselineRunId"), run["id"]),
        "candidateRunId": flow.runs(manual)[1]["id"],
        "baselineBatchId": done["id"],
        "candidateBatchId": manual["id"],
    }
    (deployment.folder / "schemathesis.toml").write_text(
        "[parameters]\n"
        + "".join(f"{name} = {json.dumps(value)}\n" for name, value in known.items())
        + '[[operations]]\ninclude-operation-id = "evaluation_batches_outputs_create"\n'
        + f"parameters = {{ workflowId = {flow.id}, batchId = {manual['id']} }}\n"
        + '[[operations]]\ninclude-operation-id = "baselines_retire_create"\n'
        + f'parameters = {{ workflowId = {flow.id}, name = "old" }}\n'
    )
    harder = os.environ.get("EVALREG_TEST_EXAMPLES")
    result = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/v3/api-docs"),
            *("--checks", CHECKS, "--seed", os.environ.get("EVALREG_TEST_SEED", "1")),
            *("--phases", "examples,coverage,fuzzing" if harder else "examples,fuzzing"),
            *("--max-examples", harder or "8", "--generation-database", "none"),
            *("--exclude-path", "/api/pushes"),  # it cannot write JSON lines
            # Made-up tokens would get requests no further than a 401.
            *("--generation-with-security-parameters", "false"),
            *("--suppress-health-check", "all", "--no-color"),
        ],
        cwd=deployment.folder,
        capture_output=True,
        encoding="utf-8",
    )
    print(result.stdout)
    assert result.returncode == 0, result.stderr
    assert f"Tested: {len(set(ROUTES))}" in result.stdout
    assert "Authentication failed" not in result.stdout
    assert "Traceback" not in server.output() + worker.output()
