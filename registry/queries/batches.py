"""Figures about a batch."""

from evaluation.experiments.usage import Usage
from registry.models import (
    EvaluationBatch,
    RunStatus,
)


def checks_errored(batch: EvaluationBatch) -> bool:
    """Counts errors that a review replaced too, because baselines and reports still hold them."""
    reviewed = batch.runs.filter(checks_result__status=RunStatus.ERROR)
    return bool(batch.errored_runs) or reviewed.exists()


def known_count(batch: EvaluationBatch, status: str | None = None) -> int | None:
    """How many runs it has, or has in that status, if its totals can tell."""
    if not batch.is_complete:
        return None
    if status is None:
        return batch.total_runs
    return getattr(batch, COUNTERS[status]) if status in COUNTERS else 0


def measure_usage(batch: EvaluationBatch) -> Usage:
    """Tokens, latency and cost of the model under test, over the runs that it answered."""
    answered = batch.runs.filter(checks_result__answer__raw_output__isnull=False)
    figures = ("latency_ms", "input_tokens", "output_tokens")
    calls = answered.values_list(*(f"checks_result__answer__{name}" for name in figures))
    return Usage.of(calls.iterator(), batch.pricing)


COUNTERS: dict[str, str] = {
    RunStatus.PASSED: "passed_runs",
    RunStatus.FAILED: "failed_runs",
    RunStatus.ERROR: "errored_runs",
}
