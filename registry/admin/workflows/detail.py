"""A workflow's page."""

from typing import Any

from evaluation.casefiles import FORMATS
from registry.admin.shared.pages import Page
from registry.admin.shared.summaries import summarise
from registry.models import Workflow

# Rows in each of the page's lists.
SHOWN = 10


class WorkflowPage(Page):
    template = "registry/workflow/page.html"
    section = "overview"
    rows = Workflow.objects.all()

    def context(self) -> dict[str, Any]:
        workflow = self.row
        batches = workflow.evaluationbatch_set.select_related("prompt_version")
        (summary,) = summarise([workflow])
        return {
            "title": workflow.name,
            "summary": summary,
            "batches": batches.order_by("-pk")[:SHOWN],
            "prompts": workflow.prompt_versions.order_by("-pk")[:SHOWN],
            "approvals": [
                approval
                for age, approval in enumerate(summary.approvals)
                if age < SHOWN or approval in summary.baselines
            ],
            "judged": workflow.cases.filter(revision__needs_judge=True).exists(),
            "formats": list(FORMATS),
        }
