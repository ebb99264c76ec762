"""The runs that both a judge and a reviewer assessed."""

from collections.abc import Iterator

from django.db.models import F

from evaluation.checks import Judge
from registry.models import EvaluationRun, ResultSource, RunStatus, Workflow


def judged_and_reviewed(workflow: Workflow) -> Iterator[tuple[int, str, bool, bool]]:
    """Each run's id and judge, and whether the judge and the reviewer passed the same output."""
    reviewed = EvaluationRun.objects.filter(
        workflow=workflow,
        revision__needs_judge=True,
        result__source=ResultSource.REVIEWER,
        result__answer=F("checks_result__answer"),
        checks_result__status__in=(RunStatus.PASSED, RunStatus.FAILED),
    )
    columns = ("pk", "judge", "status", "checks_result__check_results")
    for run_id, judge, status, checks in reviewed.order_by("-pk").values_list(*columns).iterator():
        judged = [check["passed"] for check in checks if check["type"] == Judge.type]
        # Where another check failed, the reviewer's result may be about that one.
        if judged and all(check["passed"] for check in checks if check["type"] != Judge.type):
            yield run_id, judge["modelName"], all(judged), status == RunStatus.PASSED
