"""The first page."""

from typing import Any

from registry.admin.shared.findings import findings_of, missed_regression
from registry.admin.shared.pages import Fragment, Page
from registry.admin.shared.pairs import Pair
from registry.admin.shared.summaries import active_workflows, summarise
from registry.models import Workflow, WorkflowStatus


class Overview(Page):
    template = "registry/overview.html"
    title = "Overview"
    section = "overview"

    def context(self) -> dict[str, Any]:
        page = self.paged(active_workflows(), 20)
        archived = Workflow.objects.filter(status=WorkflowStatus.ARCHIVED).count()
        return {"page": page, "summaries": summarise(page), "archived": archived}


class VerdictFragment(Fragment):
    """A workflow's verdict, fetched after the page because its first look compares two batches."""

    template = "registry/workflow/verdict.html"

    def context(self) -> dict[str, Any]:
        pair = Pair.from_request(self.request)
        found = findings_of(pair)
        to_review = len(set(found.to_review(pair.candidate).values()))
        earlier = missed_regression(pair, found)
        return {"pair": pair, "found": found, "to_review": to_review, "missed_regression": earlier}
