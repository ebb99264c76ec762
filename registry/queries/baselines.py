"""Finding a baseline, and comparing a batch with it."""

from functools import partial

from django.db.models import Max, QuerySet

from evaluation.comparison.compare import Comparison
from evaluation.comparison.gate import DEFAULT_ALPHA, Gate
from evaluation.comparison.results import Results
from evaluation.reports.report import NAME
from evaluation.scoring.score import RULESET_VERSION
from registry.errors import NotFound
from registry.models import Baseline, EvaluationBatch, Workflow
from registry.queries.comparisons import Side, beside_ruleset, compare_sides, gated_results


def current_baselines(approvals: QuerySet[Baseline]) -> QuerySet[Baseline]:
    latest = Baseline.objects.values("workflow", "name").annotate(last=Max("pk")).values("last")
    return approvals.filter(pk__in=latest, retired_at=None)


def last_approval(*, workflow: Workflow, name: str) -> Baseline:
    """It may be retired."""
    found = NAME.fullmatch(name) and workflow.baselines.filter(name=name).order_by("pk").last()
    if not found:
        raise NotFound(f"There is no baseline named {name!r} in this workflow.")
    return found


def find_baseline(*, workflow: Workflow, name: str) -> Baseline:
    if (found := last_approval(workflow=workflow, name=name)).retired_at:
        raise NotFound(f"The baseline {name!r} was retired. Approve a batch to use the name again.")
    return found


def default_gate(batch: EvaluationBatch, earlier: Baseline | None = None) -> tuple[Gate, float]:
    """For holding others to this batch. Repeats are there because the model is noisy.

    The gate of the `earlier` approval stays, unless repeats have come or gone since.
    """
    if earlier and (earlier.batch.repeats > 1) == (batch.repeats > 1):
        return Gate(earlier.gate), earlier.alpha
    return Gate.SIGNIFICANT if batch.repeats > 1 else Gate.STRICT, DEFAULT_ALPHA


def compare_with_baseline(
    *,
    baseline: Baseline,
    candidate: EvaluationBatch,
    gate: Gate | None = None,
    alpha: float | None = None,
) -> Comparison:
    """Both sides use the checks' results, not reviewers', as when reports are compared."""
    return compare_sides(_frozen(baseline), (candidate, gated_results), gate, alpha)


def baseline_results(baseline: Baseline) -> Results:
    """As a new batch is compared with them."""
    return beside_ruleset(_frozen(baseline), RULESET_VERSION, "baseline")


def _frozen(baseline: Baseline) -> Side:
    return baseline.batch, partial(gated_results, up_to=baseline.last_result_id)
