"""What the hosted services say when there is no whole answer, in the shapes that they use."""

import pytest

from providers import Failure
from tests.model_server import Status
from tests.providers.helpers import QUESTION, failure, in_turn, raw_json

pytestmark = pytest.mark.usefixtures("quick_backoff")

CHAT = "OPENAI_COMPATIBLE"


def stopped(provider, reason, **more):
    text = "Half a sen"
    return raw_json(
        {
            CHAT: {"choices": [{"message": {"content": text}, "finish_reason": reason}]},
            "ANTHROPIC": {"content": [{"type": "text", "text": text}], "stop_reason": reason},
            "OLLAMA": {"message": {"content": text}, "done": True, "done_reason": reason},
        }[provider]
        | more
    )


@pytest.mark.parametrize(
    ("provider", "reason", "flags"),
    [
        *((CHAT, reason, (False, False)) for reason in (None, "", "STOP", "eos", "eos_token")),
        *((CHAT, reason, (True, False)) for reason in ("model_length", "max_tokens", "MAX_TOKENS")),
        *((CHAT, reason, (False, True)) for reason in ("content_filter: RECITATION", "SAFETY")),
        ("ANTHROPIC", "stop_sequence", (False, False)),
    ],
)
def test_a_known_end_is_named(server, client_for, provider, reason, flags):
    server.answer = stopped(provider, reason)
    reply = client_for(provider).complete(QUESTION)
    assert (reply.cut_off, reply.refused) == flags


@pytest.mark.parametrize(
    ("provider", "reason"),
    [
        *((CHAT, why) for why in ("insufficient_system_resource", "network_error", "brand_new")),
        *(("ANTHROPIC", why) for why in ("pause_turn", "brand_new")),
        ("OLLAMA", "unload"),
    ],
)
def test_any_other_end_is_no_answer(server, client_for, provider, reason):
    server.answer = stopped(provider, reason)
    assert f"aborted before its end ({reason})" in str(failure(client_for(provider)))


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"code": "content_filter", "message": "The response was filtered."}),
        (400, {"code": "json_validate_failed", "message": "No JSON.", "failed_generation": "{}"}),
        (403, {"code": 403, "message": "Moderated.", "metadata": {"flagged_input": "Where"}}),
    ],
)
def test_an_answer_that_the_server_withholds_is_a_refusal(server, client_for, status, error):
    server.answer = raw_json({"error": error}, status)
    reply = client_for(CHAT).complete(QUESTION)
    assert (reply.refused, reply.text, len(server.calls)) == (True, error["message"], 1)


def gemini(quota):
    details = [{"violations": [{"quotaId": f"GenerateRequests{quota}PerProjectPerModel"}]}]
    return [{"error": {"code": 429, "message": "Over the quota.", "details": details}}]


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (429, gemini("PerDay")),
        (400, {"error": {"message": "You have reached your specified API usage limits."}}),
        (429, {"error": {"details": {"error_code": "enforced_spend_limit_reached"}}}),
        (200, {"error": {"code": 402, "message": "Pay up."}}),
    ],
)  # fmt: skip
def test_a_spent_quota_is_not_tried_again(server, client_for, status, body):
    server.answer = raw_json(body, status)
    assert (failure(client_for(CHAT)).kind, len(server.calls)) == ("QUOTA", 1)


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, gemini("PerMinute"), Failure.RATE_LIMITED),
        (200, {"error": {"code": 429, "message": "Over the quota."}}, Failure.RATE_LIMITED),
        (200, [{"error": {"code": "401", "message": "Over the quota."}}], Failure.SETUP),
        (200, {"choices": [{"error": {"code": 400, "message": "Over the quota."}}]}, "REQUEST"),
    ],
)
def test_an_error_is_read_wherever_it_is(server, client_for, status, body, kind):
    server.answer = raw_json(body, status)
    error = failure(client_for(CHAT))
    assert (error.kind, ": Over the quota. " in str(error)) == (kind, True)


def test_the_server_can_say_whether_to_try_again(server, client_for):
    server.answer = in_turn(Status(400, headers={"x-should-retry": "true"}), "fine")
    assert client_for("ANTHROPIC").complete(QUESTION).text == "fine"
    server.answer = Status(500, headers={"x-should-retry": "false"})
    assert (failure(client_for("ANTHROPIC")).permanent, len(server.calls)) == (True, 3)


@pytest.mark.parametrize(
    ("status", "body", "config"),
    [
        (202, {"job": 7}, {}),
        (200, {"error": "The index is down."}, {}),
        (200, {"data": None, "errors": [{"message": "Down."}], "request_id": "r1"}, {}),
        (200, {"error": "invalid_token", "error_description": "Expired."}, {}),
        (200, {"Error": "x", "traceback": "...", "latency_ms": 3}, {}),
        (200, {"errorMessage": "Task timed out", "errorType": "Timeout"}, {}),
        (200, {"errors": [{"message": "Down."}], "data": {"ask": None}}, {}),
        (200, {"answer": "", "error": {"code": 1}}, {"answerPath": "answer"}),
    ],
)
def test_an_applications_receipt_or_error_is_no_answer(server, client_for, status, body, config):
    server.answer = raw_json(body, status)
    assert "The application at" in str(failure(client_for("HTTP", **config)))


@pytest.mark.parametrize(
    ("body", "config"),
    [
        ({"error": None, "message": "Yes."}, {}),
        ({"error": "A source was slow.", "answer": "Yes."}, {}),
        ({"error": "Yes."}, {"answerPath": "error"}),
    ],
)
def test_an_answer_beside_an_error_is_an_answer(server, client_for, body, config):
    server.answer = raw_json(body)
    assert "Yes." in client_for("HTTP", **config).complete(QUESTION).text


@pytest.mark.parametrize(
    ("provider", "usage", "counts"),
    [
        (CHAT, {"prompt_tokens": 10, "completion_tokens": 4, "total_tokens": 110}, (10, None, 100)),
        (CHAT, {"prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 8}}, (10, 8, None)),
        (
            "ANTHROPIC",
            {"input_tokens": 1, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 300},
            (321, 300, None),
        ),
    ],
)
def test_every_billed_token_is_counted(server, client_for, provider, usage, counts):
    server.answer = stopped(provider, None, usage=usage)
    reply = client_for(provider).complete(QUESTION)
    assert (reply.input_tokens, reply.cached_input_tokens, reply.output_tokens) == counts
