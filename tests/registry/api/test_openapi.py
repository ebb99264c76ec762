import io
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.management import call_command
from playwright.sync_api import expect, sync_playwright

from tests.registry.api.support import BAD, GOOD, Api, by_case
from tests.registry.api.test_access import ROUTES

W = "/api/workflows/{workflowId}"
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,"
    "response_headers_conformance,response_schema_conformance"
)


@pytest.fixture(scope="module")
def document():
    text = io.StringIO()
    options = ("--validate", "--fail-on-warn", "--format", "openapi-json")
    call_command("spectacular", *options, stdout=text)
    return json.loads(text.getvalue())


def operations(document):
    return [
        (method.upper(), path, operation)
        for path, methods in document["paths"].items()
        for method, operation in methods.items()
    ]


def test_the_document_is_valid_and_covers_every_route(document):
    described = {(m, re.sub(r"{.*?}", "999999", path)) for m, path, _ in operations(document)}
    assert described == {*ROUTES, ("GET", "/healthz")}
    assert all(operation["summary"] for *_, operation in operations(document))
    assert "snake_case" not in str(document)
    missing = document["paths"]["/api/workflows"]["get"]["responses"]["404"]["content"]
    example = missing["application/json"]["examples"]["Example"]["value"]
    assert example["error"] == "RESOURCE_NOT_FOUND"


def test_the_fields_said_to_be_required_are_those_that_an_empty_body_lacks(document, flow):
    known = {"workflowId": flow.id, "promptVersionId": flow.prompt["id"]}
    known |= {"evaluationCaseId": flow.cases["a"]["id"], "evaluationRunId": flow.run()["id"]}
    known["batchId"] = flow.batch()["id"]
    checked = []
    for method, path, operation in operations(document):
        body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
        if name := body.get("schema", {}).get("$ref", "").rpartition("/")[2]:
            lacking = Api(base="").send(method, path.format(**known), {}).json().get("fields", {})
            assert sorted(lacking) == document["components"]["schemas"][name].get("required", [])
            checked.append(name)
    assert "ReviewRequest" in checked


def test_every_body_has_an_example_that_works(document, api, model):
    known, done = {}, []

    def send(method, path, keep=None, **changes):
        kinds = document["paths"][path][method.lower()]["requestBody"]["content"]
        for media_type in kinds.keys() - {"multipart/form-data"}:
            body = kinds[media_type]["examples"]["Example"]["value"]
            if isinstance(body, dict):
                body = body | {name: known[name] for name in known if name in body} | changes
            body = body.encode() if isinstance(body, str) else body
            reply = Api(base="").send(method, path.format(**known), body, media_type=media_type)
            assert reply.status_code in (200, 201), reply.content
        known.update({keep: reply.json()["id"]} if keep else {})
        done.append((method, path))

    send("POST", "/api/workflows", "workflowId")
    send("POST", f"{W}/prompt-versions", "promptVersionId")
    send("POST", f"{W}/evaluation-cases", "evaluationCaseId")
    send("POST", f"{W}/evaluation-runs", "evaluationRunId")
    send("POST", f"{W}/evaluation-batches", "batchId", provider="MANUAL")
    send("POST", f"{W}/evaluation-batches/{{batchId}}/outputs")
    send("POST", f"{W}/baselines")
    send("POST", f"{W}/evaluation-batches/{{batchId}}/rescore")
    send("POST", f"{W}/evaluation-cases/import")
    for method, path, _ in operations(document):
        if method == "PATCH":
            send(method, path)
    assert set(done) == {(m, path) for m, path, op in operations(document) if "requestBody" in op}


@pytest.mark.skipif(
    not (shutil.which("chromium") or os.environ.get("EVALREG_TEST_REQUIRE_BROWSER")),
    reason="needs Chromium",
)
def test_swagger_ui_loads_offline_and_its_example_can_be_sent(deployment):
    server, elsewhere = deployment.serve("--no-worker"), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.route(
            lambda url: not url.startswith(server.url),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(f"{server.url}/swagger-ui/index.html")
        operation = page.locator("#operations-workflows-workflows_create")
        operation.get_by_text("Create a workflow").click()
        operation.get_by_role("button", name="Try it out").click()
        operation.get_by_role("button", name="Execute").click()
        reply = operation.locator(".live-responses-table")
        expect(reply).to_contain_text("201", timeout=90_000)
    assert [workflow["name"] for workflow in Api(url=server.url).get()] == ["Order tracking"]
    assert elsewhere == []


def test_generated_requests_find_no_failure_and_no_reply_outside_the_schema(deployment, model):
    """EVALREG_TEST_EXAMPLES and EVALREG_TEST_SEED search harder."""
    server = deployment.serve()
    model.answer = by_case(b=BAD)
    flow = Api(url=server.url).flow(cases="ab")
    done, manual, run = flow.batch(), flow.queue(provider="MANUAL"), flow.execute(flow.run())
    flow.post(f"/evaluation-batches/{manual['id']}/outputs", [{"caseName": "a", "rawOutput": GOOD}])
    flow.create("/baselines", {"name": "prod", "batchId": done["id"]})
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
    )
    harder = os.environ.get("EVALREG_TEST_EXAMPLES")
    result = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/v3/api-docs"),
            *("--checks", CHECKS, "--seed", os.environ.get("EVALREG_TEST_SEED", "1")),
            *("--phases", "examples,coverage,fuzzing" if harder else "examples,fuzzing"),
            *("--max-examples", harder or "8", "--generation-database", "none"),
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
    assert f"Tested: {len(set(ROUTES)) + 1}" in result.stdout
    assert "Authentication failed" not in result.stdout
    assert "Traceback" not in server.output()
