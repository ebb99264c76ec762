"""The page that lists the review queues."""

from typing import Any

from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect

from registry.admin.review.queues import Queue
from registry.admin.shared.pages import Page
from registry.admin.shared.summaries import active_workflows, summarise


class QueuePage(Page):
    """Lists the queues, or opens the first run of the one that is named."""

    template = "registry/queues.html"
    title = "Review"
    section = "review"

    def get(self, request: HttpRequest, **_: Any) -> HttpResponseBase:
        queue = Queue.from_request(request)
        if queue and (first := queue.after(0)):
            return HttpResponseRedirect(first)
        return self.show(emptied=queue)

    def context(self) -> dict[str, Any]:
        page = self.paged(active_workflows())
        return {"page": page, "summaries": summarise(page)}
