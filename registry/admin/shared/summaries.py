"""A summary of each workflow, in the same number of queries for any number of workflows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import chain, pairwise, takewhile
from typing import Any, NamedTuple

from django.db.models import Count, F, QuerySet, prefetch_related_objects
from django.utils import timezone

from evaluation.common.phrases import points
from evaluation.comparison.statistics import Statistics
from providers.run_config import timeout_seconds
from registry.admin.shared.pages import page_of
from registry.admin.shared.pairs import Pair
from registry.models import (
    Baseline,
    BatchStatus,
    EvaluationBatch,
    EvaluationCase,
    ExperimentRow,
    PromptVersion,
    Runner,
    RunStatus,
    Workflow,
    WorkflowStatus,
)
from registry.queries import review_queues
from registry.queries.batch_figures import Lineage

# Silence is named once it is this long, and this many times the usual wait for an answer.
QUIET_SECONDS, QUIET_WAITS = 5, 3


def pace(batch: EvaluationBatch) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    if batch.errored_runs and batch.is_open:
        errors = batch.runs.filter(status=RunStatus.ERROR).order_by("-pk")
        shown["last_error"] = errors.values_list("result__failure_reasons", flat=True).first()
    if batch.status != BatchStatus.RUNNING or batch.runner == Runner.NOBODY:
        return shown
    return shown | {"failing": batch.failing_calls} | _times(batch)


def _times(batch: EvaluationBatch) -> dict[str, Any]:
    """The time left is only estimated while answers keep coming."""
    if not (start := batch.started_at):
        return {}
    failing = batch.failing_calls and not batch.failing_calls["recovered"]
    newest = batch.runs.order_by("-pk").values_list("created_at", "status").first()
    last = max(start, batch.updated_at, newest[0] if newest else start)
    done = batch.completed_runs
    if batch.parent_id:  # answers kept from the parent took no time
        done = batch.runs.filter(completed_at__gte=start).count()
    each = (last - start).total_seconds() / done if done else 0
    quiet = (timezone.now() - last).total_seconds()
    if failing or (newest and newest[1] == RunStatus.ERROR):
        return {}
    if quiet > max(QUIET_SECONDS, QUIET_WAITS * each * batch.concurrency):
        return {"quiet_seconds": quiet, "timeout": timeout_seconds(batch.run_config)}
    return {"seconds_left": each * (batch.total_runs - batch.completed_runs) or None}


TOP, BOTTOM = 34, 124
LABEL_WIDTH = 16  # percent


@dataclass
class Point:
    x: float
    y: float
    score: Decimal
    version: str
    name: str
    url: str
    at: datetime
    starts_version: bool
    label_y: int | None = None


def plot(scored: Iterable[tuple[ExperimentRow, Decimal | None]]) -> dict[str, Any] | None:
    """Takes batches or runs, oldest first, each with its score."""
    rows = [(row, score) for row, score in scored if score is not None]
    if not rows:
        return None
    points: list[Point] = []
    free_from = {11: 0.0, 24: 0.0}  # two lines of labels, by their y
    for index, (row, score) in enumerate(rows):
        version = row.prompt_version.version
        point = Point(
            x=round(9 + 86 * (index + 0.5) / len(rows), 2),
            y=round(BOTTOM - (BOTTOM - TOP) * float(score) / 100, 1),
            score=score,
            version=version,
            name=str(row),
            url=page_of(row),
            at=row.created_at,
            starts_version=not points or points[-1].version != version,
        )
        if point.starts_version:
            point.label_y = next((y for y, x in free_from.items() if x <= point.x), None)
            if point.label_y:
                free_from[point.label_y] = point.x + LABEL_WIDTH
        points.append(point)
    return {
        "points": points,
        "segments": list(pairwise(points)),
        "grid": [(100, TOP), (50, (TOP + BOTTOM) // 2), (0, BOTTOM)],
        "bottom": BOTTOM,
    }


class Mark(NamedTuple):
    x: float
    """A percentage of the plot's width."""
    label: str


def interval_plot(statistics: Statistics) -> dict[str, Mark] | None:
    """The mean difference and its interval, with zero in the middle and room for labels."""
    if statistics.interval is None or statistics.mean_difference is None:
        return None
    values = {"mean": statistics.mean_difference, **statistics.interval._asdict()}
    reach = max(map(abs, values.values())) or 1
    return {name: Mark(round(50 + 36 * v / reach, 2), points(v)) for name, v in values.items()}


BATCHES_PLOTTED = 30


@dataclass
class Summary:
    workflow: Workflow
    latest: EvaluationBatch | None
    """Of the newest experiment, whatever its status."""
    experiments: list[EvaluationBatch]
    """The last few that finished, oldest first."""
    approvals: list[Baseline]
    """All of them, newest first."""
    lineage: Lineage
    cases: int
    prompts: int
    pending: int
    failures: int
    """The cases that have an unreviewed failure."""
    failed_by_reviewers: int
    outdated_reviews: int

    @property
    def awaits_review(self) -> bool:
        return bool(self.pending or self.failures or self.outdated_reviews)

    @cached_property
    def plot(self) -> dict[str, Any] | None:
        """A batch with errors is left out, since an outage says nothing about the model."""
        return plot((b, None if b.errored_runs else b.average_score) for b in self.experiments)

    @cached_property
    def pace(self) -> dict[str, Any]:
        """Only a running batch costs queries."""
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
        """When the latest experiment only ran the baseline again, the one that was tried before.

        Approving the same prompt and settings again accepts nothing about another experiment.
        """
        origin, setup = self.lineage.origin, _setup(baseline.batch)
        if origin(baseline.batch_id) != origin(self.experiments[-1].pk):
            return None
        named = (each for each in self.approvals if each.name == baseline.name)
        *_, first = takewhile(lambda each: _setup(each.batch) == setup, named)
        since = [each for each in self.experiments if origin(each.pk) > origin(first.batch_id)]
        return next((each for each in reversed(since) if _setup(each) != setup), None)


def _setup(batch: EvaluationBatch) -> tuple[Any, ...]:
    return batch.prompt_version_id, batch.run_settings | {"judge": None}


def active_workflows() -> QuerySet[Workflow]:
    return Workflow.objects.filter(status=WorkflowStatus.ACTIVE).order_by("name_key")


def summarise(workflows: Iterable[Workflow]) -> list[Summary]:
    ids = [workflow.pk for workflow in workflows]
    lineage = Lineage(ids)
    latest = lineage.latest()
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
