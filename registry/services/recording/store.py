"""Writing answers, judgements and results to a batch or to a single run.

The caller's transaction holds the lock on that owner. Each write is safe to repeat.
"""

from collections.abc import Iterable, Sequence
from datetime import timedelta

import msgspec
from django.db.models import F, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from evaluation.engine.run import Judged, Run, Scored
from registry.models import (
    Answer,
    EvaluationBatch,
    EvaluationRun,
    JudgeVerdict,
    Result,
    Runner,
    RunStatus,
)
from registry.queries.engine_runs import taken_places
from registry.services.batches import draft_run
from registry.services.results import draft_result, record
from registry.services.texts import save_answers

Owner = EvaluationBatch | EvaluationRun


def runs_of(owner: Owner) -> QuerySet[EvaluationRun]:
    if isinstance(owner, EvaluationBatch):
        return owner.runs.all()
    return EvaluationRun.objects.filter(pk=owner.pk)


def store_answers(owner: Owner, runs: Sequence[Run], *, kept: bool = False) -> None:
    """`kept` answers come from an earlier run or a file, so no call was started for them."""
    if isinstance(owner, EvaluationBatch):
        _add_runs(owner, runs, kept)
    elif (executing := runs_of(owner).filter(status=RunStatus.RUNNING)).exists():
        (answer,) = _save_answers(runs)
        version = owner.detected_model_version
        executing.update(
            answer=answer, status=RunStatus.OUTPUT_CAPTURED, detected_model_version=version
        )


def store_judgements(owner: Owner, judged: Sequence[Judged]) -> None:
    """A repeat adds rows, but only one judgement of a question is ever read."""
    rows = _rows(owner, (each.run for each in judged))
    JudgeVerdict.objects.bulk_create(
        JudgeVerdict(
            answer_id=row.answer_id,
            run=row,
            judge_version=owner.judge_version,
            question_key=question_key,
            **vars(judgement),
        )
        for run, question_key, judgement in judged
        if (row := rows.get((run.key.pk, run.repeat)))
    )


def store_results(owner: Owner, scored: Sequence[Scored]) -> list[Result]:
    rows = _rows(owner, (each.run for each in scored))
    results = [
        draft_result(row, result, run.time)
        for run, result in scored
        if (row := rows.get((run.key.pk, run.repeat)))
    ]
    if isinstance(owner, EvaluationBatch):
        for stored in results:
            stored.ruleset_version = owner.ruleset_version  # a journal may be older than this code
    record(results)
    return results


def _add_runs(batch: EvaluationBatch, runs: Sequence[Run], kept: bool) -> None:
    taken = taken_places(batch, [run.key.pk for run in runs])
    runs = [run for run in runs if (run.key.pk, run.repeat) not in taken]
    now, rows = timezone.now(), []
    for run, answer in zip(runs, _save_answers(runs), strict=True):
        rows.append(row := draft_run(batch, run.key.pk, run.key.case_id, run.repeat, answer.pk))
        if answer.raw_output is not None and not batch.model_version:
            row.detected_model_version = answer.model_version
        if not kept:
            row.started_at = (run.time or now) - timedelta(milliseconds=answer.latency_ms or 0)
    EvaluationRun.objects.bulk_create(rows)
    if rows and runs[0].time:
        created = EvaluationRun.objects.filter(pk__in=[row.pk for row in rows])
        created.update(created_at=Coalesce(F("started_at"), runs[0].time))


def _save_answers(runs: Sequence[Run]) -> list[Answer]:
    rows = []
    for run in runs:
        assert run.answer is not None
        prompt = run.request.prompt if run.request else None
        calls = msgspec.to_builtins(run.answer.model_calls) or None
        row = Answer(rendered_prompt=prompt, model_calls=calls, **run.answer.as_dict())
        rows.append((row, run.case.input_payload))
    return save_answers(rows)


def _rows(owner: Owner, runs: Iterable[Run]) -> dict[tuple[int, int], EvaluationRun]:
    """The rows of the runs that still await a result, by revision and repeat."""
    rows = runs_of(owner).filter(revision__in={run.key.pk for run in runs})
    columns = ("batch", "revision", "repeat", "status", "answer", "result__status", "result__score")
    awaiting = [RunStatus.OUTPUT_CAPTURED]
    if isinstance(owner, EvaluationBatch) and owner.runner == Runner.COMMAND:
        # A worker that took the command for dead gave ERROR to the answers that awaited the judge.
        awaiting.append(RunStatus.ERROR)
    # The status is tested here, or SQLite would read every waiting run of the batch.
    return {
        (row.revision_id, row.repeat): row
        for row in rows.select_related("result").only(*columns)
        if row.status in awaiting
    }
