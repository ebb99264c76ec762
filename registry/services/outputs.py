"""Answers produced elsewhere, scored into a MANUAL batch."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

from django.db import transaction

from evaluation.cases.case import name_key
from evaluation.common.errors import InvalidInput
from evaluation.common.jsontext import JsonError, check_storable
from evaluation.common.sequences import chunks
from evaluation.common.text import clean_text
from evaluation.scoring import answer as scoring
from evaluation.scoring.transcript import calls_given
from providers import ToolCall
from registry.errors import InvalidState, NotFound
from registry.models import (
    MANUAL,
    Answer,
    BatchStatus,
    EvaluationBatch,
    EvaluationRun,
    ResultSource,
    RunStatus,
)
from registry.services.batch_status import RULES_CHANGED, adopt_ruleset, lock_batch
from registry.services.batches import advance
from registry.services.texts import save_answers


@transaction.atomic
def submit_outputs(
    *, batch: EvaluationBatch, outputs: Sequence[Mapping[str, Any]]
) -> EvaluationBatch:
    """Scores all of `outputs` or none. Each names its case by `evaluationCaseId` or `caseName`."""
    batch = lock_batch(batch.pk)
    if batch.provider != MANUAL:
        raise InvalidState(f"Batch {batch.pk} gets its answers from {batch.provider}, not MANUAL.")
    if batch.status != BatchStatus.RUNNING:
        raise InvalidState(f"Batch {batch.pk} is {batch.status} and never reopens.")
    if not adopt_ruleset(batch):
        raise InvalidState(f"{RULES_CHANGED} Cancel it and retry it, which keeps its outputs.")
    for chunk in chunks(_assign(batch, outputs).items()):
        answers = save_answers([(answer, None) for _, answer in chunk])
        runs = [
            EvaluationRun(pk=run_id, answer=answer)
            for (run_id, _), answer in zip(chunk, answers, strict=True)
        ]
        EvaluationRun.objects.bulk_update(runs, ["answer"], batch_size=100)
        batch.runs.filter(pk__in=dict(chunk)).update(status=RunStatus.OUTPUT_CAPTURED)
    return advance(batch)


def _assign(batch: EvaluationBatch, outputs: Sequence[Mapping[str, Any]]) -> dict[int, Answer]:
    """Finds each output's run: a repeat with no result first, else one to replace."""
    open_runs: dict[int, deque[tuple[int, str | None]]] = defaultdict(deque)
    ids_by_name = {}
    source: str | None
    judging = set(batch.runs.filter(status=RunStatus.OUTPUT_CAPTURED).values_list("pk", flat=True))
    rows = batch.runs.order_by("pk").values_list(
        "pk", "evaluation_case_id", "revision__name", "result__source"
    )
    for run_id, case_id, name, source in sorted(
        rows, key=lambda row: (row[0] in judging, row[3] or "")
    ):
        open_runs[case_id].append((run_id, source))
        ids_by_name[name_key(name)] = case_id

    assigned = {}
    for index, output in enumerate(outputs):
        given_id, given_name = output.get("evaluationCaseId"), output.get("caseName")
        if given_id is None and given_name is None:
            raise InvalidInput({f"[{index}]": ["Give evaluationCaseId or caseName."]})
        label = f"'{given_name}'" if given_name is not None else given_id
        found = given_id if given_name is None else ids_by_name.get(name_key(given_name.strip()))
        if found is None or found not in open_runs:
            raise NotFound(f"Case {label} is not in batch {batch.pk}.", field=f"[{index}]")
        if given_id not in (None, found):
            raise InvalidInput({f"[{index}]": [f"Case {label} has id {found}, not {given_id}."]})
        if not open_runs[found]:
            raise InvalidInput({f"[{index}]": [f"Case {label} has more outputs than runs."]})
        run_id, source = open_runs[found].popleft()
        if source == ResultSource.REVIEWER:
            raise InvalidState(f"Case {label} holds a reviewer's result.", field=f"[{index}]")
        if run_id in judging:
            raise InvalidState(f"Case {label} has an output with the judge.", field=f"[{index}]")
        assigned[run_id] = _answer(output, index)
    return assigned


def _answer(output: Mapping[str, Any], index: int) -> Answer:
    text = output.get("rawOutput")
    try:
        check_storable(listed := calls_given(output.get("toolCalls"), text))
    except JsonError as error:
        raise InvalidInput({f"[{index}].toolCalls": [str(error)]}) from None
    calls = listed and list(map(ToolCall.of, listed))
    answer = scoring.Answer.reported(text and clean_text(text), calls)
    if answer.raw_output is None:
        raise InvalidInput({f"[{index}].rawOutput": ["This field is required."]})
    return Answer(**answer.as_dict())
