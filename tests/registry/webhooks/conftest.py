import pytest

from providers import Environment
from registry.models import WebhookEvent
from registry.services.webhooks import deliveries
from registry.services.webhooks.receivers import read_receivers
from tests.factories import WorkflowFactory
from tests.registry.admin.conftest import login, root  # noqa: F401
from tests.registry.api.conftest import api, flow  # noqa: F401
from tests.webhook_server import WebhookServer


class Team:
    """A known receiver, and a worker's sweep by hand."""

    def __init__(self, server):
        self.server = server
        (self.receiver,) = read_receivers(Environment(server.variables, {}))
        deliveries.register([self.receiver])

    def sweep(self):
        deliveries.address_events()
        deliveries.deliver(self.receiver)
        return self.server.taken

    def heard(self):
        return [message["batchId"] for message in self.sweep()]


@pytest.fixture
def team(db):
    with WebhookServer() as server:
        yield Team(server)


@pytest.fixture
def write(db):
    workflow = WorkflowFactory()

    def event(batch, branch=""):
        message = {"batchId": batch, "page": "/admin/", "text": "Regressed."}
        return WebhookEvent.objects.create(
            workflow=workflow, branch=branch, batch_id=batch, verdict="REGRESSED", message=message
        )

    return event
