"""How the webhooks are faring."""

from datetime import timedelta
from typing import Any

from django.db.models import Count, Max, Q, QuerySet
from django.db.models.functions import Now

from registry.models import DeliveryStatus, WebhookDelivery, WebhookReceiver
from registry.queries.workers import SILENCE

LATE_AFTER = timedelta(minutes=2)


def undelivered() -> QuerySet[WebhookDelivery]:
    """Those that are owed and have failed, or that nobody has tried for too long."""
    late = Q(event__created_at__lt=Now() - LATE_AFTER)
    return WebhookDelivery.objects.filter(Q(attempts__gt=0) | late, status__in=WebhookDelivery.OWED)


def receivers() -> QuerySet[Any]:
    delivered = Q(deliveries__status=DeliveryStatus.DELIVERED)
    return WebhookReceiver.objects.annotate(
        has_worker=Q(seen_at__gte=Now() - SILENCE),
        owed=Count("deliveries", filter=Q(deliveries__status__in=WebhookDelivery.OWED)),
        delivered_at=Max("deliveries__tried_at", filter=delivered),
    ).order_by("name")
