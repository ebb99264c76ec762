"""Named baselines: a batch's results, frozen by an approver."""

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Max, QuerySet

from evaluation.comparison import Comparison, compare_results
from evaluation.gate import DEFAULT_ALPHA, Gate
from evaluation.reports import NAME, NAME_RULE, baseline_fault, totals_fields
from evaluation.results import Results
from registry.models import Baseline, EvaluationBatch, Result, Workflow
from registry.services.batches import lock_batch
from registry.services.comparisons import gated_results
from registry.services.errors import InvalidState, NotFound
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
        raise InvalidState(f"Batch {batch.pk} {fault}, so it cannot be a baseline. Retry it first.")
    baseline.totals = totals_fields(results.totals)
    its_results = Result.objects.filter(run__batch=batch)
    baseline.last_result_id = its_results.aggregate(last=Max("pk"))["last"]
    baseline.save()
    return baseline


def current_baselines(approvals: QuerySet[Baseline]) -> QuerySet[Baseline]:
    latest = Baseline.objects.values("workflow", "name").annotate(last=Max("pk")).values("last")
    return approvals.filter(pk__in=latest)


def find_baseline(*, workflow: Workflow, name: str) -> Baseline:
    found = NAME.fullmatch(name) and workflow.baselines.filter(name=name).order_by("pk").last()
    if not found:
        raise NotFound(f"There is no baseline named {name!r} in this workflow.")
    return found


def frozen_results(baseline: Baseline) -> Results:
    return gated_results(baseline.batch, up_to=baseline.last_result_id)


def compare_with_baseline(
    *,
    baseline: Baseline,
    candidate: EvaluationBatch,
    gate: Gate = Gate.STRICT,
    alpha: float = DEFAULT_ALPHA,
) -> Comparison:
    """Both sides are the checks' verdicts, as when reports are compared."""
    return compare_results(
        frozen_results(baseline), gated_results(candidate), gate=gate, alpha=alpha
    )
