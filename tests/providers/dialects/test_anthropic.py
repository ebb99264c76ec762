import pytest

from providers import Failure, Request
from tests.model_server import Status
from tests.providers.helpers import KEY, QUESTION, failure, raw_json


def test_sends_the_required_limit_and_headers(server, client_for):
    client_for("ANTHROPIC", seed=1).complete(Request("Hi"))
    [call] = server.calls
    assert (call.headers["x-api-key"], call.headers["anthropic-version"]) == (KEY, "2023-06-01")
    assert "Authorization" not in call.headers
    assert call.body == {
        "model": "tiny",
        "messages": [{"role": "user", "content": "Hi"}],
        "max_tokens": 4096,
    }


def test_sends_every_setting(server, client_for):
    client = client_for("ANTHROPIC", temperature=0, numPredict=5, topP=0.5, topK=3)
    client.complete(Request("Hi", "Be brief"))
    expected = {"system": "Be brief", "temperature": 0, "max_tokens": 5, "top_p": 0.5, "top_k": 3}
    assert expected.items() <= server.calls[0].body.items()


def test_joins_text_blocks_and_skips_thinking(server, client_for):
    blocks = [{"type": "thinking"}, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    server.answer = raw_json({"content": blocks, "stop_reason": "model_context_window_exceeded"})
    reply = client_for("ANTHROPIC").complete(QUESTION)
    assert (reply.text, reply.cut_off) == ("ab", True)


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Your credit balance is too low to access the Anthropic API.", Failure.QUOTA),
        ("`temperature` is deprecated for this model.", Failure.SETUP),
        ("prompt is too long: 250000 tokens > 200000 maximum", Failure.REQUEST),
    ],
)
def test_a_400_is_told_apart_by_its_message(server, client_for, message, kind):
    server.answer = Status(400, message)
    assert failure(client_for("ANTHROPIC")).kind is kind
