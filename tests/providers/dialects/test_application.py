import json
import subprocess
import sys
from pathlib import Path

import pytest

from providers import Failure, Request
from tests.model_server import Raw, Status
from tests.providers.helpers import KEY, QUESTION, failure

BODY = '{"data": [{"text": "Grüße", "tags": ["é", 1], "none": null}], "0": true}'
EXAMPLE = Path(__file__).parents[3] / "examples" / "http-app" / "app.py"


def test_posts_the_input_in_its_order_and_nothing_else(server, client_for):
    client = client_for("HTTP", url=f"{server.url}/app?tenant=7", temperature=1, seed=1)
    client.complete(Request("unused", "unused", input_payload={"b": 1, "a": None}))
    [call] = server.calls
    assert (call.prompt, call.query) == ('{"b": 1, "a": null}', "tenant=7")
    assert call.headers["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (None, BODY),
        ("data.0.text", "Grüße"),
        ("data.0.tags", '["é", 1]'),
        ("data[0].text", "Grüße"),
        ("data.0.none", ""),
        ("0", "true"),
    ],
)
def test_reads_the_answer_from_its_path(server, client_for, path, text):
    server.answer = BODY
    assert client_for("HTTP", answerPath=path).complete(QUESTION).text == text


@pytest.mark.parametrize("path", ["nope", "data.1", "data.-1", "data.text", "data.0.text.0"])
def test_a_missing_path_is_named(server, client_for, path):
    server.answer = BODY
    error = failure(client_for("HTTP", answerPath=path))
    assert error.kind is Failure.REQUEST
    assert path in str(error)


def test_a_body_that_is_not_text_is_no_answer(server, client_for, quick_backoff):
    server.answer = Raw(b"\x89PNG\xff")
    assert "UTF-8" in str(failure(client_for("HTTP")))


def test_an_applications_words_are_not_read_as_a_model_servers(server, client_for):
    server.answer = Status(422, "temperature and credit balance are required")
    assert failure(client_for("HTTP")).kind is Failure.REQUEST


@pytest.mark.parametrize("payload", [None, {"n": float("nan")}, {"n": object()}])
def test_an_input_that_is_not_json_is_not_sent(server, client_for, payload):
    error = failure(client_for("HTTP"), Request("", input_payload=payload))
    assert (error.kind, server.calls) == (Failure.REQUEST, [])


def test_the_example_application_answers(client_for):
    command = [sys.executable, EXAMPLE, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as application:
        try:
            url = application.stdout.readline().split()[-1]
            client = client_for("HTTP", url=url, answerPath="answer")
            reply = client.complete(Request("", input_payload={"question": "Where is a100?"}))
            error = failure(client, Request("", input_payload={}))
        finally:
            application.terminate()
    assert json.loads(reply.text) == {
        "intent": "TRACKING",
        "orderId": "A100",
        "status": "IN_TRANSIT",
        "reply": "Order A100 is in transit.",
    }
    assert "Send a JSON object with a question" in str(error)
