"""The runs that await a reviewer, and those that have been reviewed."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from django.db.models import F, Q, QuerySet

from evaluation.checks import Judge
from evaluation.comparison.cases import CaseComparison
from evaluation.experiments.settings import judge_version
from registry.models import (
    MANUAL,
    EvaluationBatch,
    EvaluationRun,
    ResultSource,
    RunStatus,
    Workflow,
)
from registry.queries.batch_figures import Lineage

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


def failures(workflow_ids: Collection[int]) -> QuerySet[EvaluationRun]:
    """Unreviewed failures among single runs and in each workflow's latest experiment."""
    runs = _single_or_in(_latest_batches(workflow_ids), workflow_ids)
    return runs.filter(UNREVIEWED, status=RunStatus.FAILED)


def outdated(workflow_ids: Collection[int]) -> QuerySet[EvaluationRun]:
    """The runs whose case changed after their review, among single runs and the latest batches."""
    # Adding 0 leaves the database only the small index of outdated reviews to choose.
    runs = EvaluationRun.objects.alias(owner=F("workflow") + 0, within=F("batch") + 0)
    current = Q(within=None) | Q(within__in=_latest_batches(workflow_ids))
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


def reviewed(batch: EvaluationBatch) -> set[int]:
    """The runs that show a review in place of the checks' result."""
    # Without the statuses, SQLite picks another index and reads every run of the batch.
    runs = batch.runs.filter(REVIEWED, status__in=(RunStatus.PASSED, RunStatus.FAILED))
    return set(runs.values_list("pk", flat=True))


def failed_by_reviewers(batch_ids: Collection[int]) -> QuerySet[EvaluationRun]:
    """Runs that the checks passed, so that no comparison with a baseline sees their failure."""
    runs = EvaluationRun.objects.filter(REVIEWED, batch__in=batch_ids, status=RunStatus.FAILED)
    return runs.filter(checks_result__status=RunStatus.PASSED)


def of_batch(batch: EvaluationBatch, kind: str) -> QuerySet[EvaluationRun]:
    if kind == "failures":
        return batch.runs.filter(UNREVIEWED, status=RunStatus.FAILED)
    if kind == "outdated":
        return batch.runs.filter(outdated_review__isnull=False)
    waiting = batch.runs.filter(status=RunStatus.PENDING, provider=MANUAL)
    return waiting if batch.is_open else waiting.none()


class Assessed(NamedTuple):
    run_id: int
    judge: tuple[str, str]
    """The versions of the judge's settings and weights, which tell one judge from another."""
    settings: dict[str, Any]
    judge_passed: bool
    reviewer_passed: bool


def judged_and_reviewed(workflow: Workflow) -> Iterator[Assessed]:
    """Yields each answer once for each judge, with its latest review, even if it was rescored."""
    reviewed = EvaluationRun.objects.filter(
        workflow=workflow,
        revision__needs_judge=True,
        result__source=ResultSource.REVIEWER,
        result__answer=F("checks_result__answer"),
        checks_result__status__in=(RunStatus.PASSED, RunStatus.FAILED),
    )
    columns = ("pk", "answer", "judge", "status", "checks_result__check_results")
    rows, seen = reviewed.order_by("-result").values_list(*columns), set()
    for run_id, answer_id, settings, status, checks in rows.iterator():
        judged = [check for check in checks if check["type"] == Judge.type]
        weights = max((check.get("judgeModelVersion") or "" for check in judged), default="")
        judge = judge_version(settings), weights
        if (answer_id, judge) in seen:
            continue
        seen.add((answer_id, judge))
        # Where another check failed, the reviewer's result may be about that one.
        if judged and all(check["passed"] for check in checks if check["type"] != Judge.type):
            passed = all(check["passed"] for check in judged)
            yield Assessed(run_id, judge, settings, passed, status == RunStatus.PASSED)


def _latest_batches(workflow_ids: Collection[int]) -> list[int]:
    return [ids[-1] for ids in Lineage(workflow_ids).finished().values()]


def _single_or_in(batch_ids: list[int], workflow_ids: Collection[int]) -> QuerySet[EvaluationRun]:
    # Adding 0 makes the database use the index on batch, not the far larger one on workflow.
    runs = EvaluationRun.objects.alias(owner=F("workflow") + 0).filter(owner__in=workflow_ids)
    return runs.filter(Q(batch=None) | Q(batch__in=batch_ids))
