"""Reuse for the registry: listed cases are what is wanted, and runs hold the stored answers."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from evaluation.cases.case import Case
from evaluation.common.chunks import chunks
from evaluation.experiments.experiment import Experiment
from evaluation.planner import CASES_A_READ, Stored, Wanted
from registry.models import CaseRevision, EvaluationBatch, EvaluationRun
from registry.queries.cases import ListedCase


def wanted_runs(experiment: Experiment, cases: Sequence[ListedCase]) -> Wanted:
    def load(case_ids: Collection[int]) -> Iterator[tuple[int, Case]]:
        for some in chunks((case for case in cases if case.case_id in case_ids), CASES_A_READ):
            revisions = CaseRevision.objects.in_bulk([case.revision_id for case in some])
            yield from ((case.case_id, revisions[case.revision_id].definition) for case in some)

    return Wanted(experiment, {case.case_id: case.input_digest for case in cases}, load)


class RowAnswers:
    """The planner's view of the answers of a batch, or of one run.

    They are the model's own, even where a reviewer has since replaced one. The `record` of each
    is the id of its row.
    """

    def __init__(self, owner: EvaluationBatch | EvaluationRun) -> None:
        self._name, self._experiment = str(owner), owner.experiment
        is_batch = isinstance(owner, EvaluationBatch)
        runs = EvaluationRun.objects.filter(**{"batch" if is_batch else "pk": owner.pk})
        self._runs = runs.exclude(answer=None)

    @cached_property
    def _revision_ids(self) -> dict[int, int]:
        return dict(self._runs.values_list("evaluation_case", "revision").iterator())

    def cases(self) -> Collection[int]:
        return self._revision_ids.keys()

    def answers(self, cases: Collection[int]) -> Iterator[Stored]:
        # A batch's runs are indexed by revision, not by case.
        revisions = CaseRevision.objects.in_bulk([self._revision_ids[pk] for pk in cases])
        runs = self._runs.filter(revision__in=list(revisions))
        for run in runs.select_related("answer", "checks_result__answer"):
            answer, case = (run.checks_result or run).answer, revisions[run.revision_id].definition
            assert answer is not None
            # An older release may have framed the prompt in another way.
            request = self._experiment.request(case, run.repeat)
            sent = replace(request, prompt=answer.rendered_prompt or request.prompt)
            digest = self._experiment.request_digest(case, sent)
            key = run.evaluation_case_id
            yield Stored(self._name, key, case.name, run.repeat, digest, answer.value, answer.pk)


def own_answer_ids(batch: EvaluationBatch) -> QuerySet[EvaluationRun, int]:
    """The ids of the answers that `RowAnswers` gives for the batch."""
    own = Coalesce("checks_result__answer", "answer")
    return batch.runs.exclude(answer=None).annotate(own=own).values_list("own", flat=True)
