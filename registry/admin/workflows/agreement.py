"""How often a workflow's judges and its reviewers agree, and the runs on which they do not."""

from collections import defaultdict
from typing import Any

from evaluation.comparison.statistics.agreement import agreement
from registry.admin.shared.pages import Page
from registry.models import EvaluationRun, Workflow
from registry.queries.agreement import judged_and_reviewed


class AgreementPage(Page):
    template = "registry/agreement.html"
    title = "Judge and reviewers"
    section = "overview"
    rows = Workflow.objects.all()

    def context(self) -> dict[str, Any]:
        by_judge, disputed = defaultdict(list), []
        for run_id, judge, judged, reviewed in judged_and_reviewed(self.row):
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
