"""Named baselines: a batch's results, frozen by an approver."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Max

from evaluation.comparison.results import NOTHING_CHECKED, baseline_fault, totals_fields
from evaluation.reports.report import NAME, NAME_RULE
from registry.errors import InvalidState
from registry.models import Baseline, EvaluationBatch, Result
from registry.queries.comparisons import gated_results
from registry.services.batch_status import lock_batch
from registry.services.validation import validate


@transaction.atomic
def approve_baseline(
    *, batch: EvaluationBatch, name: str, author: User | None, note: str | None = None
) -> Baseline:
    """Earlier approvals under the name stay as its history."""
    batch = lock_batch(batch.pk)
    baseline = Baseline(
        workflow_id=batch.workflow_id, batch=batch, name=name, note=note, approved_by=author
    )
    validate(baseline, {} if NAME.fullmatch(name) else {"name": [NAME_RULE]})
    results = gated_results(batch)
    if fault := baseline_fault(results):
        advice = "Rescore it first." if results.mixture and results.finished else "Retry it first."
        advice = "Run a new batch." if len(results.model_versions) > 1 else advice
        raise InvalidState(f"Batch {batch.pk} {fault}, so it cannot be a baseline. {advice}")
    if results.checks_nothing:
        raise InvalidState(f"Batch {batch.pk} cannot be a baseline. {NOTHING_CHECKED}")
    baseline.totals = totals_fields(results.totals)
    its_results = Result.objects.filter(run__batch=batch)
    baseline.last_result_id = its_results.aggregate(last=Max("pk"))["last"]
    baseline.save()
    return baseline
