"""The outbox of webhooks. No row holds a receiver's address or its secret."""

import uuid

from django.db import models

from registry.models.base import Leased, OrderedJSONField
from registry.models.workflows import Workflow


class WebhookReceiver(Leased):
    """A receiver that the operator's variables have named. One worker at a time sends to it."""

    name = models.TextField(unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField(null=True, help_text="When a worker last had its variables.")

    class Meta:
        default_permissions = ()
        verbose_name = "receiver"

    def __str__(self) -> str:
        return self.name


class WebhookEvent(models.Model):
    """Something to tell every receiver. A test event has no workflow, batch or verdict."""

    key = models.UUIDField(default=uuid.uuid4, editable=False)
    workflow = models.ForeignKey(Workflow, models.PROTECT, null=True, related_name="+")
    branch = models.TextField(default="", help_text="Empty for the workflow's main branch.")
    # A number and not a reference, since an event outlives a batch that is pruned.
    batch_id = models.BigIntegerField(null=True, db_index=True)
    verdict = models.CharField(max_length=20, null=True)
    message = OrderedJSONField(help_text="The JSON to send, in which `page` is still a path.")
    is_addressed = models.BooleanField(
        default=False, db_index=True, help_text="Whether it has its deliveries yet."
    )
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"msg_{self.key.hex}"


class DeliveryStatus(models.TextChoices):
    QUEUED = "QUEUED"
    RETRYING = "RETRYING"
    DELIVERED = "DELIVERED"
    FAILED = "FAILED"
    """Only a test is given up on."""


class WebhookDelivery(models.Model):
    """One event on its way to one receiver."""

    OWED = (DeliveryStatus.QUEUED, DeliveryStatus.RETRYING)

    event = models.ForeignKey(WebhookEvent, models.CASCADE, related_name="deliveries")
    receiver = models.ForeignKey(WebhookReceiver, models.CASCADE, related_name="deliveries")
    status = models.CharField(
        max_length=10, choices=DeliveryStatus, default=DeliveryStatus.QUEUED, db_index=True
    )
    attempts = models.IntegerField(default=0)
    cause = models.TextField(default="", help_text="Why the last attempt failed.")
    failing_since = models.DateTimeField(null=True)
    gives_way = models.BooleanField(default=False, help_text="Whether later events may go first.")
    tried_at = models.DateTimeField(null=True)
    due_at = models.DateTimeField(null=True, help_text="Its next attempt, if that must wait.")

    class Meta:
        default_permissions = ()
        verbose_name = "webhook delivery"
        verbose_name_plural = "webhook deliveries"
        constraints = [
            models.UniqueConstraint(fields=["event", "receiver"], name="one_delivery_a_receiver")
        ]

    def __str__(self) -> str:
        return f"Delivery {self.pk}"
