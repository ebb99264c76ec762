"""Groups retries and rescores with the batch that they came from, as one experiment."""

from collections.abc import Collection, Iterable

from django.db.models import F

from registry.models import EvaluationBatch


def descendants(batch: EvaluationBatch) -> list[EvaluationBatch]:
    """The batches that were made from this one, however indirectly, newest first."""
    found: list[EvaluationBatch] = []
    generation = [batch]
    while generation := list(EvaluationBatch.objects.filter(parent__in=generation)):
        found += generation
    return sorted(found, key=lambda each: -each.pk)


class Lineage:
    def __init__(self, workflow_ids: Collection[int]) -> None:
        batches = EvaluationBatch.objects.filter(workflow__in=workflow_ids).order_by("pk")
        unanswered = F("total_runs") - F("passed_runs") - F("failed_runs")
        self._origins: dict[int, int] = {}
        self._old_gaps: dict[int, int] = {}
        self._workflows: dict[int, int] = {}
        self._complete: list[int] = []
        gaps: dict[int | None, int] = {}
        for pk, parent, workflow, status, counts, gap in batches.values_list(
            "pk", "parent", "workflow", "status", "is_experiment", unanswered
        ):
            self._workflows[pk], gaps[pk] = workflow, gap
            self._origins[pk] = self._origins.get(parent, pk)
            self._old_gaps[pk] = min(gap, gaps.get(parent, gap))
            if counts and status in EvaluationBatch.COMPLETE:
                self._complete.append(pk)

    def origin(self, batch_id: int) -> int:
        """The batch that first asked the model."""
        return self._origins.get(batch_id, batch_id)

    def finished(self) -> dict[int, list[int]]:
        """By workflow, the complete batch that stands for each experiment, oldest first."""
        found: dict[int, list[int]] = {}
        for pk in self._experiments(self._complete):
            found.setdefault(self._workflows[pk], []).append(pk)
        return found

    def latest(self) -> dict[int, int]:
        """By workflow, the batch that stands for its newest experiment, whatever its status."""
        return {self._workflows[pk]: pk for pk in self._experiments(self._origins)}

    def _experiments(self, batch_ids: Iterable[int]) -> list[int]:
        """Picks each origin's newest batch, unless that repeats errors which a retry mended."""
        ranked = sorted(batch_ids, key=lambda pk: (-self._old_gaps[pk], pk))
        chosen = {self.origin(pk): pk for pk in ranked}
        return [chosen[origin] for origin in sorted(chosen)]
