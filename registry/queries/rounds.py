"""What the stopping rule of a batch wants next."""

from functools import cached_property

from evaluation.comparison.results import Results
from evaluation.comparison.sequential.course import Course
from registry.models import EvaluationBatch
from registry.queries.comparisons import baseline_results, gated_results


class Rounds:
    """It goes by the stored rows alone, so whoever takes the batch over asks for the same."""

    def __init__(self, batch: EvaluationBatch) -> None:
        self.ended = False
        self._batch = batch

    def wanted(self) -> list[tuple[int, int]]:
        """The revision and the repeat of each run."""
        wanted = Course(self._baseline, gated_results(self._batch)).wanted
        self.ended = not wanted
        return [(self._revision_ids[name], repeat) for name, repeat in wanted]

    @cached_property
    def _baseline(self) -> Results:
        assert self._batch.baseline is not None
        return baseline_results(self._batch.baseline)

    @cached_property
    def _revision_ids(self) -> dict[str, int]:
        return dict(self._batch.cases.values_list("revision__name", "revision_id"))
