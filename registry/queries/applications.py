"""The fixed parts of an observed application's requests, on both sides of a comparison."""

from collections.abc import Collection

import msgspec

from evaluation.calls.fixed import FixedParts, fixed_parts, sampled
from registry.models import Answer, EvaluationBatch, Snapshot


def both_sides(
    against: EvaluationBatch | Snapshot, candidate: EvaluationBatch
) -> tuple[FixedParts, FixedParts] | None:
    """Two batches are read on the cases for which both have calls. A push brings its baseline's."""
    if not (new := _answers(candidate)):
        return None
    if isinstance(against, Snapshot):
        before = msgspec.convert(against.header.get("application"), FixedParts | None)
        names: Collection[str] = new.keys()
    else:
        old = _answers(against)
        before = _fixed_parts(old, names := old.keys() & new.keys())
    after = _fixed_parts(new, names)
    return (before, after) if before and after else None


def _answers(batch: EvaluationBatch) -> dict[str, int]:
    """By the name of each case, the id of its first answer that has calls."""
    if not batch.experiment.calls_application:
        return {}
    runs = batch.runs.filter(checks_result__answer__model_calls__isnull=False).order_by("-repeat")
    return dict(runs.values_list("revision__name", "checks_result__answer"))


def _fixed_parts(answers: dict[str, int], names: Collection[str]) -> FixedParts | None:
    ids = [answers[name] for name in sampled(names)]
    rows = Answer.objects.only("model_calls").in_bulk(ids)
    return fixed_parts(rows[pk].calls for pk in ids)
