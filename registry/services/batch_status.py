"""Locking and cancelling a batch, and deciding whether it goes on and how it ended."""

from collections.abc import Sequence

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from evaluation.comparison.differences import is_older
from evaluation.scoring.score import RULESET_VERSION
from registry.inbox.folder import Inbox
from registry.models import MANUAL, BatchStatus, EvaluationBatch
from registry.queries.batch_figures import measure_usage, model_versions
from registry.queries.batch_results import score_the_same
from registry.queries.engine_runs import captured
from registry.services.results import score_captured
from registry.services.validation import find

RULES_CHANGED = "evalreg's scoring changed after this batch was created."


def lock_batch(batch_id: int) -> EvaluationBatch:
    """A writer takes this lock before it writes a run, so the totals always match the rows."""
    return find(EvaluationBatch.objects.select_for_update(no_key=True), batch_id)


@transaction.atomic
def cancel_batch(*, batch: EvaluationBatch) -> EvaluationBatch:
    batch = lock_batch(batch.pk)
    if batch.status not in (BatchStatus.QUEUED, BatchStatus.RUNNING):
        return batch
    idle = batch.status == BatchStatus.QUEUED or (
        batch.provider == MANUAL and not batch.lease_token
    )
    batch.status, batch.cancel_requested_at = BatchStatus.CANCEL_REQUESTED, timezone.now()
    batch.save()
    if journal := batch.journal:
        inbox = Inbox(settings.EVALREG_INBOX)
        transaction.on_commit(lambda: inbox.request_cancel(journal), robust=True)
    if idle:
        score_captured(batch.runs.all())
        return end(lock_batch(batch.pk), BatchStatus.CANCELLED)
    return batch


def settle(batch_id: int) -> EvaluationBatch:
    """Makes the status follow the totals, unless the batch is cancelled, broken or held."""
    batch = lock_batch(batch_id)
    idle = batch.status in (BatchStatus.QUEUED, BatchStatus.RUNNING) and not batch.lease_token
    scored = batch.completed_runs == batch.total_runs and not batch.stopping_rule
    if batch.is_complete or (idle and scored and not captured(batch.runs.all()).exists()):
        return complete(batch)
    return batch


def close(batch: EvaluationBatch, *, reason: str) -> EvaluationBatch:
    """Ends a locked batch that will get no more answers. `reason` says why any are missing.

    The totals cannot show that a stopping rule wants more, so under one, no reason must be given.
    """
    if batch.status == BatchStatus.CANCEL_REQUESTED:
        return end(batch, BatchStatus.CANCELLED)
    if batch.completed_runs == batch.total_runs and not (batch.stopping_rule and reason):
        return complete(batch)
    return end(batch, BatchStatus.ERROR, [reason])


def complete(batch: EvaluationBatch) -> EvaluationBatch:
    reasons = [
        f"{count} of {batch.total_runs} runs {fate}."
        for count, fate in ((batch.failed_runs, "failed"), (batch.errored_runs, "errored"))
        if count
    ]
    status = BatchStatus.COMPLETED_WITH_FAILURES if reasons else BatchStatus.COMPLETED
    batch.started_at = batch.started_at or timezone.now()
    return end(batch, status, reasons)


def end(
    batch: EvaluationBatch, status: BatchStatus, reasons: Sequence[str] = ()
) -> EvaluationBatch:
    """Gives a locked batch its final status."""
    batch.status, batch.failure_reasons = status, list(reasons)
    if not batch.completed_at:
        batch.completed_at, batch.usage = timezone.now(), measure_usage(batch).as_fields()
        batch.ended_at = batch.completed_at
        answered = batch.experiment.answered_by(model_versions(batch))
        batch.detected_model_version = answered.detected_model_version
    batch.lease_token = batch.lease_expires_at = None
    batch.save()
    return batch


def adopt_ruleset(batch: EvaluationBatch) -> bool:
    """Moves the batch to today's rules if its results stay the same. Says if it has them."""
    if is_older(batch.ruleset_version) and score_the_same(batch.runs.all()):
        EvaluationBatch.objects.filter(pk=batch.pk).update(ruleset_version=RULESET_VERSION)
        batch.ruleset_version = RULESET_VERSION
    return batch.ruleset_version == RULESET_VERSION
