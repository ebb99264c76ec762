"""The answers that both a judge and a reviewer assessed."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import F

from evaluation.checks import Judge
from evaluation.experiments.judge_settings import judge_version
from registry.models import EvaluationRun, ResultSource, RunStatus, Workflow


class Assessed(NamedTuple):
    run_id: int
    judge: tuple[str, str]
    """The versions of its settings and of its weights, which tell one judge from another."""
    settings: dict[str, Any]
    judge_passed: bool
    reviewer_passed: bool


def judged_and_reviewed(workflow: Workflow) -> Iterator[Assessed]:
    """Each answer once for each judge, with its latest review, however often it was rescored."""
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
