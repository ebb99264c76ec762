from datetime import timedelta

from django.db import OperationalError, connection
from django.utils import timezone

from registry.models import Worker
from registry.services.queue import worker
from tests.registry.api.support import Api, part

health = Api(base="/healthz")
PARTS = ("status", "database", "broker", "worker")


def test_a_worker_counts_for_as_long_as_it_beats(db):
    assert part(health.get(), *PARTS, "workerLastSeenAt") == ("DEGRADED", "UP", "UP", "DOWN", None)
    worker.beat()
    assert part(health.get(), *PARTS) == ("UP",) * 4
    Worker.objects.update(seen_at=timezone.now() - timedelta(minutes=1))
    silent = health.get()
    assert silent["worker"] == "DOWN"
    assert silent["workerLastSeenAt"].endswith("Z")


def test_a_database_that_fails_is_a_503(db):
    def fail(*_):
        raise OperationalError

    with connection.execute_wrapper(fail):
        assert part(health.expect(503, "GET", ""), "status", "database") == ("DOWN", "DOWN")
