"""The first page."""

import threading
from typing import Any

from registry.admin.shared.pages import Fragment, Page
from registry.admin.shared.pairs import Pair
from registry.admin.shared.summaries import active_workflows, summarise
from registry.models import Workflow, WorkflowStatus
from registry.queries import review_queues

# A page asks for all its standings at once, and each holds two batches in memory.
_one_at_a_time = threading.Lock()


class Overview(Page):
    template = "registry/overview.html"
    title = "Overview"
    section = "overview"

    def context(self) -> dict[str, Any]:
        page = self.paged(active_workflows(), 20)
        archived = Workflow.objects.filter(status=WorkflowStatus.ARCHIVED).count()
        return {"page": page, "summaries": summarise(page), "archived": archived}


class Standing(Fragment):
    """One verdict. It reads every run of two batches, so the overview does not wait for it."""

    template = "registry/workflow/standing.html"

    def context(self) -> dict[str, Any]:
        pair = Pair.named_in(self.request)
        with _one_at_a_time:
            comparison = pair.compare()
            regressions = len(review_queues.regressions(pair.candidate, comparison))
        return {"pair": pair, "comparison": comparison, "regressions": regressions}
