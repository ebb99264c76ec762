"""Getting each event to each receiver at least once, and a branch's events in their order.

A receiver's open deliveries for one branch make a line, in which each waits for the one before it.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import datetime, timedelta
from functools import partial

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from registry.errors import InvalidState
from registry.models import DeliveryStatus, WebhookDelivery, WebhookEvent, WebhookReceiver
from registry.queries.webhooks import receivers
from registry.services.database import stopping, with_retries
from registry.services.queue.leases import Lease, LeaseLost, free_ids
from registry.services.webhooks.messages import body_of, message_of_test
from registry.services.webhooks.receivers import Receiver

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=5), timedelta(hours=4)
GIVE_UP_AFTER = timedelta(days=5)
NEWS_FOR = timedelta(days=1)
"""A new receiver gets the events that no worker has seen yet, if they are no older than this."""
RENEW_SECONDS = 0.5


def register(named: Sequence[Receiver]) -> None:
    """Makes a starting process's receivers known. Their variables may just have been mended."""
    for receiver in named:
        row, _ = WebhookReceiver.objects.get_or_create(name=receiver.name)
        _hurry(row.deliveries.all())


def address_events() -> None:
    """Gives each new event a delivery to every known receiver, whichever worker has it."""
    new = WebhookEvent.objects.filter(is_addressed=False).order_by("pk")
    while new.exists():
        with transaction.atomic():
            events = list(new.select_for_update(no_key=True)[:200])
            known = list(WebhookReceiver.objects.all())
            made = WebhookDelivery.objects.bulk_create(
                WebhookDelivery(event=event, receiver=receiver)
                for event in events
                for receiver in known
                if event.created_at > receiver.created_at - NEWS_FOR
            )
            new.filter(pk__in=[event.pk for event in events]).update(is_addressed=True)
            # The news must not wait for hours behind an event whose receiver is back by now.
            for event in {delivery.event for delivery in made}:
                _hurry(_of_branch(event))


def deliver(receiver: Receiver) -> None:
    """Sends what is due to this receiver, unless another worker is at it."""
    rows = WebhookReceiver.objects.filter(name=receiver.name)
    if not rows.update(seen_at=Now()):
        register([receiver])
    if not (_due_lines(receiver) and (free := free_ids(rows))):
        return
    if not (lease := Lease.take(rows, free[0])):
        return
    try:
        for line in with_retries(partial(_due_lines, receiver)):
            for delivery in line:
                if stopping.is_set() or not _attempt(delivery, receiver, lease):
                    break
    except LeaseLost:
        log.warning("webhook=%s was taken over; leaving it", receiver.name)
    finally:
        with_retries(lease.release)


def _due_lines(receiver: Receiver) -> list[list[WebhookDelivery]]:
    waiting = WebhookDelivery.objects.filter(
        receiver__name=receiver.name, status__in=WebhookDelivery.OPEN
    )
    lines = defaultdict(list)
    for delivery in waiting.select_related("event").order_by("event"):
        lines[delivery.event.workflow_id, delivery.event.branch].append(delivery)
    now = timezone.now()
    due = [line for line in lines.values() if (line[0].due_at or now) <= now]
    # Each old failure can cost a whole timeout, so the fresh lines go first.
    return sorted(due, key=lambda line: line[0].attempts)


def _attempt(delivery: WebhookDelivery, receiver: Receiver, lease: Lease) -> bool:
    """Returns whether the next in its line may go."""
    event, hold = delivery.event, partial(with_retries, partial(lease.hold, seen_at=Now()))
    hold()
    with ThreadPoolExecutor(1) as thread:
        sent = thread.submit(receiver.post, str(event), body_of(event))
        while not wait([sent], RENEW_SECONDS).done:
            hold()
    outcome, now = sent.result(), timezone.now()
    if outcome.cause:
        log.warning("webhook=%s batch=%s %s", receiver.name, event.batch_id, outcome.cause)
    delivery.attempts, delivery.tried_at, delivery.cause = delivery.attempts + 1, now, outcome.cause
    _schedule(delivery, now)
    patience = _patience(outcome.status)
    delivery.refused_since = (delivery.refused_since or now) if patience else None
    with_retries(partial(_record, delivery, lease))
    if patience and delivery.refused_since and now - delivery.refused_since >= patience:
        return True
    return delivery.status != DeliveryStatus.RETRYING


def _schedule(delivery: WebhookDelivery, now: datetime) -> None:
    delivery.status, delivery.due_at = DeliveryStatus.DELIVERED, None
    if not delivery.cause:
        return
    delivery.failing_since = delivery.failing_since or now
    failing_for, is_test = now - delivery.failing_since, delivery.event.verdict is None
    if failing_for >= GIVE_UP_AFTER or is_test:
        delivery.status = DeliveryStatus.FAILED
    else:
        # Waiting for as long as it has been failing doubles each pause.
        pause = min(max(failing_for, FIRST_PAUSE), LONGEST_PAUSE)
        delivery.status, delivery.due_at = DeliveryStatus.RETRYING, now + pause


def _patience(status: int | None) -> timedelta | None:
    """How long a line waits behind an event that gets this status, if it could be a refusal.

    A 500 is more often an outage, which must cost no event, so it is believed only much later.
    """
    if status in range(400, 500) and status not in (408, 429):
        return timedelta(seconds=30)
    return timedelta(hours=1) if status == 500 else None


@transaction.atomic
def _record(delivery: WebhookDelivery, lease: Lease) -> None:
    lease.hold()
    delivery.save()
    if delivery.status == DeliveryStatus.DELIVERED:
        # Sent after this one, an earlier event would pass for the branch's latest.
        _of_branch(delivery.event).filter(
            receiver=lease.pk, event__lt=delivery.event_id, status__in=WebhookDelivery.OWED
        ).update(status=DeliveryStatus.OVERTAKEN, due_at=None)


def _of_branch(event: WebhookEvent) -> QuerySet[WebhookDelivery]:
    return WebhookDelivery.objects.filter(
        event__workflow=event.workflow_id, event__branch=event.branch
    )


def _hurry(deliveries: QuerySet[WebhookDelivery]) -> None:
    deliveries.filter(status=DeliveryStatus.RETRYING).update(due_at=None)


def send_again(*, receiver: WebhookReceiver) -> int:
    """Makes all that it is owed due now, and returns how many events that is."""
    return receiver.deliveries.filter(status__in=WebhookDelivery.OWED).update(
        status=DeliveryStatus.QUEUED, due_at=None, failing_since=None
    )


@transaction.atomic
def send_test(*, receiver: WebhookReceiver) -> WebhookDelivery:
    event = WebhookEvent.objects.create(message=message_of_test(), is_addressed=True)
    return WebhookDelivery.objects.create(event=event, receiver=receiver)


def remove_receiver(*, receiver: WebhookReceiver) -> None:
    """Drops what it is still owed."""
    if receivers().filter(pk=receiver.pk, has_worker=True).exists():
        raise InvalidState(f"A worker still sends to {receiver}. Unset its variables first.")
    receiver.delete()
