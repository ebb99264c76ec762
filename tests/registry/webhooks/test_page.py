"""The page of webhooks and the overview's notice, with a real receiver."""

import re
from datetime import timedelta

import pytest
from django.core import serializers
from django.utils import timezone

from registry.admin.shared.pages import url
from registry.models import WebhookDelivery, WebhookEvent, WebhookReceiver
from tests.factories import BatchFactory, CaseFactory
from tests.registry.admin.support import text_of
from tests.webhook_server import PATH, SECRET

NOTICE = "1 webhook has not been delivered"


def press(client, button):
    return client.post(url(f"webhook_{button}", WebhookReceiver.objects.get().pk), follow=True)


def test_with_no_receiver_the_page_says_how_to_add_one(db, login):
    assert "EVALREG_WEBHOOK_SLACK_URL" in text_of(login("viewer").get(url("webhooks")))


def test_a_failure_shows_with_its_cause_and_no_secret_until_it_is_sent_again(
    login, team, write, caplog
):
    editor, team.server.answer = login("editor"), 404
    event = write(7)
    event.message |= {"workflow": "<xss>", "branch": "<xss>"}
    event.save()
    team.sweep()

    page = editor.get(url("webhooks", show="undelivered"))
    assert NOTICE in text_of(editor.get(url("index")))
    assert "Batch 7" in text_of(page)
    assert re.search("Retrying to TEAM .* The receiver answered 404.", text_of(page))
    assert b"<xss" not in page.content
    rows = [
        row for m in (WebhookDelivery, WebhookEvent, WebhookReceiver) for row in m.objects.all()
    ]
    everything = page.content.decode() + caplog.text + serializers.serialize("json", rows)
    assert [part for part in (PATH, SECRET, "127.0.0.1") if part in everything] == []

    team.server.answer = 200
    assert "will send TEAM 1 event" in text_of(press(editor, "again"))
    assert team.heard() == [7]
    assert NOTICE not in text_of(editor.get(url("index")))


def test_a_batch_that_is_gone_is_named_without_a_link(team, write, root):
    kept = BatchFactory(workflow=CaseFactory().workflow, provider="MANUAL").pk
    for batch in (kept, kept + 1):
        write(batch)
    team.sweep()

    page = root.get(url("webhooks"))
    assert f"Batch {kept + 1}" in text_of(page)
    assert re.findall(r">Batch (\d+)</a>", page.content.decode()) == [str(kept)]


def test_a_test_is_tried_once_and_one_that_fails_leaves_no_notice(login, team):
    editor, team.server.answer = login("editor"), 500
    press(editor, "test")
    team.sweep()
    assert re.search("Failed to TEAM Test .* answered 500.", text_of(editor.get(url("webhooks"))))
    assert NOTICE not in text_of(editor.get(url("index")))

    team.server.answer = 200
    press(editor, "test")

    (message,) = team.sweep()
    assert (message["verdict"], message["page"][-7:]) == (None, "/admin/")


def test_a_receiver_that_no_worker_has_is_noticed_and_can_be_removed(team, root):
    team.sweep()
    assert "A worker still sends to TEAM" in text_of(press(root, "remove"))

    press(root, "test")
    earlier = timezone.now() - timedelta(minutes=3)
    WebhookEvent.objects.update(created_at=earlier)
    WebhookReceiver.objects.update(seen_at=earlier)

    assert NOTICE in text_of(root.get(url("index")))
    assert "No running worker has EVALREG_WEBHOOK_TEAM_URL" in text_of(root.get(url("webhooks")))
    press(root, "remove")
    assert NOTICE not in text_of(root.get(url("index")))


@pytest.mark.parametrize(
    ("groups", "button"),
    [(["reviewer", "approver"], "test"), (["viewer"], "again"), (["editor"], "remove")],
)
def test_each_button_needs_its_right(login, team, groups, button):
    client = login(*groups)

    assert f"/{button}/" not in client.get(url("webhooks")).content.decode()
    assert press(client, button).status_code == 403
    assert (WebhookReceiver.objects.count(), WebhookEvent.objects.count()) == (1, 0)
