"""A batch's page, and the progress bar that it refreshes."""

from typing import Any

from evaluation.experiments.validation import AUTO_REPEATS
from registry.admin.batches.figures import MOST_RUNS_READ, failure_groups
from registry.admin.shared.diffs import settings_of
from registry.admin.shared.measures import measures
from registry.admin.shared.pace import pace
from registry.admin.shared.pages import Fragment, Page
from registry.admin.shared.pairs import BATCHES
from registry.models import MANUAL, EvaluationBatch, RunStatus
from registry.queries import health, review_queues
from registry.queries.batches import COUNTERS, checks_errored, existing_retry, measure_usage
from registry.queries.comparisons import latest_results

GROUPS_SHOWN = 12
FAILED_BY_REVIEWERS = "FAILED_BY_REVIEWERS"


class Progress(Fragment):
    template = "registry/batch/progress.html"
    rows = EvaluationBatch.objects.all()

    def context(self) -> dict[str, Any]:
        return {"batch": self.row, "pace": pace(self.row), "workers": health.workers()}


class BatchPage(Page):
    template = "registry/batch/page.html"
    section = "evaluationbatch"
    rows = BATCHES

    def context(self) -> dict[str, Any]:
        batch = self.row
        groups = failure_groups(batch)
        chosen = next((each for each in groups if each.key == self.request.GET.get("check")), None)
        status = self.request.GET.get("status", "")
        runs = batch.runs.select_related("revision", "result__author", "answer").order_by("pk")
        overruled = review_queues.failed_by_reviewers([batch.pk])
        if chosen:
            runs = runs.filter(pk__in=chosen.run_ids)
        elif status == FAILED_BY_REVIEWERS:
            runs = runs.filter(pk__in=overruled)
        elif status in RunStatus.values:
            runs = runs.filter(status=status)
        tabs = {
            RunStatus.FAILED: batch.failed_runs,
            FAILED_BY_REVIEWERS: overruled.count(),
            RunStatus.ERROR: batch.errored_runs,
            RunStatus.PASSED: batch.passed_runs,
            RunStatus.PENDING: batch.runs.filter(status=RunStatus.PENDING).count(),
        }
        if batch.stopping_rule:  # its totals leave out the later runs, and the list has them
            counted = {status: batch.runs.filter(status=status).count() for status in COUNTERS}
            tabs |= counted
        unsuccessful = batch.failed_runs + batch.errored_runs
        measurable = batch.is_open and batch.completed_runs <= MOST_RUNS_READ
        errored = batch.is_complete and checks_errored(batch)
        has_gaps = errored or not (batch.is_open or batch.is_complete)
        return {
            "batch": batch,
            "pace": pace(batch),
            "title": str(batch),
            "workflow": batch.workflow,
            "settings": settings_of(batch),
            "usage": measure_usage(batch) if measurable else batch.known_usage,
            "measures": _measures(batch) if measurable or not batch.is_open else {},
            "errored": errored,
            "has_gaps": has_gaps,
            "may_rescore": batch.is_complete and not batch.stopping_rule,
            "may_top_up": batch.is_complete and _is_short_of_runs(batch),
            "retry": has_gaps and existing_retry(batch),
            "groups": groups[:GROUPS_SHOWN],
            "more_groups": groups[GROUPS_SHOWN:200],
            "grouped": min(unsuccessful, MOST_RUNS_READ),
            "unsuccessful": unsuccessful,
            "chosen": chosen,
            "status": status,
            "tabs": tabs,
            "page": self.paged(runs.defer("answer__raw_output", "answer__rendered_prompt")),
            "to_review": review_queues.of_batch(batch, "failures").count(),
            "to_record": review_queues.of_batch(batch, "pending").count(),
            "approvals": batch.baselines.order_by("-pk")[:5],
            "children": batch.children.order_by("-pk")[:5],
        }


def _is_short_of_runs(batch: EvaluationBatch) -> bool:
    """To be approved, or to be the baseline of a batch with `repeats: auto`."""
    short = batch.repeats < AUTO_REPEATS and batch.provider != MANUAL
    return short and bool(batch.stopping_rule or batch.baselines.exists())


def _measures(batch: EvaluationBatch) -> dict[str, Any]:
    """They take every result to work out, so only a batch that has any pays for it."""
    if batch.thresholds or batch.cases.filter(revision__groups__isnull=False).exists():
        return measures(None, latest_results(batch))
    return {}
