"""A summary of each workflow, in the same number of queries for any number of workflows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.db.models import Count, F, QuerySet, Window
from django.db.models.functions import RowNumber

from registry.admin.shared.pairs import Pair
from registry.admin.shared.plots import plot
from registry.models import (
    Baseline,
    EvaluationBatch,
    EvaluationCase,
    PromptVersion,
    Workflow,
    WorkflowStatus,
)
from registry.queries import review_queues
from registry.queries.baselines import current_baselines
from registry.queries.lineage import Lineage

BATCHES_PLOTTED = 30


@dataclass
class Summary:
    workflow: Workflow
    latest: EvaluationBatch | None
    experiments: list[EvaluationBatch]
    """The last few that finished, oldest first."""
    baselines: list[Baseline]
    cases: int
    prompts: int
    pending: int
    failures: int

    @cached_property
    def plot(self) -> dict[str, Any] | None:
        return plot((batch, batch.average_score) for batch in self.experiments)

    @cached_property
    def pairs(self) -> list[Pair]:
        """The latest experiment against each baseline, or else against the one before."""
        if not self.experiments:
            return []
        *earlier, latest = self.experiments
        return [Pair.of(each, latest) for each in self.baselines or earlier[-1:]]


def active_workflows() -> QuerySet[Workflow]:
    return Workflow.objects.filter(status=WorkflowStatus.ACTIVE).order_by("name_key")


def summarise(workflows: Iterable[Workflow]) -> list[Summary]:
    ids = [workflow.pk for workflow in workflows]
    batches = EvaluationBatch.objects.filter(workflow__in=ids)
    latest = _by_workflow(_newest(batches, 1))
    recent = _newest(batches.filter(status__in=EvaluationBatch.COMPLETE), BATCHES_PLOTTED)
    finished = {batch.pk: batch for batch in recent}
    experiments = _by_workflow(finished[pk] for pk in Lineage(ids).experiments(finished))
    approvals = current_baselines(Baseline.objects.filter(workflow__in=ids))
    baselines = _by_workflow(approvals.select_related("batch").order_by("-pk"))
    cases = _counts(EvaluationCase.objects.filter(workflow__in=ids, enabled=True))
    prompts = _counts(PromptVersion.objects.filter(workflow__in=ids))
    pending, failures = _counts(review_queues.pending(ids)), _counts(review_queues.failures(ids))
    return [
        Summary(
            workflow=workflow,
            latest=next(iter(latest[workflow.pk]), None),
            experiments=experiments[workflow.pk],
            baselines=baselines[workflow.pk],
            cases=cases.get(workflow.pk, 0),
            prompts=prompts.get(workflow.pk, 0),
            pending=pending.get(workflow.pk, 0),
            failures=failures.get(workflow.pk, 0),
        )
        for workflow in workflows
    ]


def _newest(batches: QuerySet[EvaluationBatch], count: int) -> QuerySet[EvaluationBatch]:
    age = Window(RowNumber(), partition_by=F("workflow"), order_by="-pk")
    newest = batches.annotate(age=age).filter(age__lte=count).values("pk")
    rows = EvaluationBatch.objects.filter(pk__in=newest).select_related("prompt_version")
    return rows.defer("prompt_version__prompt_text").order_by("pk")


def _by_workflow(rows: Iterable[Any]) -> dict[int, list[Any]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.workflow_id].append(row)
    return grouped


def _counts(rows: QuerySet[Any]) -> dict[int, int]:
    # Adding 0 stops the database from using the index on workflow, which reads all its rows.
    owners = rows.values_list(F("workflow") + 0)
    return dict(owners.annotate(Count("pk")))
