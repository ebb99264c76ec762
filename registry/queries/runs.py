"""Rows as the engine's runs. The key of such a run is its case's revision."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields

from django.db.models import QuerySet

from evaluation.checks.judge import Judgement
from evaluation.engine.run import Run
from evaluation.scoring.answer import ANSWER_FIELDS
from registry.models import (
    CaseRevision,
    EvaluationBatch,
    EvaluationRun,
    JudgeVerdict,
    PromptVersion,
    RunStatus,
)


def captured(runs: QuerySet[EvaluationRun]) -> QuerySet[EvaluationRun]:
    """Those that have an answer and await a result, with just what scoring reads."""
    waiting = runs.filter(status=RunStatus.OUTPUT_CAPTURED)
    return waiting.select_related("answer", "revision", "result", "prompt_version").only(
        *("batch", "judge", "repeat", "result__status", "result__score"),
        *(f"prompt_version__{name}" for name in PromptVersion.DEMANDS),
        *(f"answer__{name}" for name in ANSWER_FIELDS),
        *("revision__name", "revision__content", "revision__needs_judge"),
    )


def answered_runs(rows: Sequence[EvaluationRun]) -> list[Run]:
    """For rows from `captured`, each with what its judge has already said."""
    known = _judgements(rows)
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
    """Those of these revisions and repeats that the batch has no run for."""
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


def _judgements(rows: Sequence[EvaluationRun]) -> dict[int, dict[str, Judgement]]:
    """For each question, the first judgement by the latest version of the judge."""
    judged = {row.answer_id: row for row in rows if row.judge and row.revision.needs_judge}
    known: dict[int, dict[str, Judgement]] = defaultdict(dict)
    for stored in JudgeVerdict.objects.filter(answer__in=judged).order_by("pk"):
        row = judged[stored.answer_id]
        usable = stored.holds is not None or stored.run_id == row.pk
        first = known[row.pk].get(stored.question_key)
        is_new = first is None or first.model_version != stored.model_version
        if usable and is_new and stored.judge_version == row.judge_version:
            values = {field.name: getattr(stored, field.name) for field in fields(Judgement)}
            known[row.pk][stored.question_key] = Judgement(**values)
    return known
