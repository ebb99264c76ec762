"""The first page."""

import threading
from typing import Any

from registry.admin.shared.pages import Fragment, Page
from registry.admin.shared.pairs import Pair
from registry.admin.shared.summaries import active_workflows, summarise
from registry.models import Workflow, WorkflowStatus
from registry.queries import review_queues

# The page fetches all its verdicts at once. Each loads two batches, so they take turns.
_comparing = threading.Lock()


class Overview(Page):
    template = "registry/overview.html"
    title = "Overview"
    section = "overview"

    def context(self) -> dict[str, Any]:
        page = self.paged(active_workflows(), 20)
        archived = Workflow.objects.filter(status=WorkflowStatus.ARCHIVED).count()
        return {"page": page, "summaries": summarise(page), "archived": archived}


class VerdictFragment(Fragment):
    """A workflow's verdict, fetched after the page because it reads every run of two batches."""

    template = "registry/workflow/verdict.html"

    def context(self) -> dict[str, Any]:
        pair = Pair.from_request(self.request)
        with _comparing:
            comparison = pair.compare()
            regressions = len(review_queues.regressions(pair.candidate, comparison))
        return {"pair": pair, "comparison": comparison, "regressions": regressions}
