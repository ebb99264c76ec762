"""The runs that await a reviewer, and those that have been reviewed."""

from collections.abc import Collection, Iterable

from django.db.models import F, Q, QuerySet

from evaluation.comparison.cases import CaseComparison
from registry.models import (
    MANUAL,
    EvaluationBatch,
    EvaluationRun,
    RunStatus,
)
from registry.queries.lineage import Lineage

UNREVIEWED = Q(result=F("checks_result"))
# Spelt as the condition of the index runs_reviewed, so that only such runs are read.
REVIEWED = Q(result__gt=F("checks_result"))


def pending(workflow_ids: Collection[int]) -> QuerySet[EvaluationRun]:
    """The MANUAL runs that await an output. A cancelled batch's are left out."""
    batches = EvaluationBatch.objects.filter(
        workflow__in=workflow_ids, provider=MANUAL, status__in=EvaluationBatch.OPEN
    )
    runs = _single_or_in(list(batches.values_list("pk", flat=True)), workflow_ids)
    return runs.filter(status=RunStatus.PENDING, provider=MANUAL)


def failures(
    workflow_ids: Collection[int], latest: list[int] | None = None
) -> QuerySet[EvaluationRun]:
    """Unreviewed failures among single runs and in each workflow's latest experiment."""
    runs = _single_or_in(_latest_batches(workflow_ids) if latest is None else latest, workflow_ids)
    return runs.filter(UNREVIEWED, status=RunStatus.FAILED)


def outdated(
    workflow_ids: Collection[int], latest: list[int] | None = None
) -> QuerySet[EvaluationRun]:
    """The runs whose case changed after their review, among single runs and the latest batches."""
    # Adding 0 leaves the database only the small index of outdated reviews to choose.
    runs = EvaluationRun.objects.alias(owner=F("workflow") + 0, within=F("batch") + 0)
    latest = _latest_batches(workflow_ids) if latest is None else latest
    current = Q(within=None) | Q(within__in=latest)
    return runs.filter(current, owner__in=workflow_ids, outdated_review__isnull=False)


def regressions(candidate: EvaluationBatch, cases: Iterable[CaseComparison]) -> dict[int, int]:
    """The unreviewed runs that show these cases at their worst, in order, each with its case."""
    worse = {case.case_id: case.candidate for case in cases}
    runs = candidate.runs.filter(UNREVIEWED).order_by("pk") if worse else candidate.runs.none()
    return {
        pk: case_id
        for pk, case_id, status in runs.values_list("pk", "evaluation_case", "status").iterator()
        if (case := worse.get(case_id))
        and (status == RunStatus.FAILED or (status == RunStatus.PASSED and pk == case.run_id))
    }


def reviewed(*batches: EvaluationBatch | int) -> set[int]:
    """The runs that show a review in place of the checks' result."""
    # Without the statuses, SQLite picks another index and reads every run of the batch.
    statuses = RunStatus.PASSED, RunStatus.FAILED
    runs = EvaluationRun.objects.filter(REVIEWED, batch__in=batches, status__in=statuses)
    return set(runs.values_list("pk", flat=True))


def failed_by_reviewers(batch_ids: Collection[int]) -> QuerySet[EvaluationRun]:
    """Runs that the checks passed, so that no comparison with a baseline sees their failure."""
    runs = EvaluationRun.objects.filter(REVIEWED, batch__in=batch_ids, status=RunStatus.FAILED)
    return runs.filter(checks_result__status=RunStatus.PASSED)


def passed_by_reviewers(batch: EvaluationBatch) -> QuerySet[EvaluationRun]:
    """Runs that the checks failed, so that a comparison with a baseline still sees a failure."""
    runs = EvaluationRun.objects.filter(REVIEWED, batch=batch, status=RunStatus.PASSED)
    return runs.filter(checks_result__status=RunStatus.FAILED)


def of_batch(batch: EvaluationBatch, kind: str) -> QuerySet[EvaluationRun]:
    if kind == "failures":
        return batch.runs.filter(UNREVIEWED, status=RunStatus.FAILED)
    if kind == "outdated":
        return batch.runs.filter(outdated_review__isnull=False)
    waiting = batch.runs.filter(status=RunStatus.PENDING, provider=MANUAL)
    return waiting if batch.is_open else waiting.none()


def _latest_batches(workflow_ids: Collection[int]) -> list[int]:
    return [ids[-1] for ids in Lineage(workflow_ids).finished().values()]


def _single_or_in(batch_ids: list[int], workflow_ids: Collection[int]) -> QuerySet[EvaluationRun]:
    # Adding 0 makes the database use the index on batch, not the far larger one on workflow.
    runs = EvaluationRun.objects.alias(owner=F("workflow") + 0).filter(owner__in=workflow_ids)
    return runs.filter(Q(batch=None) | Q(batch__in=batch_ids))
