"""How often a workflow's judges and its reviewers agree, and the runs on which they do not."""

from collections import defaultdict
from typing import Any

from evaluation.common.values import as_text
from evaluation.comparison.statistics.agreement import Agreement, agreement
from registry.admin.shared.pages import Page
from registry.models import EvaluationRun, Workflow
from registry.queries.agreement import Assessed, judged_and_reviewed

_UNSET: tuple[Any, ...] = (None, "", {})


class AgreementPage(Page):
    template = "registry/agreement.html"
    title = "Judge and reviewers"
    section = "overview"
    rows = Workflow.objects.all()

    def context(self) -> dict[str, Any]:
        by_judge, disputed = defaultdict(list), []
        for each in judged_and_reviewed(self.row):
            by_judge[each.judge].append(each)
            if each.judge_passed != each.reviewer_passed:
                disputed.append(each.run_id)
        disputed.sort(reverse=True)
        page = self.paged(disputed)
        runs = EvaluationRun.objects.filter(pk__in=page.object_list).order_by("-pk")
        return {
            "workflow": self.row,
            "judges": sorted(map(_row, by_judge.values()), key=lambda row: row[:2]),
            "page": page,
            "runs": runs.select_related("revision", "checks_result", "result__author"),
        }


def _row(assessed: list[Assessed]) -> tuple[str, str, Agreement]:
    """A judge's model, what else sets it apart, and how well it agrees."""
    settings, weights = dict(assessed[0].settings), assessed[0].judge[1]
    model = settings.pop("modelName")
    settings |= {"pricing": None, "weights": weights[:19]}
    named = (f"{key} {as_text(value)}" for key, value in settings.items() if value not in _UNSET)
    pairs = [(each.judge_passed, each.reviewer_passed) for each in assessed]
    return model, ", ".join(named), agreement(pairs)
