"""How often a workflow's judges and its reviewers agree, and the runs on which they do not."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.db.models import F

from evaluation.checks import Judge
from evaluation.comparison.statistics.agreement import agreement
from registry.admin.pages import Page
from registry.models import EvaluationRun, ResultSource, RunStatus, Workflow


class AgreementPage(Page):
    template = "registry/agreement.html"
    title = "Judge and reviewers"
    section = "overview"
    rows = Workflow.objects.all()

    def context(self) -> dict[str, Any]:
        by_judge, disputed = defaultdict(list), []
        for run_id, judge, judged, reviewed in _verdicts(self.row):
            by_judge[judge].append((judged, reviewed))
            if judged != reviewed:
                disputed.append(run_id)
        page = self.paged(disputed)
        runs = EvaluationRun.objects.filter(pk__in=page.object_list).order_by("-pk")
        return {
            "workflow": self.row,
            "judges": [(judge, agreement(pairs)) for judge, pairs in sorted(by_judge.items())],
            "page": page,
            "runs": runs.select_related("revision", "checks_result", "result__author"),
        }


def _verdicts(workflow: Workflow) -> Iterator[tuple[int, str, bool, bool]]:
    """Runs whose one output both saw, with whether the judge and the reviewer passed it."""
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
        # Where another check failed, the reviewer's verdict may be about that one.
        if judged and all(check["passed"] for check in checks if check["type"] != Judge.type):
            yield run_id, judge["modelName"], all(judged), status == RunStatus.PASSED
