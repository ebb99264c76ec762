import pytest

from providers import Failure, Request
from tests.providers.helpers import KEY, QUESTION, failure, raw_json

pytestmark = pytest.mark.usefixtures("quick_backoff")


def message(*texts, **fields):
    parts = [{"type": "output_text", "text": text} for text in texts]
    return {"type": "message", "content": parts, **fields}


def test_sends_only_what_was_given_and_asks_not_to_store(server, client_for):
    client_for("OPENAI", seed=1, topK=2, contextWindow=3, think=True).complete(Request("Hi"))
    [call] = server.calls
    assert call.headers["Authorization"] == f"Bearer {KEY}"
    assert call.body == {
        "model": "tiny",
        "input": [{"role": "user", "content": "Hi"}],
        "store": False,
    }


def test_sends_every_setting(server, client_for):
    client = client_for("OPENAI", temperature=0, numPredict=4, topP=0.5, reasoningEffort="low")
    client.complete(Request("Hi", "Answer in JSON"))
    assert server.calls[0].body == {
        "model": "tiny",
        "input": [
            {"role": "system", "content": "Answer in JSON"},
            {"role": "user", "content": "Hi"},
        ],
        "store": False,
        "text": {"format": {"type": "json_object"}},
        "temperature": 0,
        "max_output_tokens": 16,
        "top_p": 0.5,
        "reasoning": {"effort": "low"},
    }


def test_joins_the_answer_and_skips_reasoning_and_commentary(server, client_for):
    output = [{"type": "reasoning"}, message("Let me see", phase="commentary"), message("a", "b")]
    server.answer = raw_json({"status": "completed", "output": output, "usage": None})
    reply = client_for("OPENAI").complete(QUESTION)
    assert (reply.text, reply.input_tokens, reply.output_tokens) == ("ab", None, None)


@pytest.mark.parametrize(
    ("reason", "cut_off", "refused"),
    [("max_output_tokens", True, False), ("content_filter", False, True)],
)
def test_incomplete_with_no_message(server, client_for, reason, cut_off, refused):
    details = {"reason": reason}
    server.answer = raw_json({"status": "incomplete", "incomplete_details": details, "output": []})
    reply = client_for("OPENAI").complete(QUESTION)
    assert (reply.text, reply.cut_off, reply.refused) == ("", cut_off, refused)


def test_an_answer_that_used_up_the_limit_is_cut_off(server, client_for):
    usage = {"output_tokens": 20}
    server.answer = raw_json({"status": "completed", "output": [message("a")], "usage": usage})
    assert client_for("OPENAI", numPredict=20).complete(QUESTION).cut_off
    assert not client_for("OPENAI", numPredict=21).complete(QUESTION).cut_off


@pytest.mark.parametrize("status", ["failed", "cancelled", "in_progress"])
def test_an_unfinished_response_is_no_answer(server, client_for, status):
    server.answer = raw_json({"status": status, "output": [message("a")]})
    assert failure(client_for("OPENAI")).kind is Failure.TRANSIENT


@pytest.mark.parametrize(
    ("status", "fields", "kind", "calls"),
    [
        (429, {"type": "insufficient_quota"}, Failure.QUOTA, 1),
        (429, {"code": "insufficient_quota"}, Failure.QUOTA, 1),
        (400, {"code": "model_not_found"}, Failure.SETUP, 1),
        (400, {"code": "unsupported_value"}, Failure.SETUP, 1),
        (400, {"code": "context_length_exceeded"}, Failure.REQUEST, 1),
        (200, {"code": "invalid_prompt"}, Failure.REQUEST, 1),
        (200, {"code": "rate_limit_exceeded"}, Failure.RATE_LIMITED, 3),
        (200, {"code": "server_error"}, Failure.TRANSIENT, 3),
    ],
)
def test_error_codes(server, client_for, status, fields, kind, calls):
    server.answer = raw_json({"error": {"message": "Their words", **fields}}, status)
    error = failure(client_for("OPENAI"))
    assert (error.kind, len(server.calls)) == (kind, calls)
    assert "Their words" in str(error)
