"""Figures about a batch."""

from django.db.models import F

from evaluation.checks import CheckResult
from evaluation.experiments.usage import Usage, judge_calls
from evaluation.experiments.validation import Settings
from providers import CallUsage
from registry.models import EvaluationBatch, EvaluationCase, RunStatus
from registry.queries.lineage import descendants


def checks_errored(batch: EvaluationBatch) -> bool:
    """Counts errors that a review replaced too, because baselines and reports still hold them."""
    reviewed = batch.runs.filter(checks_result__status=RunStatus.ERROR)
    return bool(batch.errored_runs) or reviewed.exists()


def cases_changed(batch: EvaluationBatch) -> bool:
    """Whether one of its cases has been edited or disabled since."""
    changed = batch.cases.exclude(
        revision=F("revision__case__revision"), revision__case__enabled=True
    )
    return changed.exists()


def lacks_cases(batch: EvaluationBatch) -> bool:
    """Whether more cases are enabled today than it ran, unless a filter chose its own."""
    enabled = EvaluationCase.objects.filter(workflow=batch.workflow_id, enabled=True)
    return not batch.partial_of and enabled.count() > batch.cases.count()


def existing_retry(batch: EvaluationBatch) -> EvaluationBatch | None:
    """The newest batch made from it that asks the model again for what errored or is missing."""
    errors = batch.runs.filter(checks_result__answer__error__isnull=False)
    for child in descendants(batch):
        # A rescore keeps the errors along with the answers.
        if not child.runs.filter(answer__in=errors.values("checks_result__answer")).exists():
            return child
    return None


def known_count(batch: EvaluationBatch, status: str | None = None) -> int | None:
    """How many runs it has, or has in that status, if its totals can tell."""
    if not batch.is_complete or batch.stopping_rule:
        return None
    if status is None:
        return batch.total_runs
    return getattr(batch, COUNTERS[status]) if status in COUNTERS else 0


def measure_usage(batch: EvaluationBatch, *, first_only: bool = False) -> Usage:
    """Tokens, latency and cost, over the runs that the model answered."""
    answered = batch.runs.filter(checks_result__answer__raw_output__isnull=False)
    answered = answered.filter(repeat=0) if first_only else answered
    columns = (f"checks_result__answer__{name}" for name in CallUsage.__struct_fields__)
    calls = (CallUsage(*figures) for figures in answered.values_list(*columns).iterator())
    checks = answered.values_list("checks_result__check_results", flat=True)
    judged = (
        call
        for results in (checks.iterator() if batch.judge else ())
        for call in judge_calls(map(CheckResult.from_fields, results))
    )
    settings = Settings.of(batch.fields_of(Settings))
    judge_pricing = settings.judge.pricing if settings.judge else None
    return Usage.of(calls, settings.pricing, judged, judge_pricing)


def model_versions(batch: EvaluationBatch) -> list[str]:
    """The versions of the weights that answered, even where a reviewer replaced the answer."""
    versions = batch.runs.values_list("checks_result__answer__model_version", flat=True)
    return sorted(filter(None, versions.order_by().distinct()))


COUNTERS: dict[str, str] = {
    RunStatus.PASSED: "passed_runs",
    RunStatus.FAILED: "failed_runs",
    RunStatus.ERROR: "errored_runs",
}
