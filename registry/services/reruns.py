"""New batches from an old one's answers. A finished batch never reopens."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.db import transaction

from evaluation.common.phrases import listing
from evaluation.experiments.experiment import Experiment
from evaluation.experiments.validation import AUTO_REPEATS
from evaluation.scoring.score import can_be_scored
from providers import PYTHON
from registry.errors import InvalidState
from registry.models import Answer, EvaluationBatch, EvaluationCase, EvaluationRun
from registry.queries.batches import checks_errored, existing_retry
from registry.queries.cases import ListedCase, listed_cases
from registry.queries.paging import pages
from registry.services.batch_status import lock_batch
from registry.services.batches import KeptAnswers, open_batch
from registry.services.experiments import validate_experiment


def retry_batch(*, batch: EvaluationBatch, keep_reviews: bool = True) -> EvaluationBatch:
    """Keeps the answers and calls the model only for errored and unfinished runs."""
    kept, child = _sound_answers(batch), _child(batch, keep_reviews)
    lacking = len(kept) < batch.total_runs or not batch.is_complete
    if not (lacking or checks_errored(batch)):
        raise InvalidState(f"Every run of batch {batch.pk} has an answer, so none needs a retry.")
    if batch.stopping_rule and not batch.baseline_id:
        raise InvalidState("Its baseline is a suite's. Use `evalreg run SUITE --resume REPORT`.")
    child.repeats, child.stopping_rule = batch.repeats, batch.stopping_rule
    child.baseline_id = batch.baseline_id
    return _open(child, listed_cases(batch.cases.all()), kept)


def top_up_batch(*, batch: EvaluationBatch) -> EvaluationBatch:
    """Keeps the answers, and runs each case as often as `repeats: auto` needs of a baseline."""
    if batch.repeats >= AUTO_REPEATS:
        raise InvalidState(f"Batch {batch.pk} has {batch.repeats} runs of each case already.")
    kept, child = _sound_answers(batch), _child(batch, keep_reviews=True)
    child.repeats = AUTO_REPEATS
    return _open(child, listed_cases(batch.cases.all()), kept)


def _sound_answers(batch: EvaluationBatch) -> dict[tuple[int, int], int]:
    """Those to keep when the model is to be called for the rest."""
    if batch.is_open:
        raise InvalidState(f"Batch {batch.pk} is {batch.status}. Wait for it, or cancel it.")
    if batch.provider == PYTHON:
        raise InvalidState("The server never runs code. Use `evalreg run SUITE --resume REPORT`.")
    experiment, kept = batch.experiment, {}
    for run, answer in _answers(batch):
        asked = _request_digest(experiment, run, answer)
        same = experiment.would_send(asked, run.revision.definition, run.repeat)
        if same and can_be_scored(run.revision.definition, answer.value):
            kept[run.revision_id, run.repeat] = answer.pk
    return kept


@transaction.atomic
def retry_once(*, batch: EvaluationBatch) -> EvaluationBatch:
    """The retry that it has, or else a new one, so that asking twice pays once."""
    return existing_retry(lock_batch(batch.pk)) or retry_batch(batch=batch)


@transaction.atomic
def top_up_once(*, batch: EvaluationBatch) -> EvaluationBatch:
    """The top-up that it has, or else a new one. Of a batch that was retried, the retry's."""
    batch = lock_batch(batch.pk)
    if checks_errored(batch):
        batch = existing_retry(batch) or batch
        if batch.parent_id and batch.repeats >= AUTO_REPEATS:
            return batch
    return batch.children.filter(repeats=AUTO_REPEATS).last() or top_up_batch(batch=batch)


def rescore_batch(
    *, batch: EvaluationBatch, judge: dict[str, Any] | None = None, keep_reviews: bool = True
) -> EvaluationBatch:
    """Scores the answers to the cases that are still enabled under their checks of today."""
    if not batch.is_complete:
        raise InvalidState(f"Batch {batch.pk} is {batch.status}, so it cannot be rescored.")
    if batch.stopping_rule:
        asked = "asked again only where its checks left a doubt"
        raise InvalidState(f"Batch {batch.pk} {asked}. Top it up, and rescore that.")
    its_cases = batch.cases.values("revision__case")
    cases = listed_cases(EvaluationCase.objects.filter(pk__in=its_cases, enabled=True))
    revision_ids = {case.case_id: case.revision_id for case in cases}
    experiment, kept, stale = batch.experiment, {}, set()
    for run, answer in _answers(batch):
        if run.evaluation_case_id in revision_ids:
            today, asked = run.evaluation_case.current, _request_digest(experiment, run, answer)
            edited_meanwhile = today.pk != revision_ids[today.case_id]
            if edited_meanwhile or not experiment.would_send(asked, today.definition, run.repeat):
                stale.add(today.name)
            kept[today.pk, run.repeat] = answer.pk
    if stale:
        changed = listing("would now be asked differently", sorted(stale))[0]
        raise InvalidState(f"{changed} Their answers cannot be rescored; run a new batch.")
    child = _child(batch, keep_reviews)
    child.judge = batch.judge if judge is None else judge
    validate_experiment(child)
    return _open(child, cases, kept)


def rerun_on(
    cases: list[ListedCase],
    *,
    batch: EvaluationBatch,
    spare: EvaluationBatch,
    judge: dict[str, Any] | None,
) -> EvaluationBatch:
    """Calls the model only where neither the batch nor `spare`, made from it, has the answer."""
    experiment, listed, kept = batch.experiment, {case.revision_id for case in cases}, {}
    for source in dict.fromkeys((spare, batch)):
        for run, answer in _answers(source):
            today, asked = run.evaluation_case.current, _request_digest(experiment, run, answer)
            same = today.pk in listed and experiment.would_send(asked, today.definition, run.repeat)
            if same and can_be_scored(today.definition, answer.value):
                kept[today.pk, run.repeat] = answer.pk
    if batch.provider == PYTHON and (batch.rule or len(kept) < len(cases) * batch.repeats):
        raise InvalidState("The server never runs code. Use `evalreg run` on the suite.")
    child = _child(batch, keep_reviews=True)
    child.judge, child.partial_of = judge, None
    validate_experiment(child)
    return _open(child, cases, kept)


@transaction.atomic
def _open(child: EvaluationBatch, cases: list[ListedCase], kept: KeptAnswers) -> EvaluationBatch:
    if child.shares_reviews_with_id:
        lock_batch(child.shares_reviews_with_id)  # or a review that is being saved would miss it
    return open_batch(batch=child, cases=cases, answers=kept)


def _child(parent: EvaluationBatch, keep_reviews: bool) -> EvaluationBatch:
    first = parent.shares_reviews_with_id or parent.pk
    return EvaluationBatch(
        parent=parent,
        shares_reviews_with_id=first if keep_reviews else None,
        workflow_id=parent.workflow_id,
        prompt_version=parent.prompt_version,
        concurrency=parent.concurrency,
        repeats=AUTO_REPEATS if parent.stopping_rule else parent.repeats,
        partial_of=parent.partial_of,
        is_experiment=parent.is_experiment,
        pricing=parent.pricing,
        thresholds=parent.thresholds,
        detected_model_version=parent.detected_model_version,
        **parent.settings,
    )


def _answers(batch: EvaluationBatch) -> Iterator[tuple[EvaluationRun, Answer]]:
    """The model's own answers, even where a reviewer has since replaced one."""
    runs = batch.runs.exclude(answer=None).select_related(
        "answer", "checks_result__answer", "revision", "evaluation_case__revision"
    )
    for page in pages(runs):
        for run in page:
            yield run, (run.checks_result or run).answer


def _request_digest(experiment: Experiment, run: EvaluationRun, answer: Answer) -> str:
    """Of the request that `answer` was given to, whose prompt an older release may have framed."""
    case = run.revision.definition
    request = experiment.request(case, run.repeat)
    return experiment.request_digest(
        case, replace(request, prompt=answer.rendered_prompt or request.prompt)
    )
