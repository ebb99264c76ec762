"""The review queues. Each page finds its queue from its query parameters."""

from dataclasses import dataclass
from typing import Any

from django.core.cache import cache
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.utils.http import urlencode

from evaluation.common.digests import digest
from evaluation.common.phrases import counted
from registry.admin.shared.pages import Page, active_workflows, page_of, row_from_query, url
from registry.admin.shared.pairs import Pair
from registry.admin.shared.summaries import summarise
from registry.models import EvaluationBatch, EvaluationRun, Workflow
from registry.queries.review_queues import failures, of_batch, outdated, pending, reviewed

TITLES = {
    "pending": "Pending manual runs",
    "failures": "Failures",
    "regressions": "Regressions",
    "outdated": "Outdated reviews",
}
OF_WORKFLOWS = {"pending": pending, "failures": failures, "outdated": outdated}


@dataclass(frozen=True)
class Queue:
    title: str
    parameters: dict[str, Any]
    run_ids: list[int]
    origin: str
    """The page to return to when the queue is done."""
    pair: Pair | None = None

    @classmethod
    def from_request(cls, request: HttpRequest) -> "Queue | None":
        if not (kind := request.GET.get("queue")):
            return None
        if kind not in TITLES:
            raise Http404(f"The queues are {', '.join(TITLES)}.")
        title, named = TITLES[kind], {"queue": kind}
        if kind == "regressions":
            pair = Pair.from_request(request)
            ids = list(runs := regression_queue(pair))
            if (cases := len(set(runs.values()))) < len(runs):
                title = f"Runs of {counted(cases, 'worse case')}"
            return cls(title, named | pair.parameters, ids, pair.url, pair)
        if batch := row_from_query(request, "batchId", EvaluationBatch.objects.all()):
            ids = _ids(of_batch(batch, kind))
            return cls(title, named | {"batchId": batch.pk}, ids, page_of(batch))
        if workflow := row_from_query(request, "workflowId", Workflow.objects.all()):
            ids = _ids(OF_WORKFLOWS[kind]([workflow.pk]))
            return cls(title, named | {"workflowId": workflow.pk}, ids, url("review"))
        raise Http404("Name a batchId or a workflowId.")

    @property
    def query(self) -> str:
        return urlencode(self.parameters)

    def after(self, run_id: int) -> str | None:
        """The next run's page. After the last run, it returns to those that were skipped."""
        others = [pk for pk in self.run_ids if pk != run_id]
        return self._page(min(others, key=lambda pk: (pk < run_id, pk), default=None))

    def before(self, run_id: int) -> str | None:
        return self._page(max((pk for pk in self.run_ids if pk < run_id), default=None))

    def _page(self, run_id: int | None) -> str | None:
        return url("registry_evaluationrun_change", run_id, **self.parameters) if run_id else None


def regression_queue(pair: Pair) -> dict[int, int]:
    """The runs to review, each with its case.

    Between two batches every review moves the comparison. The queue only drops the reviewed runs
    until it is empty, or each save would wait for a new comparison.
    """
    last = None if pair.stored else cache.get(_key(pair))
    return (last and _unreviewed(last, pair)) or remember_queue(pair)


def remember_queue(pair: Pair) -> dict[int, int]:
    """The queue of the pair's comparison as it is now, which is cached unless it is stored."""
    if pair.stored:
        return _unreviewed(pair.stored.queue, pair)
    cache.set(_key(pair), pair.compared.queue, timeout=None)
    return pair.compared.queue


def _unreviewed(runs: dict[int, int], pair: Pair) -> dict[int, int]:
    done = reviewed(pair.candidate) if runs else None
    return {run: case for run, case in runs.items() if run not in done} if done else runs


def _key(pair: Pair) -> str:
    """A review changes a batch's `updated_at`, and its `gated_writes` only if no check ran."""
    against = pair.approval.created_at if pair.approval else pair.baseline.updated_at
    parts = [pair.query, pair.gate, pair.alpha, against]
    for batch in (pair.baseline, pair.candidate):
        state = batch.is_complete or batch.status
        parts += [batch.created_at, state, batch.ruleset_version, batch.gated_writes]
    return f"queue-{digest(list(map(str, parts)))}"


def _ids(runs: QuerySet[EvaluationRun]) -> list[int]:
    return sorted(runs.values_list("pk", flat=True))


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
