"""A summary of each workflow, in the same number of queries for any number of workflows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile
from typing import Any

from django.db.models import Count, F, QuerySet, prefetch_related_objects

from registry.admin.shared.figures import pace, plot
from registry.admin.shared.pairs import Pair
from registry.models import Baseline, EvaluationBatch, EvaluationCase, PromptVersion, Workflow
from registry.queries import review_queues
from registry.queries.batch_figures import Lineage

BATCHES_PLOTTED = 30


@dataclass
class Summary:
    workflow: Workflow
    latest: EvaluationBatch | None
    """The newest experiment's batch, whatever its status."""
    experiments: list[EvaluationBatch]
    """The last few experiments that finished, oldest first."""
    approvals: list[Baseline]
    """Every approval, newest first."""
    lineage: Lineage
    cases: int
    prompts: int
    pending: int
    failures: int
    """The number of cases that have an unreviewed failure."""
    failed_by_reviewers: int
    outdated_reviews: int

    @property
    def awaits_review(self) -> bool:
        return bool(self.pending or self.failures or self.outdated_reviews)

    @cached_property
    def plot(self) -> dict[str, Any] | None:
        """A batch with errors is left out, since an outage says nothing about the model."""
        return plot((b, None if b.errored_runs else b.telling_score) for b in self.experiments)

    @cached_property
    def pace(self) -> dict[str, Any]:
        return pace(self.latest) if self.latest else {}

    @cached_property
    def baselines(self) -> list[Baseline]:
        last = {approval.name: approval for approval in reversed(self.approvals)}
        return [each for each in self.approvals if last[each.name] is each and not each.retired_at]

    @cached_property
    def pairs(self) -> list[Pair]:
        """The latest experiment against its snapshot and each baseline, or else the one before."""
        if not self.experiments:
            return []
        *earlier, latest = self.experiments
        pairs = [Pair.of(each, self._left_open(each) or latest) for each in self.baselines]
        if latest.snapshot_id:
            return [Pair.of_push(latest), *pairs]
        return pairs or [Pair.of(each, latest) for each in earlier[-1:]]

    def _left_open(self, baseline: Baseline) -> EvaluationBatch | None:
        """If the latest experiment only ran the baseline again, finds the one tried before it.

        Approving the same prompt and settings again accepts nothing about another experiment.
        """
        origin, setup = self.lineage.origin, _setup(baseline.batch)
        if origin(baseline.batch_id) != origin(self.experiments[-1].pk):
            return None
        named = (each for each in self.approvals if each.name == baseline.name)
        *_, first = takewhile(lambda each: _setup(each.batch) == setup, named)
        since = [each for each in self.experiments if origin(each.pk) > origin(first.batch_id)]
        return next((each for each in reversed(since) if _setup(each) != setup), None)


def summarise(workflows: Iterable[Workflow]) -> list[Summary]:
    ids = [workflow.pk for workflow in workflows]
    lineage = Lineage(ids)
    owners = dict(EvaluationBatch.objects.filter(workflow__in=ids).values_list("pk", "workflow"))
    latest = {owners[pk]: pk for pk in lineage.standing_for(owners)}
    finished = {pk: each[-BATCHES_PLOTTED:] for pk, each in lineage.finished().items()}
    rows = EvaluationBatch.objects.select_related("prompt_version")
    batches = rows.defer("prompt_version__prompt_text").in_bulk(
        {*latest.values(), *chain(*finished.values())}
    )
    newest = [batches[each[-1]] for each in finished.values() if each[-1] in batches]
    prefetch_related_objects([each for each in newest if each.snapshot_id], "snapshot", "workflow")
    approvals = Baseline.objects.filter(workflow__in=ids).select_related("batch", "approved_by")
    approved = _by_workflow(approvals.order_by("-pk"))
    cases = _counts(EvaluationCase.objects.filter(workflow__in=ids, enabled=True))
    prompts = _counts(PromptVersion.objects.filter(workflow__in=ids))
    pending = _run_counts(review_queues.pending(ids))
    failures = _run_counts(review_queues.failures(ids), Count("evaluation_case", distinct=True))
    overruled = _run_counts(review_queues.failed_by_reviewers([each.pk for each in newest]))
    outdated = _run_counts(review_queues.outdated(ids))
    return [
        Summary(
            workflow=workflow,
            latest=batches.get(latest.get(workflow.pk)),
            experiments=[batches[pk] for pk in finished.get(workflow.pk, ()) if pk in batches],
            approvals=approved[workflow.pk],
            lineage=lineage,
            cases=cases.get(workflow.pk, 0),
            prompts=prompts.get(workflow.pk, 0),
            pending=pending.get(workflow.pk, 0),
            failures=failures.get(workflow.pk, 0),
            failed_by_reviewers=overruled.get(workflow.pk, 0),
            outdated_reviews=outdated.get(workflow.pk, 0),
        )
        for workflow in workflows
    ]


def _setup(batch: EvaluationBatch) -> tuple[Any, ...]:
    return batch.prompt_version_id, batch.run_settings | {"judge": None, "user_model": None}


def _by_workflow(rows: Iterable[Any]) -> dict[int, list[Any]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.workflow_id].append(row)
    return grouped


def _counts(rows: QuerySet[Any]) -> dict[int, int]:
    return dict(rows.values_list("workflow").annotate(rows=Count("*")))


def _run_counts(runs: QuerySet[Any], count: Count | None = None) -> dict[int, int]:
    # Adding 0 stops the database from using the index on workflow, which reads all its rows.
    owners = runs.values_list(F("workflow") + 0)
    return dict(owners.annotate(rows=count or Count("pk")))
