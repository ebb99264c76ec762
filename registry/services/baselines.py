"""Named baselines: a batch's results, frozen by an approver."""

from django.contrib.auth.models import User
from django.core.cache import cache
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from evaluation.comparison.gate import gate_faults
from evaluation.comparison.results import (
    NOTHING_CHECKED,
    REPORT_CALLS,
    Results,
    baseline_fault,
    totals_fields,
)
from evaluation.comparison.succession import name_worse
from evaluation.comparison.unguarded import name_unguarded
from evaluation.comparison.with_pairwise import name_losses
from evaluation.reports.report import NAME, NAME_RULE
from registry.errors import InvalidState
from registry.models import Baseline, EvaluationBatch, Result
from registry.queries.baselines import current_baselines, default_gate
from registry.queries.batch_results import baseline_results, gated_results
from registry.queries.comparisons import decide_against
from registry.services.batch_status import lock_batch
from registry.services.validation import validate


@transaction.atomic
def approve_baseline(
    *,
    batch: EvaluationBatch,
    name: str,
    author: User | None,
    note: str | None = None,
    gate: str | None = None,
    alpha: float | None = None,
) -> Baseline:
    """Earlier approvals under the name stay as its history."""
    batch = lock_batch(batch.pk)
    baseline = Baseline(
        workflow_id=batch.workflow_id, batch=batch, name=name, note=note, approved_by=author
    )
    faults = {} if NAME.fullmatch(name) else {"name": [NAME_RULE]}
    named = batch.workflow.baselines.filter(name=name)
    earlier = None if faults else current_baselines(named).first()
    usual_gate, usual_alpha = default_gate(batch, earlier)
    baseline.gate, baseline.alpha = str(gate or usual_gate), usual_alpha if alpha is None else alpha
    validate(baseline, faults | gate_faults(baseline.gate, baseline.alpha))
    results = gated_results(batch)
    if fault := baseline_fault(results):
        advice = _advice(batch, results)
        raise InvalidState(f"Batch {batch.pk} {fault}, so it cannot be a baseline. {advice}")
    if results.checks_nothing:
        raise InvalidState(f"Batch {batch.pk} cannot be a baseline. {NOTHING_CHECKED}")
    baseline.totals = totals_fields(results.totals)
    its_results = Result.objects.filter(run__batch=batch)
    baseline.last_result_id = its_results.aggregate(last=Max("pk"))["last"]
    baseline.save()
    return baseline


def approval_warnings(baseline: Baseline) -> list[str]:
    """Names the checks that guard nothing, and the cases that the approval made worse."""

    def find() -> list[str]:
        earlier = Baseline.objects.filter(workflow=baseline.workflow_id, name=baseline.name)
        replaced = earlier.filter(pk__lt=baseline.pk).order_by("pk").last()
        unguarded = name_unguarded(results := baseline_results(baseline))
        if not replaced:
            return unguarded
        worse = [*name_worse([baseline_results(replaced)], results), *unguarded]
        if baseline.batch.pairwise:
            return [*name_losses(decide_against(replaced, baseline.batch).compared), *worse]
        return worse

    # Both approvals are frozen, so the answer never changes.
    key = f"worse-{baseline.pk}-{baseline.created_at.timestamp()}"
    return cache.get_or_set(key, find, timeout=None) or []


def retire_baseline(*, baseline: Baseline, author: User | None) -> Baseline:
    """Stops holding batches to the baseline. Its approvals stay as history."""
    row = Baseline.objects.filter(pk=baseline.pk)
    if not current_baselines(row).update(
        retired_at=(now := timezone.now()), retired_by=author, updated_at=now
    ):
        raise InvalidState(f"This approval of {baseline.name} is already replaced or retired.")
    return row.get()


def _advice(batch: EvaluationBatch, results: Results) -> str:
    if batch.partial_of:
        return "Run every case."
    if results.hides_calls:
        return REPORT_CALLS
    if batch.stopping_rule:
        return "Top it up first."
    if len(results.model_versions) > 1:
        return "Run a new batch."
    return "Rescore it first." if results.mixture and results.finished else "Retry it first."
