"""Finding a baseline, and comparing a batch with it."""

from functools import partial

from django.db.models import Max, QuerySet

from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate
from evaluation.reports.report import NAME
from registry.errors import NotFound
from registry.models import Baseline, EvaluationBatch, Workflow
from registry.queries.comparisons import compare_sides, gated_results


def current_baselines(approvals: QuerySet[Baseline]) -> QuerySet[Baseline]:
    latest = Baseline.objects.values("workflow", "name").annotate(last=Max("pk")).values("last")
    return approvals.filter(pk__in=latest)


def find_baseline(*, workflow: Workflow, name: str) -> Baseline:
    found = NAME.fullmatch(name) and workflow.baselines.filter(name=name).order_by("pk").last()
    if not found:
        raise NotFound(f"There is no baseline named {name!r} in this workflow.")
    return found


def compare_with_baseline(
    *,
    baseline: Baseline,
    candidate: EvaluationBatch,
    gate: Gate = Gate.STRICT,
    alpha: float = DEFAULT_ALPHA,
) -> Comparison:
    """Both sides use the checks' results, not reviewers', as when reports are compared."""
    frozen = partial(gated_results, up_to=baseline.last_result_id)
    return compare_sides((baseline.batch, frozen), (candidate, gated_results), gate, alpha)
