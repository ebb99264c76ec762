import io
import json
import re

import pytest
from django.core.management import call_command

from tests.registry.api.support import Api
from tests.registry.api.test_access import ROUTES

W = "/api/workflows/{workflowId}"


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
    send("POST", f"{W}/evaluation-batches/{{batchId}}/refresh")
    send("POST", f"{W}/evaluation-batches", "batchId", provider="MANUAL")
    api.post("/{workflowId}/evaluation-batches/{batchId}/cancel".format(**known))
    send("POST", f"{W}/evaluation-batches/{{batchId}}/retry")
    send("POST", f"{W}/evaluation-cases/import")
    send("POST", f"{W}/calibration")
    send("POST", "/api/pushes")
    send("POST", "/api/attachments")
    send("POST", "/api/attachments/missing")
    for method, path, _ in operations(document):
        if method == "PATCH":
            send(method, path)
    assert set(done) == {(m, path) for m, path, op in operations(document) if "requestBody" in op}
