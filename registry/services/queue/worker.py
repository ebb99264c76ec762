"""What a worker process does, with or without a message from the broker."""

import logging
import os
import socket
import threading
from collections.abc import Callable
from datetime import timedelta

from django.db import connection
from django.db.models import Q
from django.db.models.functions import Now

from evaluation.engine.engine import GRACE_SECONDS
from registry.models import BatchStatus, EvaluationBatch, EvaluationRun, Runner, Worker
from registry.services.database import MOST_WAIT_WHILE_STOPPING_SECONDS, short_waits, stopping
from registry.services.ingest.inbox import ingest_held_answers, ingest_inbox
from registry.services.ingest.suites import COMMAND_DIED
from registry.services.queue.leases import Lease, free_ids
from registry.services.queue.runner import close_batch, run_batch, take_batch
from registry.services.runs import free_abandoned_runs

log = logging.getLogger(__name__)

SWEEP_SECONDS = 2

_busy = threading.Lock()


def run_queued_batches() -> None:
    """Runs the worker's batches oldest first, unless this process is at it already."""
    if not _busy.acquire(blocking=False):
        return
    try:
        while not stopping.is_set() and (lease := _take_oldest()):
            run_batch(lease, stopping)
    finally:
        _busy.release()


def _take_oldest() -> Lease | None:
    ours = EvaluationBatch.objects.filter(runner=Runner.WORKER, status__in=EvaluationBatch.OPEN)
    for batch_id in free_ids(ours):
        if lease := take_batch(ours, batch_id):
            return lease
    return None


def tidy() -> None:
    """Ends what nobody will come back to: dead commands, cancellations and executions."""
    orphans = EvaluationBatch.objects.filter(
        Q(status=BatchStatus.CANCEL_REQUESTED) | Q(runner=Runner.COMMAND),
        status__in=EvaluationBatch.OPEN,
    )
    for batch_id in free_ids(orphans):
        if lease := take_batch(orphans, batch_id):
            close_batch(lease, reason=COMMAND_DIED)
    free_abandoned_runs(EvaluationRun.objects.all())


def beat() -> None:
    name = f"{socket.gethostname()}:{os.getpid()}"
    state = {"seen_at": Now(), "stopped": stopping.is_set()}
    if not Worker.objects.filter(name=name).update(**state):
        Worker.objects.filter(seen_at__lt=Now() - timedelta(days=1)).delete()
        Worker.objects.create(name=name, **state)


def start_sweeping() -> None:
    """Each duty has its own thread, so that a long batch delays none of the others."""
    for duty in (beat, ingest_inbox, tidy, run_queued_batches):
        threading.Thread(target=_repeat, args=[duty], name=duty.__name__, daemon=True).start()


def finish() -> None:
    """Once `stopping` is set, waits for the batch in hand to be set aside."""
    if _busy.acquire(timeout=GRACE_SECONDS + 2 * MOST_WAIT_WHILE_STOPPING_SECONDS + 2):
        attempt(ingest_held_answers)
        attempt(beat)


def _repeat(duty: Callable[[], object]) -> None:
    while not stopping.is_set():
        attempt(duty)
        stopping.wait(SWEEP_SECONDS)


def attempt(duty: Callable[[], object]) -> None:
    try:
        with short_waits():
            duty()
    except Exception as error:
        log.warning("%s failed and will be tried again: %r", duty.__name__, error)
        connection.close()
