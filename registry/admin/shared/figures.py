"""The figures that several pages show: metrics, the pace of a batch, and plots of scores."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import pairwise
from typing import Any, NamedTuple

from django.utils import timezone

from evaluation.common.phrases import points
from evaluation.experiments.settings import AUTO, MAX_CONCURRENCY
from providers.run_config import timeout_seconds
from registry.admin.shared.pages import page_of
from registry.models import BatchStatus, EvaluationBatch, ExperimentRow, Runner, RunStatus

# A page reports a silence once it is this long, and this many times the usual wait for an answer.
QUIET_SECONDS, QUIET_WAITS = 5, 3
TOP, BOTTOM = 34, 124
LABEL_WIDTH = 16  # percent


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
    at_once = MAX_CONCURRENCY if batch.concurrency == AUTO else batch.concurrency
    if quiet > max(QUIET_SECONDS, QUIET_WAITS * each * at_once):
        return {"quiet_seconds": quiet, "timeout": timeout_seconds(batch.run_config)}
    return {"seconds_left": each * (batch.total_runs - batch.completed_runs) or None}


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
    """Lays out the scores of batches or runs, which are given oldest first."""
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


class Tick(NamedTuple):
    x: float
    """A percentage of the plot's width."""
    label: str


def interval_plot(values: dict[str, float] | None) -> dict[str, Tick] | None:
    """The mean difference and its interval, with zero in the middle and room for labels."""
    if values is None:
        return None
    reach = max(map(abs, values.values())) or 1
    return {name: Tick(round(50 + 36 * v / reach, 2), points(v)) for name, v in values.items()}
