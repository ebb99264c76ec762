"""Storing a batch's verdict, once.

A batch's end only makes its verdict due. Whoever needs it first works it out with no lock held,
and stores it if it is still due. So a process that dies on the way loses nothing.
"""

import logging
import threading
import time
from datetime import timedelta

import msgspec
from django.conf import settings
from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from evaluation.comparison.batch_verdict import not_worked_out
from registry.models import BatchFigure, BatchReading, ComparisonPart, EvaluationBatch, VerdictState
from registry.queries.trend_figures import TrendFigures
from registry.queries.verdicts import Worked, work_out
from registry.queries.workers import count_workers
from registry.services.batch_status import lock_batch
from registry.services.database import UNAVAILABLE, limit_locks, stopping, with_retries
from registry.services.webhooks.events import announce

log = logging.getLogger(__name__)

MOST_TRIES = 10
LARGE = 10_000
"""A batch of more trials than this takes seconds to compare."""
# A comparison holds both its sides in memory, so a process makes one at a time.
_working = threading.Lock()


def awaiting(rows: QuerySet[EvaluationBatch], *states: VerdictState) -> QuerySet[EvaluationBatch]:
    return rows.filter(verdict_state__in=states).exclude(status__in=EvaluationBatch.OPEN)


def ensure_verdict(batch: EvaluationBatch) -> EvaluationBatch:
    """Gives an ended batch its verdict, in place. Call it outside any transaction."""
    while is_left_to_worker(batch) and not stopping.is_set():
        time.sleep(0.25)
        batch.refresh_from_db()
    return _give_verdict(batch)


def is_left_to_worker(batch: EvaluationBatch) -> bool:
    """A large comparison would slow all of a server's pages, so a live worker is waited for."""
    is_next = batch.verdict_state == VerdictState.DUE or batch.verdict_tried_at
    if not (batch.awaits_verdict and is_next and batch.total_runs > LARGE):
        return False
    return bool((found := count_workers()) and found.alive)


def _give_verdict(batch: EvaluationBatch) -> EvaluationBatch:
    while batch.awaits_verdict:
        with _working:
            batch.refresh_from_db()
            if batch.awaits_verdict:
                _store(batch, _worked_out(batch))
        batch.refresh_from_db()
    return batch


def store_due_verdicts() -> None:
    """The worker's duty. New batches go first, in the order they ended, and then the newest old."""
    while not stopping.is_set() and (batch := _take_next()):
        if batch.verdict_tries > MOST_TRIES:
            _store(batch, Worked(not_worked_out(f"{MOST_TRIES} workers in a row died on it.")))
        else:
            _give_verdict(batch)


def _take_next() -> EvaluationBatch | None:
    """Other workers leave it alone for as long as a lease. Two at once would only waste time."""
    lapse = Now() - timedelta(seconds=settings.EVALREG_LEASE_SECONDS)
    free = EvaluationBatch.objects.filter(Q(verdict_tried_at=None) | Q(verdict_tried_at__lt=lapse))
    for state, order in ((VerdictState.DUE, "ended_at"), (VerdictState.OLD, "-pk")):
        waiting = awaiting(free, state)
        while pk := waiting.order_by(order, "pk").values_list("pk", flat=True).first():
            taken = {"verdict_tried_at": Now(), "verdict_tries": F("verdict_tries") + 1}
            if waiting.filter(pk=pk).update(**taken):
                return EvaluationBatch.objects.get(pk=pk)
    return None


def _worked_out(batch: EvaluationBatch) -> Worked:
    try:
        return work_out(batch)
    except UNAVAILABLE:
        raise
    except Exception as error:
        log.exception("batch=%s has no verdict, because working it out broke", batch.pk)
        reason = f"It broke inside evalreg ({type(error).__name__}). See its log."
        return Worked(not_worked_out(reason))


def _store(seen: EvaluationBatch, worked: Worked) -> None:
    """The one transaction that stores a verdict. It does nothing if the batch has moved on."""

    @transaction.atomic
    def store() -> None:
        limit_locks()
        batch = lock_batch(seen.pk)
        basis = ("ended_at", "gated_writes", "snapshot_id")
        if not batch.awaits_verdict or any(getattr(batch, n) != getattr(seen, n) for n in basis):
            return
        ComparisonPart.objects.filter(comparison__batch=batch).delete()
        batch.comparisons.all().delete()
        for comparison, parts in worked.comparisons:
            comparison.pk = None  # A transaction that is repeated has given it one.
            comparison.save()
            ComparisonPart.objects.bulk_create(
                ComparisonPart(comparison=comparison, number=part.number, packed=part.packed)
                for part in parts
            )
        _store_figures(batch, worked.trend)
        ruling = worked.ruling
        batch.verdict, batch.worse_cases = ruling.verdict, worked.worse_cases
        batch.verdict_headline, batch.verdict_reasons = ruling.headline, list(ruling.reasons)
        batch.verdict_gates = msgspec.to_builtins(worked.gates)
        ended_before_upgrade = batch.verdict_state == VerdictState.OLD
        batch.verdict_state = VerdictState.STORED
        batch.verdict_tries, batch.verdict_tried_at = 0, None
        batch.save(update_fields=_STORED)
        if not ended_before_upgrade:
            announce(batch)
        log.info("batch=%s verdict %s", batch.pk, batch.verdict)

    with_retries(store)


def _store_figures(batch: EvaluationBatch, trend: TrendFigures | None) -> None:
    BatchReading.objects.filter(batch=batch).delete()
    batch.figures.all().delete()
    if trend:
        BatchReading.objects.create(batch=batch, **trend.reading)
        rows = (BatchFigure(batch=batch, **figure._asdict()) for figure in trend.figures)
        BatchFigure.objects.bulk_create(rows)


_STORED = (
    *("verdict", "verdict_headline", "verdict_reasons", "verdict_gates", "worse_cases"),
    *("verdict_state", "verdict_tries", "verdict_tried_at"),
)
