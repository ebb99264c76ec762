"""The receivers of webhooks, and what has become of each delivery."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import Exists, OuterRef

from evaluation.common.phrases import counted
from registry.admin.shared.pages import ActionPage, Page, url
from registry.models import EvaluationBatch, WebhookDelivery, WebhookReceiver
from registry.queries import webhooks
from registry.services.webhooks import deliveries


class WebhooksPage(Page):
    template = "registry/webhooks.html"
    title = "Webhooks"

    def context(self) -> dict[str, Any]:
        only_owed = self.request.GET.get("show") == "undelivered"
        rows = WebhookDelivery.objects.select_related("event", "receiver").order_by("-pk")
        batch = EvaluationBatch.objects.filter(pk=OuterRef("event__batch_id"))
        rows = rows.annotate(has_batch=Exists(batch))
        if only_owed:
            rows = rows.filter(status__in=WebhookDelivery.OWED)
        return {"receivers": webhooks.receivers(), "page": self.paged(rows), "only_owed": only_owed}


class WebhookAction(ActionPage):
    rows: Any = WebhookReceiver.objects.all()

    def origin(self) -> str:
        return url("webhooks")

    def done(self, message: str) -> str:
        messages.success(self.request, message)
        return self.origin()


class SendTest(WebhookAction):
    def act(self) -> str:
        deliveries.send_test(receiver=self.row)
        return self.done(f"A worker will send {self.row} a test. Reload to see how it went.")


class SendAgain(WebhookAction):
    def act(self) -> str:
        owed = counted(deliveries.send_again(receiver=self.row), "event")
        return self.done(f"A worker will send {self.row} {owed} now. Reload to see how it went.")


class RemoveReceiver(WebhookAction):
    def act(self) -> str:
        if not self.request.user.is_superuser:
            raise PermissionDenied("Only a superuser can remove a receiver.")
        deliveries.remove_receiver(receiver=self.row)
        return self.done(f"{self.row} is removed, with its deliveries.")
