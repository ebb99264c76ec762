"""A short way to speak to the API, in this process or over a socket."""

import json

import requests
from rest_framework.test import APIClient

from registry.services.queue import worker
from tests.processes import eventually

GOOD = '{"status": "OK"}'
BAD = '{"status": "WRONG"}'
OPEN = ("QUEUED", "RUNNING", "CANCEL_REQUESTED")
CODES = {
    400: "VALIDATION_ERROR",
    401: "UNAUTHORIZED",
    403: "FORBIDDEN",
    404: "RESOURCE_NOT_FOUND",
    405: "METHOD_NOT_ALLOWED",
    409: "INVALID_STATE",
    413: "PAYLOAD_TOO_LARGE",
    415: "UNSUPPORTED_MEDIA_TYPE",
    429: "TOO_MANY_REQUESTS",
    500: "INTERNAL_ERROR",
    503: "UNAVAILABLE",
}


def content(reply):
    return reply.getvalue() if getattr(reply, "streaming", False) else reply.content


def part(resource, *names):
    return tuple(resource[name] for name in names)


def ids(resources):
    return [resource["id"] for resource in resources]


def by_case(**answers):
    """A model that answers the cases named here in their own way, and the rest well."""
    return lambda call: answers.get(asked(call), GOOD)


def asked(call):
    """The name of the case, which `Flow.case` puts in the input."""
    return call.prompt.partition('"message": "')[2].partition('"')[0]


def error_of(reply, status, code=None):
    """Every refusal that a test meets is held to the one error shape."""
    body = json.loads(content(reply))
    assert reply.status_code == status, body
    assert body.keys() - {"fields"} == {"error", "message", "timestamp"}
    assert body["error"] == (code or CODES[status])
    assert body["message"]
    assert body["timestamp"].endswith("Z")
    return body


class Api:
    """Paths are relative to `base`. With a `url`, requests go to a real server."""

    def __init__(self, *, url=None, base="/api/workflows", headers=None):
        self.url, self.base, self.headers = url, base, headers or {}

    def send(self, method, path="", body=None, *, media_type="application/json", headers=None):
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body)
        path, headers = self.base + path, self.headers | (headers or {})
        if self.url:
            headers = {"Content-Type": media_type} | headers
            return requests.request(method, self.url + path, data=data, headers=headers, timeout=90)
        headers = {"Host": "localhost"} | headers
        return APIClient().generic(method, path, data, media_type, headers=headers)

    def expect(self, status, method, path, body=None, **options):
        reply = self.send(method, path, body, **options)
        assert reply.status_code == status, content(reply)
        return json.loads(content(reply))

    def get(self, path=""):
        return self.expect(200, "GET", path)

    def create(self, path, body=None):
        return self.expect(201, "POST", path, body)

    def post(self, path, body=None, **options):
        return self.expect(200, "POST", path, body, **options)

    def patch(self, path, body):
        return self.expect(200, "PATCH", path, body)

    def refused(self, status, method, path="", body=None, *, code=None, **options):
        return error_of(self.send(method, path, body, **options), status, code)

    def flow(self, name="Orders", cases=()):
        flow = Flow(self, name)
        for case in cases:
            flow.case(case)
        return flow


class Flow(Api):
    """A workflow with one prompt version. Paths are relative to it."""

    def __init__(self, api, name):
        self.id = api.create("", {"name": name})["id"]
        super().__init__(url=api.url, base=f"{api.base}/{self.id}", headers=api.headers)
        self.prompt = self.create("/prompt-versions", {"version": "v1", "promptText": "Answer."})
        self.settings = {"promptVersionId": self.prompt["id"], "modelName": "test-model"}
        self.cases = {}

    def case(self, name, **fields):
        usual = {"taskType": "status", "expectedOutput": {"status": "OK"}}
        body = {"name": name, "inputPayload": {"message": name}, **usual, **fields}
        self.cases[name] = self.create("/evaluation-cases", body)
        return self.cases[name]

    def edit(self, case, **fields):
        return self.patch(f"/evaluation-cases/{self.cases[case]['id']}", fields)

    def run(self, case="a", **fields):
        body = {"evaluationCaseId": self.cases[case]["id"], **self.settings, **fields}
        return self.create("/evaluation-runs", body)

    def execute(self, run):
        return self.post(f"/evaluation-runs/{run['id']}/execute")

    def review(self, run, **fields):
        return self.patch(f"/evaluation-runs/{run['id']}/result", fields)

    def queue(self, **fields):
        return self.create("/evaluation-batches", self.settings | fields)

    def read(self, batch):
        return self.get(f"/evaluation-batches/{batch['id']}")

    def runs(self, batch):
        return self.get(f"/evaluation-batches/{batch['id']}/runs")

    def cancel(self, batch):
        return self.post(f"/evaluation-batches/{batch['id']}/cancel")

    def finish(self, batch):
        if not self.url:
            worker.run_queued_batches()
            return self.read(batch)
        eventually(lambda: self.read(batch)["status"] not in OPEN)
        return self.read(batch)

    def batch(self, **fields):
        return self.finish(self.queue(**fields))
