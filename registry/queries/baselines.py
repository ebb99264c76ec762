"""Finding a baseline, and the gate that it holds batches to."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from django.db.models import Max, QuerySet

from evaluation.comparison.gate import DEFAULT_ALPHA, Gate
from evaluation.reports.report import NAME
from registry.errors import InvalidState, NotFound
from registry.models import Baseline, EvaluationBatch, Workflow


def current_baselines(approvals: QuerySet[Baseline]) -> QuerySet[Baseline]:
    latest = Baseline.objects.values("workflow", "name").annotate(last=Max("pk")).values("last")
    return approvals.filter(pk__in=latest, retired_at=None)


def last_approval(*, workflow: Workflow, name: str) -> Baseline:
    """Finds the latest approval under that name, even if it is retired."""
    found = NAME.fullmatch(name) and workflow.baselines.filter(name=name).order_by("pk").last()
    if not found:
        raise NotFound(f"There is no baseline named {name!r} in this workflow.")
    return found


def find_baseline(*, workflow: Workflow, name: str) -> Baseline:
    if (found := last_approval(workflow=workflow, name=name)).retired_at:
        raise NotFound(f"The baseline {name!r} was retired. Approve a batch to use the name again.")
    return found


def named_baseline(batch: EvaluationBatch, name: str) -> Baseline:
    """The baseline that a request for this batch names."""
    try:
        return find_baseline(workflow=batch.workflow, name=name)
    except NotFound as error:
        raise NotFound(str(error), field="baseline") from None


def rival_baseline(
    batch: EvaluationBatch, rubric_version: str, name: str | None
) -> Baseline | None:
    """What a pairwise batch is judged against: by default a baseline with its cases.

    Of several, that is the one whose name its parent was judged against, or else the newest.
    """
    if not name:
        alike = batch.workflow.baselines.filter(batch__rubric_version=rubric_version)
        offered = current_baselines(alike).order_by("pk")
        kept = batch.parent and batch.parent.baseline
        return (kept and offered.filter(name=kept.name).last()) or offered.last()
    if (found := named_baseline(batch, name)).batch.rubric_version != rubric_version:
        raise other_cases(name)
    return found


def other_cases(name: str) -> InvalidState:
    return InvalidState(
        f"The baseline {name} has other cases, rules or judge settings than this batch "
        "would. Bring it up to today's cases first, or run without it."
    )


def default_gate(batch: EvaluationBatch, earlier: Baseline | None = None) -> tuple[Gate, float]:
    """The gate and alpha for holding others to this batch, whose repeats show a noisy model.

    The gate of the `earlier` approval stays, unless repeats have come or gone since.
    """
    if earlier and (earlier.batch.repeats > 1) == (batch.repeats > 1):
        return Gate(earlier.gate), earlier.alpha
    return Gate.SIGNIFICANT if batch.repeats > 1 else Gate.STRICT, DEFAULT_ALPHA


class Approvals:
    """One workflow's approvals."""

    def __init__(self, rows: Iterable[Baseline]) -> None:
        self.all = sorted(rows, key=lambda each: -each.pk)
        self.last = {each.name: each for each in reversed(self.all)}
        self.current = [a for a in self.all if self.last[a.name] is a and not a.retired_at]

    def current_at(self, moment: datetime) -> list[Baseline]:
        """The baselines that were in use then, newest first."""
        last = {each.name: each for each in reversed(self.all) if each.created_at <= moment}
        latest = (each for each in self.all if last.get(each.name) is each)
        return [each for each in latest if not each.retired_at or each.retired_at > moment]


def approvals_of(workflows: Sequence[Workflow]) -> dict[int, Approvals]:
    rows = Baseline.objects.filter(workflow__in=workflows).select_related("batch", "approved_by")
    found: dict[int, list[Baseline]] = {workflow.pk: [] for workflow in workflows}
    for row in rows:
        found[row.workflow_id].append(row)
    return {pk: Approvals(each) for pk, each in found.items()}
