"""What holds for every endpoint: strict bodies, limits, paths and the shape of errors."""

import json

import pytest
from django.db import OperationalError
from rest_framework.test import APIClient

from registry.services import workflows
from tests.registry.api.support import GOOD, Api, content, error_of, part

MB = 2**20


@pytest.fixture
def bodies(flow):
    """An acceptable request for each kind of body."""
    run = flow.run(provider="MANUAL")
    return {
        "workflow": ("PATCH", "", {}),
        "prompt": ("POST", "/prompt-versions", {"version": "v2", "promptText": "x"}),
        "case": ("POST", "/evaluation-cases", flow.cases["a"] | {"name": "new"}),
        "run": ("POST", "/evaluation-runs", run),
        "batch": ("POST", "/evaluation-batches", flow.settings),
        "result": (
            "PATCH",
            f"/evaluation-runs/{run['id']}/result",
            {"passed": True, "score": 1, "rawOutput": GOOD},
        ),
    }


@pytest.mark.parametrize(
    ("kind", "field", "values"),
    [
        ("workflow", "name", [7, True, ["x"], "", "  ", None]),
        ("workflow", "description", [7, {}]),
        ("workflow", "status", ["active", "", 1, ["ACTIVE"]]),
        ("prompt", "version", [1, 1.5, " ", None]),
        ("prompt", "promptText", ["", " \n", None]),
        ("case", "inputPayload", ["{}", [1], {}, None]),
        ("case", "expectedOutput", ["OK", []]),
        ("case", "requiredFacts", ["x", {"x": 1}]),
        ("case", "enabled", ["true", 1, 0]),
        ("run", "evaluationCaseId", ["1", True, 1.5, None]),
        ("run", "provider", ["ollama", "", 3]),
        ("run", "temperature", ["0", True, -0.1, 2.1]),
        ("run", "runConfig", ["{}", [], {"maxTokens": 5}, {"numPredict": "5"}]),
        ("run", "endpoint", ["http://127.0.0.1:1"]),
        ("batch", "modelName", [" ", None, 4]),
        ("batch", "concurrency", [0, 65, "2", 1.5, True]),
        ("batch", "repeats", [0, 51]),
        ("result", "passed", ["true", 1, None]),
        ("result", "score", ["92", True, -1, 100.01, None]),
        ("result", "confidence", ["1", 101]),
        ("result", "rawOutput", [{"status": "OK"}]),
        ("result", "parsedOutput", [[], "x"]),
    ],
)
def test_a_bad_value_is_refused_by_name_and_never_coerced(flow, bodies, kind, field, values):
    method, path, body = bodies[kind]
    for value in values:
        assert flow.refused(400, method, path, body | {field: value})["fields"].keys() == {field}
    assert flow.send(method, path, body).status_code in (200, 201)


@pytest.mark.parametrize(
    ("kind", "field", "limit"),
    [
        ("workflow", "name", 120),
        ("workflow", "description", 1000),
        ("prompt", "version", 50),
        ("prompt", "changeNotes", 1000),
        ("case", "name", 150),
        ("case", "taskType", 80),
        ("run", "modelName", 120),
        ("run", "modelVersion", 120),
        ("run", "endpoint", 64),
        ("result", "reviewerNotes", 2000),
    ],
)
def test_a_length_limit_counts_characters(flow, bodies, kind, field, limit):
    method, path, body = bodies[kind]
    letter = "x" if field == "endpoint" else "🙂"
    assert field in flow.refused(400, method, path, body | {field: letter * (limit + 1)})["fields"]
    assert flow.send(method, path, body | {field: letter * limit}).json()[field] == letter * limit


@pytest.mark.parametrize(
    ("kind", "wrong", "right"),
    [
        ("workflow", "descripton", "description"),
        ("prompt", "change_notes", "changeNotes"),
        ("case", "expected", "expectedOutput"),
        ("run", "temprature", "temperature"),
        ("batch", "model", "modelName"),
        ("result", "notes_reviewer", "reviewerNotes"),
    ],
)
def test_an_unknown_field_suggests_the_nearest(flow, bodies, kind, wrong, right):
    method, path, body = bodies[kind]
    error = flow.refused(400, method, path, body | {wrong: 1})
    assert error["fields"] == {wrong: [f"Unknown field. Did you mean '{right}'?"]}


def test_an_action_refuses_fields_that_it_would_ignore(flow):
    batch, run = f"/evaluation-batches/{flow.queue()['id']}", f"/evaluation-runs/{flow.run()['id']}"
    actions = [f"{batch}/{action}" for action in ("cancel", "retry", "rescore", "refresh")]
    for path in (*actions, f"{run}/execute"):
        assert "modelName" in flow.refused(400, "POST", path, {"modelName": "other"})["fields"]
    assert flow.post(f"{batch}/cancel", {})["status"] == "CANCELLED"


def test_a_misspelt_parameter_is_refused_and_a_foreign_one_let_through(flow):
    assert "batchId" in flow.refused(400, "GET", "/evaluation-runs?batch_id=1")["message"]
    assert flow.get("/evaluation-runs?_=1700000000") == []


def test_read_only_fields_sent_back_are_ignored(flow):
    done = flow.batch()
    again = flow.create("/evaluation-batches", done)
    assert part(again, "status", "passedRuns") == ("QUEUED", 0)
    assert again["id"] != done["id"]


def test_missing_fields_are_all_named_and_null_means_the_default(flow):
    error = flow.refused(400, "POST", "/evaluation-runs")
    assert error["fields"].keys() == {"promptVersionId", "evaluationCaseId", "modelName"}
    optional = ("provider", "modelVersion", "temperature", "runConfig", "concurrency", "repeats")
    batch = flow.queue(**dict.fromkeys(optional))
    assert part(batch, *optional) == ("OLLAMA", None, None, None, 1, 1)


def test_users_json_keeps_its_keys_order_and_numbers(flow, model):
    text = '{"zeta":1.0,"a_b":[1,100000000000000000000001,1e+30,-0.0],"é":{"b":true,"a":null}}'
    value = json.loads(text)
    case = flow.case("c", inputPayload=value, expectedOutput=value)
    model.answer = text
    run = flow.execute(flow.run("c", runConfig=value))

    shown = content(flow.send("GET", f"/evaluation-cases/{case['id']}")).decode()
    shown += content(flow.send("GET", f"/evaluation-runs/{run['id']}")).decode()
    for field in ("inputPayload", "expectedOutput", "parsedOutput", "runConfig"):
        assert f'"{field}":{text}' in shown
    assert json.dumps(value, indent=2, ensure_ascii=False) in model.calls[0].prompt


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"name": ', "not valid JSON"),
        (b'{"name": "a", "name": "b"}', "repeated"),
        (b'{"name": "\xff"}', "UTF-8"),
        (b'{"name": "a\\u0000"}', "NUL"),
        (b'{"name": "\\ud800"}', "surrogate"),
        (b'{"\\ud800": 1}', "surrogate"),
        (b'{"name": NaN}', "NaN"),
        (b'{"name": -Infinity}', "Infinity"),
        (b'{"name": 1e999}', "Infinity"),
        pytest.param(b'{"name": %s}' % (b"9" * 5000), "digits", id="long-integer"),
        pytest.param(b"[" * 100_000, "64 levels", id="deep"),
        (b"[]", "JSON object"),
        (b'"text"', "JSON object"),
        (b"null", "No data"),
    ],
)
def test_a_body_that_is_not_plain_json_is_refused_with_its_cause(api, body, cause):
    assert cause in api.refused(400, "POST", "", body)["message"]
    assert api.get() == []


def test_json_may_nest_64_deep_and_no_more(flow):
    nested = 1
    for _ in range(63):
        nested = {"in": nested}
    assert flow.case("deep", inputPayload=nested)["inputPayload"] == nested
    error = flow.refused(400, "POST", "/evaluation-cases", {"inputPayload": {"in": nested}})
    assert "64 levels" in error["message"]


def test_a_byte_order_mark_and_a_charset_are_accepted(api):
    body, media_type = '\ufeff{"name": "é"}'.encode(), "application/json; charset=utf-8"
    assert api.expect(201, "POST", "", body, media_type=media_type)["name"] == "é"


def test_a_body_may_be_5_mb(api):
    body = b'{"name": "x"}'.ljust(5 * MB)
    assert "5 MB" in api.refused(413, "POST", "", body + b" ")["message"]
    api.create("", body)


def test_outputs_and_imports_may_be_100_mb(flow):
    outputs = f"/evaluation-batches/{flow.queue(provider='MANUAL')['id']}/outputs"
    for path, item in (
        (outputs, {"caseName": "a", "rawOutput": GOOD}),
        ("/evaluation-cases/import", {"inputPayload": {"message": "c"}}),
    ):
        flow.post(path, json.dumps([item]).encode().ljust(6 * MB))
        declared = {"CONTENT_LENGTH": str(100 * MB + 1), "HTTP_HOST": "localhost"}
        reply = APIClient().post(flow.base + path, [item], format="json", **declared)
        assert "100 MB" in error_of(reply, 413)["message"]


def test_another_media_type_is_refused_and_any_accept_gets_json(api):
    api.refused(415, "POST", "", b"name=x", media_type="application/x-www-form-urlencoded")
    assert api.expect(200, "GET", "", headers={"Accept": "text/html"}) == []


@pytest.mark.parametrize("method", ["DELETE", "PUT", "POST", "OPTIONS"])
def test_another_method_is_refused_with_the_allowed_ones(flow, method):
    reply = flow.send(method)
    error_of(reply, 405)
    assert reply["Allow"].startswith("GET, PATCH")


@pytest.mark.parametrize(
    "path", ["", "/", "/nothing", "/workflows/x", "/workflows/0", f"/workflows/{10**30}"]
)
@pytest.mark.parametrize("method", ["GET", "PATCH"])
def test_an_unknown_path_is_a_404_in_the_usual_shape(api, method, path):
    Api(base="/api").refused(404, method, path)


def test_a_trailing_slash_needs_no_redirect(api):
    made = api.create("/", {"name": "Orders"})
    assert api.get(f"/{made['id']}/") == made
    assert Api(base="/healthz").get("/")["database"] == "UP"


def test_the_root_leads_to_the_admin_which_needs_a_login_even_when_the_api_does_not(api, client):
    reply = client.get("/", follow=True, headers={"Host": "localhost"})
    assert reply.redirect_chain[-1][0].startswith("/admin/login/")


@pytest.mark.parametrize(("error", "status"), [(OperationalError, 503), (KeyError, 500)])
def test_a_failure_is_logged_and_not_shown(api, monkeypatch, caplog, error, status):
    def fail(**_):
        raise error("an inner detail")

    monkeypatch.setattr(workflows, "create_workflow", fail)
    client = APIClient(raise_request_exception=False, headers={"Host": "localhost"})
    reply = client.post(api.base, {"name": "x"}, format="json")
    assert "inner detail" not in error_of(reply, status)["message"]
    assert "inner detail" in caplog.text
