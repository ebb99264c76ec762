"""What a batch stores for its trend, taken from the results that its verdict was given on."""

from typing import Any, NamedTuple

from evaluation.comparison.results import Results, run_fault
from evaluation.comparison.trend import Figure, figures_of
from registry.models import EvaluationBatch

MOST_MODELS = 20


class TrendFigures(NamedTuple):
    reading: dict[str, Any]
    """The columns of its `BatchReading`."""
    figures: list[Figure]

    @classmethod
    def of(cls, batch: EvaluationBatch, results: Results) -> "TrendFigures":
        named = _live_models(batch) if results.replayed else results.reply_models
        reading = {
            "ruleset_version": results.ruleset_version,
            "fault": run_fault(results) or "",
            "reply_models": list(named[:MOST_MODELS]),
            "model_versions": list(results.model_versions[:MOST_MODELS]),
            "replayed": bool(results.replayed),
        }
        return cls(reading, figures_of(results))


def _live_models(batch: EvaluationBatch) -> list[str]:
    """A replayed call names the model that answered for the baseline, and not today's."""
    stored = batch.runs.values_list("checks_result__answer__steps", flat=True).order_by().distinct()
    steps = (step for each in stored.iterator() for step in each or ())
    named = {
        step.get("model") for step in steps if not (step.get("replayed") or step.get("byUser"))
    }
    return sorted(filter(None, named))
