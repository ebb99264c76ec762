"""Rows as the engine and the planner take them. A run's key is its case's revision."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Coalesce

from evaluation.cases.case import Case
from evaluation.checks.judge import Judgement
from evaluation.common.sequences import chunks
from evaluation.engine.run import Run
from evaluation.experiments.experiment import Experiment
from evaluation.planner import CASES_A_READ, Stored, Wanted
from evaluation.scoring.answer import ANSWER_FIELDS
from evaluation.scoring.result import Result
from registry.models import (
    CaseRevision,
    EvaluationBatch,
    EvaluationRun,
    JudgeVerdict,
    PromptVersion,
    RunStatus,
)
from registry.queries.case_lists import ListedCase


def captured(runs: QuerySet[EvaluationRun]) -> QuerySet[EvaluationRun]:
    """The runs that have an answer and await a result, with only the columns that scoring reads."""
    waiting = runs.filter(status=RunStatus.OUTPUT_CAPTURED)
    return waiting.select_related("answer", "revision", "result", "prompt_version").only(
        *("batch", "provider", "judge", "repeat", "result__status", "result__score"),
        *(f"prompt_version__{name}" for name in PromptVersion.DEMANDS),
        *(f"answer__{name}" for name in ANSWER_FIELDS),
        *("revision__name", "revision__content", "revision__needs_judge"),
    )


def answered_runs(rows: Sequence[EvaluationRun]) -> list[Run]:
    """Turns rows from `captured` into the engine's runs, with what the judge has said so far."""
    known = judgements_of({row.answer_id: (row.pk, row.judge_version) for row in rows if row.judge})
    return [
        Run(
            key=row.revision,
            case=row.revision.definition,
            repeat=row.repeat,
            answer=row.answer.value if row.answer else None,
            judgements=known[row.pk],
        )
        for row in rows
    ]


def unanswered_runs(batch: EvaluationBatch, places: Sequence[tuple[int, int]]) -> list[Run]:
    """Makes a run for each revision and repeat in `places` that the batch has no run for."""
    revision_ids = list({pk for pk, _ in places})
    taken = taken_places(batch, revision_ids)
    revisions = CaseRevision.objects.in_bulk(revision_ids)
    return [
        Run(revisions[pk], revisions[pk].definition, repeat)
        for pk, repeat in places
        if (pk, repeat) not in taken
    ]


def taken_places(batch: EvaluationBatch, revision_ids: Sequence[int]) -> set[tuple[int, int]]:
    """The revision and the repeat of each run that the batch has for these cases."""
    return set(batch.runs.filter(revision__in=revision_ids).values_list("revision_id", "repeat"))


def judgements_of(judged: Mapping[Any, tuple[int, str]]) -> dict[int, dict[str, Judgement]]:
    """For each run and question, the first judgement by the latest weights of the judge.

    `judged` has each run's id and its judge's version, by the id of its answer.
    """
    known: dict[int, dict[str, Judgement]] = defaultdict(dict)
    for stored in JudgeVerdict.objects.filter(answer__in=judged).order_by("pk"):
        (run_id, judge_version), judgement = judged[stored.answer_id], judgement_in(stored)
        usable = judgement.is_decided or stored.run_id == run_id
        first = known[run_id].get(stored.question_key)
        is_new = first is None or first.model_version != stored.model_version
        if usable and is_new and stored.judge_version == judge_version:
            known[run_id][stored.question_key] = judgement
    return known


def judgement_in(stored: JudgeVerdict) -> Judgement:
    return Judgement(**{field.name: getattr(stored, field.name) for field in fields(Judgement)})


def is_pairwise(row: EvaluationRun) -> bool:
    return row.batch is not None and bool(row.batch.pairwise)


def score_row(row: EvaluationRun, run: Run) -> Result:
    """Scores the row's run. Its batch is read only if the case has no checks."""
    pairwise = not run.case.checks and is_pairwise(row)
    return run.score(row.prompt_version.demands, row.provider, pairwise=pairwise)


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
