"""The outbox: retries, order, several receivers and several workers."""

import re
import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from registry.models import WebhookDelivery, WebhookEvent, WebhookReceiver
from registry.services.ingest.inbox import current_inbox
from registry.services.webhooks import deliveries
from tests.processes import eventually
from tests.registry.webhooks.conftest import Team
from tests.webhook_server import WebhookServer


@pytest.fixture
def later(monkeypatch):
    """Moves the clock that pauses are measured by."""
    real, ahead = timezone.now, [timedelta()]
    monkeypatch.setattr(timezone, "now", lambda: real() + sum(ahead, timedelta()))
    return lambda **time: ahead.append(timedelta(**time))


def statuses():
    return list(WebhookDelivery.objects.order_by("event").values_list("status", flat=True))


def test_a_failed_event_comes_again_within_a_minute_under_its_id_and_then_no_more(
    team, write, later
):
    team.server.answer = 503
    write(1)
    assert (team.heard(), team.heard(), len(team.server.posts)) == ([], [], 1)

    team.server.answer = 200
    later(seconds=6)
    assert team.heard() == [1]

    later(days=1)
    team.sweep()
    first, second = team.server.posts
    assert (first.id, first.is_signed, second.is_signed) == (second.id, True, True)


def test_each_attempt_is_signed_at_its_own_time(team, write):
    write(1)
    WebhookEvent.objects.update(created_at=timezone.now() - timedelta(hours=5))

    team.sweep()

    assert team.server.posts[0].is_signed  # The library refuses a time that is five minutes old.


def test_the_pauses_grow_to_four_hours_and_the_attempts_never_end(team, write, later):
    team.server.stop()
    write(1)
    pauses = []
    while sum(pauses) < 7 * 86400:
        team.sweep()
        delivery = WebhookDelivery.objects.get()
        pauses.append((delivery.due_at - delivery.tried_at).total_seconds())
        later(seconds=pauses[-1])

    assert (pauses == sorted(pauses), pauses[0], pauses[-1]) == (True, 5, 4 * 3600)
    team.server.start()
    assert team.heard() == [1]


@pytest.mark.parametrize(("status", "minutes"), [(503, 600), (429, 600), (500, 10), (401, 600)])
def test_an_outage_keeps_every_event_and_their_order(team, write, later, status, minutes):
    team.server.answer = status
    for batch in (1, 2, 3):
        write(batch)
        team.sweep()
        later(minutes=minutes)

    team.server.answer = 200
    later(hours=4)

    assert team.heard() == [1, 2, 3]
    assert "Old news" not in str(team.server.taken)


@pytest.mark.parametrize(("status", "seconds"), [(400, 31), (500, 3601), (502, 86401)])
def test_an_event_that_keeps_failing_gives_way_and_then_arrives_as_old_news(
    team, write, later, status, seconds
):
    team.server.answer = lambda post: status if post.message["batchId"] == 1 else 200
    write(1), write(2), write(3, "other")
    assert team.heard() == [3]

    later(seconds=seconds)
    assert team.heard() == [3, 2]

    team.server.answer = 200
    later(hours=4)
    assert (team.heard(), statuses()) == ([3, 2, 1], ["DELIVERED"] * 3)
    _, newer, late = team.server.taken
    assert re.match(r"Old news from .* The latest is: Regressed, batch 2\.\n", late["text"])
    assert (late["outdated"], late["createdAt"] < newer["createdAt"]) == (True, True)


def test_an_event_behind_a_refused_one_is_retried_at_its_own_time(team, write, later):
    team.server.answer = 400
    write(1)
    for _ in range(2):
        later(hours=3)
        team.sweep()
    write(2)
    team.sweep()
    team.server.answer = lambda post: 400 if post.message["batchId"] == 1 else 200

    later(seconds=6)

    assert team.heard() == [2]


def test_a_request_that_hangs_holds_up_no_retry_of_another_branch(team, write, monkeypatch):
    retried, in_time = threading.Event(), []

    def answer(post):
        if post.message["batchId"] == 1:
            in_time.append(retried.wait(10))
        elif not team.server.posts:
            return 503
        retried.set()
        return 200

    team.server.answer = answer
    write(1, "hangs"), write(2)
    monkeypatch.setattr(deliveries, "FIRST_PAUSE", timedelta())

    assert (sorted(team.heard()), in_time) == ([1, 2], [True])


@pytest.mark.parametrize("by", ["the next event", "a restart"])
def test_a_long_pause_is_cut_short(team, write, later, by):
    team.server.stop()
    write(1)
    for _ in range(2):
        later(hours=3)
        team.sweep()
    team.server.start()
    assert team.heard() == []

    write(2) if by == "the next event" else deliveries.register([team.receiver])

    assert team.heard()[:1] == [1]


def test_a_new_receiver_gets_only_the_fresh_events_that_no_worker_has_seen(write):
    write(1)
    deliveries.address_events()
    stale = write(2)
    WebhookEvent.objects.filter(pk=stale.pk).update(created_at=timezone.now() - timedelta(days=2))
    write(3)

    with WebhookServer() as server:
        assert Team(server).heard() == [3]


def test_a_known_receiver_gets_what_came_while_no_worker_had_it(team, write, later):
    write(1)
    later(days=30)
    write(2)
    deliveries.address_events()

    assert team.heard() == [1, 2]


def test_a_slow_receiver_holds_up_no_other_and_a_second_worker_sends_it_nothing(
    transactional_db, settings, write
):
    settings.EVALREG_LEASE_SECONDS = 1
    arrived, answer = threading.Event(), threading.Event()
    with WebhookServer("SLOW") as slow_server, WebhookServer("QUICK") as quick_server:
        slow, quick = Team(slow_server), Team(quick_server)
        slow_server.answer = lambda post: (arrived.set(), answer.wait(60), 200)[-1]
        write(1)
        first = threading.Thread(target=lambda: (slow.sweep(), connection.close()))
        first.start()
        assert arrived.wait(60)
        arrived.clear()
        row = WebhookReceiver.objects.filter(name="SLOW")
        first_end = row.get().lease_expires_at
        eventually(lambda: timezone.now() > first_end)

        assert (quick.heard(), slow.heard(), arrived.is_set()) == ([1], [], False)

        answer.set()
        first.join()
        assert slow.heard() == [1]


def test_the_link_begins_with_the_best_address_that_is_known(team, write, settings, tmp_path):
    def page():
        write(1)
        message = team.sweep()[-1]
        assert message["text"] == f"Regressed.\n{message['page']}"
        return message["page"]

    settings.EVALREG_INBOX = tmp_path
    assert page() == "http://localhost:8080/admin/"
    with current_inbox().announcing("http://localhost:9"):
        pass
    assert page() == "http://localhost:9/admin/"
    settings.CSRF_TRUSTED_ORIGINS = ["https://*.example.com", "https://proxy.example.com"]
    assert page() == "https://proxy.example.com/admin/"
    settings.EVALREG_PUBLIC_URL = ["https://evals.example.com"]
    assert page() == "https://evals.example.com/admin/"
