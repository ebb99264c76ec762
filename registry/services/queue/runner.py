"""Runs one batch under a lease. The worker and `evalreg run` both come here."""

import logging

from django.db import transaction
from django.db.models import Case, F, QuerySet, Value, When
from django.db.models.functions import Coalesce
from django.utils import timezone

from evaluation.scoring.score import RULESET_VERSION
from registry.models import MANUAL, BatchStatus, EvaluationBatch, EvaluationRun, Runner
from registry.services.batch_status import complete, end, settle
from registry.services.database import with_retries
from registry.services.execution import Execution, Watcher
from registry.services.queue.leases import Lease, LeaseLost
from registry.services.results import captured, score_captured

log = logging.getLogger(__name__)

MOST_TAKEOVERS = 5


def take_batch(candidates: QuerySet[EvaluationBatch], batch_id: int) -> Lease | None:
    now = timezone.now()
    return Lease.take(
        candidates.filter(status__in=EvaluationBatch.OPEN),
        batch_id,
        status=Case(
            When(status=BatchStatus.QUEUED, then=Value(BatchStatus.RUNNING)), default="status"
        ),
        # A holder that steps aside clears its token; one that dies leaves it.
        takeovers=F("takeovers") + Case(When(lease_token=None, then=0), default=1),
        started_at=Coalesce("started_at", Value(now)),
        updated_at=now,
    )


def close_batch(lease: Lease, *, reason: str) -> None:
    """Scores what is stored and ends the batch. `reason` is used if it ends in ERROR."""
    score_captured(EvaluationRun.objects.filter(batch=lease.pk), lease)
    with transaction.atomic():
        lease.hold()
        batch = lease.row.get()
        if batch.status == BatchStatus.CANCEL_REQUESTED:
            end(batch, BatchStatus.CANCELLED)
        elif batch.completed_runs == batch.total_runs:
            complete(batch)
        else:
            end(batch, BatchStatus.ERROR, [reason])
    log.info("batch=%s ended %s", batch.pk, " ".join([batch.status, *batch.failure_reasons]))


def run_batch(lease: Lease, watcher: Watcher) -> None:
    """Works until the batch ends, or steps aside once the watcher says stop."""
    try:
        try:
            reason = _work(lease, watcher)
        except LeaseLost:
            raise
        except Exception as error:
            log.exception("batch=%s broke", lease.pk)
            reason = f"The batch broke inside evalreg ({type(error).__name__}). See its log."
        if reason is None:
            with_retries(lambda: _set_aside(lease))
        else:
            with_retries(lambda: close_batch(lease, reason=reason))
    except LeaseLost:
        log.warning("batch=%s was taken over; leaving it", lease.pk)


def _work(lease: Lease, watcher: Watcher) -> str | None:
    """Returns why any runs are missing, or None when the batch is left for someone else."""
    batch = with_retries(
        EvaluationBatch.objects.select_related("prompt_version").filter(pk=lease.pk).get
    )
    log.info("batch=%s started at %s of %s", batch.pk, batch.completed_runs, batch.total_runs)
    if batch.takeovers >= MOST_TAKEOVERS:
        return f"{batch.takeovers} workers in a row died on this batch with no progress."
    if batch.ruleset_version != RULESET_VERSION:
        return "evalreg's scoring changed after this batch was created. Retry the batch."
    execution = Execution(batch, lease, watcher)
    execution.work()
    awaits_people = batch.provider == MANUAL and not (execution.cancelled or execution.gave_up)
    if execution.set_aside or awaits_people:
        return None
    return execution.gave_up or "The batch stopped before every case had run."


@transaction.atomic
def _set_aside(lease: Lease) -> None:
    lease.hold()
    batch = lease.row.get()
    waiting = captured(batch.runs.all()).exists()
    if batch.provider == MANUAL and batch.status == BatchStatus.RUNNING and not waiting:
        lease.hold(runner=Runner.NOBODY)
    lease.release()
    log.info("batch=%s set aside as %s", batch.pk, settle(batch.pk).status)
