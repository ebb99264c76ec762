"""Waits are read from a clock that only sleeping moves, so no test depends on real time."""

import threading
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from providers import Failure, Stopped
from tests.model_server import Reset, Status
from tests.providers.helpers import QUESTION, failure, in_turn

A_MINUTE = {"Retry-After": "60"}


class Clock:
    def __init__(self):
        self.now = 1_000_000.0
        self.sleeps = []

    def monotonic(self):
        return self.now

    time = monotonic

    def sleep(self, seconds):
        self.sleeps.append(seconds)
        self.now += seconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("providers.http.pacing.time", clock)
    monkeypatch.setattr("providers.client.time", clock)
    return clock


def test_backoff_starts_short_and_doubles(server, client_for, clock):
    server.answer = Reset()
    failure(client_for("OLLAMA"))
    assert clock.sleeps == pytest.approx([0.25, 0.5], rel=0.26)


@pytest.mark.parametrize("code", [429, 503])
@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after-ms": "1500", "Retry-After": "9"}, 1.5),
        ({"retry-after-ms": "soon", "Retry-After": "9"}, 9),
        ({"Retry-After": formatdate(1_000_030, usegmt=True)}, 30),
        ({"Retry-After": "86400"}, 120),
        ({"Retry-After": "nan"}, pytest.approx(0.25, rel=0.26)),
        ({"Retry-After": "-5"}, pytest.approx(0.25, rel=0.26)),
    ],
)
def test_waits_as_long_as_the_server_asks(server, client_for, clock, code, headers, seconds):
    server.answer = in_turn(Status(code, headers=headers), "fine")
    client_for("OLLAMA").complete(QUESTION)
    assert clock.sleeps == [seconds]


def test_latency_is_that_of_the_attempt_that_answered(server, client_for, clock):
    def slow(call):
        clock.now += 2
        return "fine" if len(server.calls) == 2 else Status(503, headers=A_MINUTE)

    server.answer = slow
    assert client_for("OLLAMA").complete(QUESTION).latency_ms == 2000


def test_a_rate_limit_holds_back_other_threads_without_using_up_their_time(
    server, client_for, clock
):
    server.answer = in_turn(Status(429, headers=A_MINUTE), "fine")
    client = client_for("OLLAMA", timeoutSeconds=30)
    assert failure(client).kind is Failure.RATE_LIMITED
    assert clock.sleeps == []  # the wait would have outlasted the timeout
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(client.complete, QUESTION).result().text == "fine"
    assert clock.sleeps == [60]


def test_pauses_grow_across_calls_until_one_succeeds(server, client_for, clock):
    limit = Status(429, headers={"Retry-After": ""})
    server.answer = in_turn(*[limit] * 4, "fine", limit, "fine")
    client = client_for("OLLAMA")
    failure(client)
    client.complete(QUESTION)
    client.complete(QUESTION)
    assert clock.sleeps == pytest.approx([0.25, 0.5, 1, 2, 0.25], rel=0.26)


@pytest.mark.parametrize("code", [429, 503])
def test_stopping_ends_a_wait(server, client_for, code):
    class SetWhileWaiting(threading.Event):
        def wait(self, timeout=None):
            self.set()
            return True

    server.answer = Status(code, headers=A_MINUTE)
    with pytest.raises(Stopped):
        client_for("OLLAMA").complete(QUESTION, SetWhileWaiting())
    assert len(server.calls) == 1


def test_an_attempt_in_flight_finishes(server, client_for):
    stop = threading.Event()
    server.answer = lambda call: stop.set() or "paid for"
    assert client_for("OLLAMA").complete(QUESTION, stop).text == "paid for"
