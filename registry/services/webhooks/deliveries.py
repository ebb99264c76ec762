"""Getting each event to each receiver at least once, and a branch's events in their order.

What a receiver is owed for one branch makes a line, in which each event waits for the one before
it. One that keeps failing gives way, and says that it is old when it does arrive.
"""

import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from datetime import timedelta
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
from registry.services.webhooks.receivers import Outcome, Receiver

log = logging.getLogger(__name__)

FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=5), timedelta(hours=4)
NEWS_FOR = timedelta(days=1)
"""A new receiver gets the events that no worker has seen yet, if they are no older than this."""
RENEW_SECONDS = 0.5
MOST_AT_ONCE = 32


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
    if not (_next_due(receiver) and (free := free_ids(rows))):
        return
    if not (lease := Lease.take(rows, free[0])):
        return
    try:
        _send_all(receiver, lease)
    except LeaseLost:
        log.warning("webhook=%s was taken over; leaving it", receiver.name)
    finally:
        with_retries(lease.release)


def _send_all(receiver: Receiver, lease: Lease) -> None:
    """Sends one event at a time, but does not let a slow reply hold up another branch's."""
    sent: dict[Future[Outcome], WebhookDelivery] = {}
    with ThreadPoolExecutor(MOST_AT_ONCE) as threads:
        while True:
            with_retries(partial(lease.hold, seen_at=Now()))
            has_room = len(sent) < MOST_AT_ONCE and not stopping.is_set()
            if has_room and (due := with_retries(partial(_next_due, receiver, sent.values()))):
                body = body_of(due.event, with_retries(partial(_overtaken_by, due)))
                sent[threads.submit(receiver.post, str(due.event), body)] = due
            if not sent:
                return
            for reply in wait(sent, RENEW_SECONDS, FIRST_COMPLETED).done:
                delivery, outcome = sent.pop(reply), reply.result()
                if cause := outcome.cause:
                    batch = delivery.event.batch_id
                    log.warning("webhook=%s batch=%s %s", receiver.name, batch, cause)
                _note_attempt(delivery, outcome)
                with_retries(partial(_record, delivery, lease))


def _next_due(receiver: Receiver, sent: Iterable[WebhookDelivery] = ()) -> WebhookDelivery | None:
    owed = WebhookDelivery.objects.filter(
        receiver__name=receiver.name, status__in=WebhookDelivery.OWED
    )
    held = {(each.event.workflow_id, each.event.branch) for each in sent}
    columns = "pk", "attempts", "due_at", "gives_way", "event__workflow", "event__branch"
    now, due = timezone.now(), {}
    for pk, attempts, due_at, gives_way, *of in owed.order_by("event").values_list(*columns):
        if (line := tuple(of)) in held:
            continue
        if is_due := (due_at or now) <= now:
            # A first retry is promised within a minute, and fresh news goes before old failures.
            due[pk] = attempts != 1, attempts
        if is_due or not gives_way:
            held.add(line)
    return owed.select_related("event").get(pk=min(due, key=due.__getitem__)) if due else None


def _overtaken_by(delivery: WebhookDelivery) -> WebhookEvent | None:
    """The branch's latest event that the receiver has, if it is later than this one."""
    later = _of_branch(delivery.event).filter(
        receiver=delivery.receiver_id, event__gt=delivery.event_id, status=DeliveryStatus.DELIVERED
    )
    return WebhookEvent.objects.filter(deliveries__in=later).order_by("pk").last()


def _note_attempt(delivery: WebhookDelivery, outcome: Outcome) -> None:
    now = timezone.now()
    delivery.attempts, delivery.tried_at, delivery.cause = delivery.attempts + 1, now, outcome.cause
    if not outcome.cause:
        delivery.status, delivery.due_at = DeliveryStatus.DELIVERED, None
    elif delivery.event.verdict is None:
        delivery.status = DeliveryStatus.FAILED
    else:
        delivery.failing_since = delivery.failing_since or now
        failing_for = now - delivery.failing_since
        # Waiting for as long as it has been failing doubles each pause.
        pause = min(max(failing_for, FIRST_PAUSE), LONGEST_PAUSE)
        delivery.status, delivery.due_at = DeliveryStatus.RETRYING, now + pause
        delivery.gives_way = failing_for >= _patience(outcome.status)


def _patience(status: int | None) -> timedelta:
    """How long a line waits behind an event: briefly for a refusal, and long for an outage."""
    if status in range(400, 500) and status not in (408, 429):
        return timedelta(seconds=30)
    return timedelta(hours=1) if status == 500 else timedelta(days=1)


@transaction.atomic
def _record(delivery: WebhookDelivery, lease: Lease) -> None:
    lease.hold()
    delivery.save()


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
