"""Which old batches can be removed, and which something still depends on."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Exists, OuterRef, QuerySet

from registry.models import Baseline, EvaluationBatch, Result, ResultSource


@dataclass(frozen=True)
class OldBatches:
    removable: list[EvaluationBatch]
    """Newest first, so that a retry or a rescore comes before the batch that it was made from."""
    kept: int


def old_batches(*, finished_before: datetime) -> OldBatches:
    old = EvaluationBatch.objects.filter(completed_at__lt=finished_before)
    old = old.exclude(status__in=EvaluationBatch.OPEN)
    candidates = without_baseline_or_review(old).select_related("workflow")
    removable = {batch.pk: batch for batch in candidates.order_by("-pk")}
    # A child is newer than its parent, so one pass from the newest keeps whole chains.
    children = EvaluationBatch.objects.exclude(parent=None).order_by("-pk")
    for child, parent in children.values_list("pk", "parent"):
        if child not in removable:
            removable.pop(parent, None)
    return OldBatches(list(removable.values()), kept=old.count() - len(removable))


def without_baseline_or_review(batches: QuerySet[EvaluationBatch]) -> QuerySet[EvaluationBatch]:
    """Approvals and reviews that were replaced count too, because they are shown as history."""
    approvals = Baseline.objects.filter(batch=OuterRef("pk"))
    reviews = Result.objects.filter(run__batch=OuterRef("pk"), source=ResultSource.REVIEWER)
    return batches.filter(~Exists(approvals), ~Exists(reviews))
