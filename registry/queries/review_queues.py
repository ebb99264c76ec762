"""The runs that await a reviewer."""

from collections.abc import Collection

from django.db.models import F, Q, QuerySet

from evaluation.comparison.compare import Comparison
from registry.models import MANUAL, EvaluationBatch, EvaluationRun, RunStatus
from registry.queries.lineage import Lineage

UNREVIEWED = Q(result=F("checks_result"))


def pending(workflow_ids: Collection[int]) -> QuerySet[EvaluationRun]:
    """A cancelled batch's runs stay PENDING for ever, and are left out."""
    batches = EvaluationBatch.objects.filter(
        workflow__in=workflow_ids, provider=MANUAL, status__in=EvaluationBatch.OPEN
    )
    runs = _single_or_in(list(batches.values_list("pk", flat=True)), workflow_ids)
    return runs.filter(status=RunStatus.PENDING, provider=MANUAL)


def failures(workflow_ids: Collection[int]) -> QuerySet[EvaluationRun]:
    """Unreviewed failures among single runs and in each workflow's latest experiment."""
    finished = EvaluationBatch.objects.filter(
        workflow__in=workflow_ids, status__in=EvaluationBatch.COMPLETE
    )
    owners = dict(finished.values_list("pk", "workflow"))
    latest = {owners[pk]: pk for pk in Lineage(workflow_ids).experiments(owners)}
    runs = _single_or_in(list(latest.values()), workflow_ids)
    return runs.filter(UNREVIEWED, status=RunStatus.FAILED)


def regressions(candidate: EvaluationBatch, comparison: Comparison) -> list[int]:
    worse = {case.case_id: case.candidate for case in comparison.cases if case.answered_worse}
    runs = candidate.runs.filter(UNREVIEWED).order_by("pk")
    return [
        pk
        for pk, case_id, status in runs.values_list("pk", "evaluation_case", "status")
        if (case := worse.get(case_id))
        and (status == RunStatus.FAILED or (status == RunStatus.PASSED and pk == case.run_id))
    ]


def of_batch(batch: EvaluationBatch, kind: str) -> QuerySet[EvaluationRun]:
    if kind == "failures":
        return batch.runs.filter(UNREVIEWED, status=RunStatus.FAILED)
    waiting = batch.runs.filter(status=RunStatus.PENDING, provider=MANUAL)
    return waiting if batch.is_open else waiting.none()


def _single_or_in(batch_ids: list[int], workflow_ids: Collection[int]) -> QuerySet[EvaluationRun]:
    # Adding 0 makes the database use the index on batch, not the far larger one on workflow.
    runs = EvaluationRun.objects.alias(owner=F("workflow") + 0).filter(owner__in=workflow_ids)
    return runs.filter(Q(batch=None) | Q(batch__in=batch_ids))
