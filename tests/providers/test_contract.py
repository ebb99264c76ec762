"""What every provider promises."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from providers import Failure, Request, Stopped
from tests.model_server import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    CutOff,
    Drip,
    Hang,
    Raw,
    Refusal,
    Reset,
    Status,
)
from tests.providers.helpers import QUESTION, failure, in_turn

pytestmark = pytest.mark.usefixtures("quick_backoff")


def test_success(server, client_for, provider):
    server.answer = '{"city": "Zürich ✓"}'
    reply = client_for(provider).complete(QUESTION)
    assert (reply.text, reply.cut_off, reply.refused) == (server.answer, False, False)
    counts = (None, None) if provider == "HTTP" else (INPUT_TOKENS, OUTPUT_TOKENS)
    assert (reply.input_tokens, reply.output_tokens) == counts
    assert len(server.calls) == 1


def test_a_blank_answer_is_a_reply(server, client_for, provider):
    server.answer = ""
    assert client_for(provider).complete(QUESTION).text == ""


def test_cut_off(server, client_for, provider):
    server.answer = CutOff('{"status": "O')
    reply = client_for(provider).complete(QUESTION)
    assert (reply.text, reply.cut_off) == ('{"status": "O', provider != "HTTP")


def test_refusal(server, client_for, provider):
    server.answer = Refusal("I cannot help.")
    reply = client_for(provider).complete(QUESTION)
    assert (reply.text, reply.refused) == ("I cannot help.", provider not in ("OLLAMA", "HTTP"))


@pytest.mark.parametrize("blip", [Status(429), Status(503), Reset()], ids=repr)
def test_a_blip_is_retried(server, client_for, provider, blip):
    server.answer = in_turn(blip, blip, "fine")
    assert client_for(provider).complete(QUESTION).text == "fine"


@pytest.mark.parametrize(
    ("code", "kind", "calls"),
    [
        (400, Failure.REQUEST, 1),
        (401, Failure.SETUP, 1),
        (404, Failure.SETUP, 1),
        (408, Failure.TRANSIENT, 3),
        (409, Failure.TRANSIENT, 3),
        (429, Failure.RATE_LIMITED, 3),
        (529, Failure.TRANSIENT, 3),
    ],
)
def test_error_statuses(server, client_for, provider, code, kind, calls):
    server.answer = Status(code, "the server's words")
    error = failure(client_for(provider))
    assert (error.kind, error.permanent, len(server.calls)) == (kind, calls == 1, calls)
    assert f"{code}: the server's words" in str(error)


def test_outage(client_for, closed_url, provider):
    error = failure(client_for(provider, url=closed_url))
    assert (error.kind, error.permanent) == (Failure.UNREACHABLE, False)
    assert closed_url in str(error)
    assert "EVALREG_ENDPOINT_TEST_URL" in str(error)


@pytest.mark.parametrize("stall", [Hang(), Drip(), Drip(in_headers=True)], ids=repr)
def test_timeout(server, client_for, provider, stall):
    server.answer = stall
    error = failure(client_for(provider, timeoutSeconds=0.1))
    assert error.kind is Failure.TRANSIENT
    assert "timeoutSeconds" in str(error)


@pytest.mark.parametrize(
    "garbage",
    [
        b"",
        b"<html>Bad gateway</html>",
        b"\xff\xfe\xfd",
        b"[" * 100_000,
        b"9" * 10_000,
        b"HTTP/1.1 two hundred\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\n{}",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\nplain",
        b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n{}",
    ],
    ids=lambda data: repr(data[:60]),
)
def test_garbage(server, client_for, provider, garbage):
    server.answer = Raw(garbage)
    error = failure(client_for(provider, answerPath="answer"))
    assert error.kind is Failure.TRANSIENT
    assert "unexpected" not in str(error)


@pytest.mark.parametrize("body", [b"null", b"[]", b"{}", b'"text"'])
def test_json_of_another_shape_is_never_a_blank_answer(server, client_for, provider, body):
    server.answer = Raw(body)
    error = failure(client_for(provider, answerPath="answer"))
    assert error.kind is (Failure.REQUEST if provider == "HTTP" else Failure.TRANSIENT)
    assert "unexpected" not in str(error)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_reply_over_10_mb_is_refused(server, client_for, provider, compressed):
    body = b" " * (10 * 1024 * 1024 + 1)
    if compressed:
        body = b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + gzip.compress(body, 1)
    server.answer = Raw(body)
    error = failure(client_for(provider))
    assert (error.kind, len(server.calls)) == (Failure.REQUEST, 1)
    assert "10 MB" in str(error)


def test_an_answer_can_be_stored_in_any_database(server, client_for, provider):
    server.answer = "a\x00b\ud800c"
    text = client_for(provider).complete(QUESTION).text
    assert text == ("a\ufffdb?c" if provider == "HTTP" else "a\ufffdb\ufffdc")


def test_nothing_is_sent_once_stopped(server, client_for, provider):
    stop = threading.Event()
    stop.set()
    with pytest.raises(Stopped):
        client_for(provider).complete(QUESTION, stop)
    assert server.calls == []


def test_threads_get_their_own_answers_over_kept_connections(server, client_for, provider):
    together = threading.Barrier(4, timeout=10)

    def echo(call):
        together.wait()
        return call.body["n"] if provider == "HTTP" else call.prompt

    server.answer = echo
    client = client_for(provider, concurrency=4)
    numbers = [str(number) for number in range(20)]
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda n: client.complete(Request(n, input_payload={"n": n})), numbers)
        assert [reply.text for reply in replies] == numbers
    assert len({call.client_port for call in server.calls}) == 4
