"""Finding a baseline, and comparing a batch with it."""

from django.db.models import Max, QuerySet

from evaluation.comparison.compare import Comparison, compare_results
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate
from evaluation.comparison.results import Results
from evaluation.reports.report import NAME
from registry.errors import NotFound
from registry.models import Baseline, EvaluationBatch, Workflow
from registry.queries.comparisons import gated_results


def current_baselines(approvals: QuerySet[Baseline]) -> QuerySet[Baseline]:
    latest = Baseline.objects.values("workflow", "name").annotate(last=Max("pk")).values("last")
    return approvals.filter(pk__in=latest)


def find_baseline(*, workflow: Workflow, name: str) -> Baseline:
    found = NAME.fullmatch(name) and workflow.baselines.filter(name=name).order_by("pk").last()
    if not found:
        raise NotFound(f"There is no baseline named {name!r} in this workflow.")
    return found


def frozen_results(baseline: Baseline) -> Results:
    return gated_results(baseline.batch, up_to=baseline.last_result_id)


def compare_with_baseline(
    *,
    baseline: Baseline,
    candidate: EvaluationBatch,
    gate: Gate = Gate.STRICT,
    alpha: float = DEFAULT_ALPHA,
) -> Comparison:
    """Both sides use the checks' results, not reviewers', as when reports are compared."""
    return compare_results(
        frozen_results(baseline), gated_results(candidate), gate=gate, alpha=alpha
    )
