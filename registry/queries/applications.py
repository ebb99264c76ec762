"""How an observed application changed between the two sides of a comparison."""

from collections.abc import Collection

import msgspec

from evaluation.blame.edits import Edit
from evaluation.blame.overview import changes_between
from evaluation.reports.sample import PackedSample, Sample, sampled
from registry.models import Answer, EvaluationBatch, Snapshot


def application_changes(
    against: EvaluationBatch | Snapshot, candidate: EvaluationBatch
) -> list[Edit] | None:
    """Gives None if no case has calls on both sides. A push brings its baseline's."""
    if not (new := _answers(candidate)):
        return None
    if isinstance(against, Snapshot):
        packed = msgspec.convert(against.header.get("application"), PackedSample | None)
        before = packed.unpacked() if packed else {}
    else:
        old = _answers(against)
        before = _calls(old, old.keys() & new.keys())
    after = _calls(new, before.keys() & new.keys())
    return changes_between(before, after) if after else None


def _answers(batch: EvaluationBatch) -> dict[str, int]:
    """By the name of each case, the id of its first answer that has calls."""
    if not batch.experiment.calls_application:
        return {}
    runs = batch.runs.filter(checks_result__answer__model_calls__isnull=False).order_by("-repeat")
    return dict(runs.values_list("revision__name", "checks_result__answer"))


def _calls(answers: dict[str, int], names: Collection[str]) -> Sample:
    ids = {name: answers[name] for name in sampled(names)}
    rows = Answer.objects.only("model_calls").in_bulk(ids.values())
    return {name: rows[pk].calls for name, pk in ids.items()}
