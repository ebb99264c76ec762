"""Which batches were made from which, and so belong to one experiment."""

from collections.abc import Collection, Iterable, Iterator
from operator import attrgetter
from typing import Any

from django.db.models import Q

from registry.models import EvaluationBatch


def ancestors(batch: EvaluationBatch) -> Iterator[EvaluationBatch]:
    """The batches that this one was made from, nearest first. Each is read when it is reached."""
    while batch.parent:
        yield (batch := batch.parent)


def original(batch: EvaluationBatch) -> EvaluationBatch:
    """The batch that first asked the model."""
    return [batch, *ancestors(batch)][-1]


def descendants(batch: EvaluationBatch) -> list[EvaluationBatch]:
    """The batches that were made from this one, however indirectly, newest first."""
    found: list[EvaluationBatch] = []
    generation = [batch]
    while generation := list(EvaluationBatch.objects.filter(parent__in=generation)):
        found += generation
    return sorted(found, key=lambda each: -each.pk)


class Lineage:
    """Groups batches into experiments: each original with its retries and rescores."""

    READS = (
        *("id", "parent_id", "workflow_id", "status", "is_experiment"),
        *("total_runs", "passed_runs", "failed_runs"),
    )

    def __init__(self, workflow_ids: Collection[int], among: Q | None = None) -> None:
        """`among` narrows down their batches. An experiment that began outside it is left out."""
        self.failed_runs: dict[int, int] = {}
        self._originals: dict[int, int] = {}
        self._parents: dict[int, int] = {}
        self._gaps: dict[int, int] = {}
        self._old_gaps: dict[int, int] = {}
        self._workflows: dict[int, int] = {}
        self._complete: list[int] = []
        if workflow_ids:
            batches = EvaluationBatch.objects.filter(among or Q(workflow__in=workflow_ids))
            rows = batches.order_by("pk").values_list(*self.READS)
            self._add(row for row in rows if not row[1] or row[1] in self._originals)

    @classmethod
    def of(cls, batches: Iterable[EvaluationBatch]) -> "Lineage":
        """Takes batches that are already read, oldest first."""
        lineage = cls([])
        lineage._add(map(attrgetter(*cls.READS), batches))
        return lineage

    def _add(self, rows: Iterable[tuple[Any, ...]]) -> None:
        for pk, parent, workflow, status, counts, total, passed, failed in rows:
            self._workflows[pk], self.failed_runs[pk] = workflow, failed
            self._gaps[pk] = gap = total - passed - failed
            self._originals[pk] = self._originals.get(parent, pk)
            self._old_gaps[pk] = min(gap, self._gaps.get(parent, gap))
            if parent:
                self._parents[pk] = parent
            if counts and status in EvaluationBatch.COMPLETE:
                self._complete.append(pk)

    def original(self, batch_id: int) -> int:
        """The batch that first asked the model."""
        return self._originals.get(batch_id, batch_id)

    def ancestors(self, batch_id: int) -> list[int]:
        parent = self._parents.get(batch_id)
        return [parent, *self.ancestors(parent)] if parent else []

    def in_order(self, batch_ids: Iterable[int]) -> list[int]:
        """Sorts by experiment, oldest first. Each ends with the batch that stands for it.

        That is its newest batch, unless this repeats errors which a retry mended.
        """
        return sorted(batch_ids, key=lambda pk: (self.original(pk), -self._old_gaps.get(pk, 0), pk))

    def finished(self) -> dict[int, list[int]]:
        """By workflow, the complete batch that stands for each experiment, oldest first."""
        found: dict[int, list[int]] = {}
        for pk in self.standing_for(self._complete):
            found.setdefault(self._workflows[pk], []).append(pk)
        return found

    def standing_for(self, batch_ids: Iterable[int]) -> list[int]:
        """Of these batches, the one that stands for each experiment, oldest first."""
        return [*{self.original(pk): pk for pk in self.in_order(batch_ids)}.values()]


def existing_retry(batch: EvaluationBatch) -> EvaluationBatch | None:
    """The newest descendant that asks the model again for what errored or is missing."""
    errors = batch.runs.filter(checks_result__answer__error__isnull=False)
    for child in descendants(batch):
        # A rescore keeps the errors along with the answers.
        if not child.runs.filter(answer__in=errors.values("checks_result__answer")).exists():
            return child
    return None
