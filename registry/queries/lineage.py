"""Groups retries and rescores with the batch that they came from, as one experiment."""

from collections.abc import Collection, Iterable

from registry.models import EvaluationBatch


class Lineage:
    def __init__(self, workflow_ids: Collection[int]) -> None:
        reruns = EvaluationBatch.objects.filter(workflow__in=workflow_ids, parent__isnull=False)
        self._origins: dict[int, int] = {}
        for pk, parent in reruns.order_by("pk").values_list("pk", "parent"):
            self._origins[pk] = self.origin(parent)

    def origin(self, batch_id: int) -> int:
        """The batch that first asked the model."""
        return self._origins.get(batch_id, batch_id)

    def experiments(self, batch_ids: Iterable[int]) -> list[int]:
        """The newest of these batches for each origin, oldest origin first."""
        newest = {self.origin(pk): pk for pk in sorted(batch_ids)}
        return [newest[origin] for origin in sorted(newest)]
