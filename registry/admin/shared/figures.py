"""The figures that several pages show: the pace of a batch, and the interval of a difference."""

from typing import Any, NamedTuple

from django.utils import timezone

from evaluation.common.phrases import points
from evaluation.experiments.settings import AUTO, MAX_CONCURRENCY
from providers.run_config import timeout_seconds
from registry.models import BatchStatus, EvaluationBatch, Runner, RunStatus

# A page reports a silence once it is this long, and this many times the usual wait for an answer.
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
    at_once = MAX_CONCURRENCY if batch.concurrency == AUTO else batch.concurrency
    if quiet > max(QUIET_SECONDS, QUIET_WAITS * each * at_once):
        return {"quiet_seconds": quiet, "timeout": timeout_seconds(batch.run_config)}
    return {"seconds_left": each * (batch.total_runs - batch.completed_runs) or None}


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
