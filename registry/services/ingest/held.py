"""Storing the answers that a worker or a server had to leave in the inbox."""

import logging
from pathlib import Path

from django.db import transaction

from registry.inbox.events import Event, read_events
from registry.models import EvaluationBatch, EvaluationRun
from registry.services.ingest.replay import Replay
from registry.services.queue.leases import Lease

log = logging.getLogger(__name__)


@transaction.atomic
def ingest_held(path: Path, header: Event) -> bool:
    """Writes them under their holder's lease, and then gives that up so the work can go on."""
    kind = "batch" if "batch" in header else "run"
    rows = (EvaluationBatch if kind == "batch" else EvaluationRun).objects.all()
    lease = Lease(header[kind], header["lease"], rows.filter(pk=header[kind]))
    if lease.renew():
        owner = lease.row.get()
        owner.detected_model_version = header["modelVersion"]
        Replay(owner, [event for event, _ in read_events(path)], int).store(owner)
        lease.release()
        log.info("%s=%s got the answers that waited for the database", kind, lease.pk)
    else:
        log.info("%s=%s already has its waiting answers, or was taken over", kind, lease.pk)
    return True
