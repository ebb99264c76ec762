import pytest

from providers import Failure, Request
from tests.model_server import Status
from tests.providers.helpers import QUESTION, failure, raw_json

pytestmark = pytest.mark.usefixtures("quick_backoff")

NAME = "OPENAI_COMPATIBLE"


def choice(finish_reason="stop", **message):
    return raw_json({"choices": [{"message": message, "finish_reason": finish_reason}]})


def test_sends_every_setting(server, client_for):
    client = client_for(NAME, temperature=0, numPredict=5, topP=0.5, seed=3, reasoningEffort="low")
    client.complete(Request("JSON please"))
    assert server.calls[0].body == {
        "model": "tiny",
        "messages": [{"role": "user", "content": "JSON please"}],
        "stream": False,
        "response_format": {"type": "json_object"},
        "temperature": 0,
        "top_p": 0.5,
        "seed": 3,
        "reasoning_effort": "low",
        "max_tokens": 5,
    }


def test_learns_that_the_server_wants_max_completion_tokens(server, client_for):
    rejection = Status(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    server.answer = lambda call: rejection if "max_tokens" in call.body else "fine"
    client = client_for(NAME, numPredict=5)
    assert [client.complete(QUESTION).text for _ in range(2)] == ["fine", "fine"]
    assert [call.body.get("max_completion_tokens") for call in server.calls] == [None, 5, 5]


def test_learns_that_the_server_has_no_json_mode(server, client_for):
    rejection = Status(400, "'response_format.type' must be 'json_schema' or 'text'")
    server.answer = lambda call: rejection if "response_format" in call.body else "fine"
    client = client_for(NAME)
    assert [client.complete(QUESTION).text for _ in range(2)] == ["fine", "fine"]
    assert len(server.calls) == 3


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (choice("length", content=None, reasoning_content="Hmm"), ("", True, False)),
        (choice("content_filter", content=None), ("", False, True)),
        (
            choice(content=[{"type": "thinking"}, {"type": "text", "text": "a"}]),
            ("a", False, False),
        ),
    ],
)
def test_reads_the_shapes_that_servers_send(server, client_for, answer, expected):
    server.answer = answer
    reply = client_for(NAME).complete(QUESTION)
    assert (reply.text, reply.cut_off, reply.refused) == expected


@pytest.mark.parametrize(
    "answer", [choice("abort", content="half"), choice(content=5), raw_json({"choices": []})]
)
def test_a_broken_choice_is_no_answer(server, client_for, answer):
    server.answer = answer
    assert failure(client_for(NAME)).kind is Failure.TRANSIENT
